"""Learns the backbone and every task's weights. Start at `fitting.py`."""
