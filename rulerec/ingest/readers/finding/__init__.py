"""Where a dataset's tables come from, which is which, and how they join."""
