"""Scores and ranks items with trained arrays. It needs no torch, and knows no ids. Start with `scorer.py`."""
