"""Readers of published datasets, of networkx graphs, and of plain tables with no header."""
