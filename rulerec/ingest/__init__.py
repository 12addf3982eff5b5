"""From files, databases and endpoints to a `Dataset` and its links."""
