"""What a shop's rows mean: orders, returns, guests, variants and stock."""
