"""What people look at and call: the command, the server and the report."""
