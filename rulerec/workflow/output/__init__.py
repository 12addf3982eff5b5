"""The output folder: what is published there and when, its history, and taking results or customers back."""
