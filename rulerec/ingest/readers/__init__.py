"""Turns a shop's files or database into a `Dataset`."""
