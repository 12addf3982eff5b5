"""From bytes to tables of text cells, and from cells to numbers, times and ids."""
