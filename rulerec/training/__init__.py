"""Learns the backbone and every task's weights. `tuning.py` comes first, and `fitting.py` has the other steps."""
