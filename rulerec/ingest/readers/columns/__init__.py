"""Finds which column plays which role, and how tables join."""
