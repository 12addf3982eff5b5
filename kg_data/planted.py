"""The rules from which the sample's associations and purchases are simulated."""

PLANTED_RULES = {
    "also_viewed": (
        "product_line/^product_line",
        "title_mentions/^title_mentions",
    ),
    "buy_after_viewing": ("title_mentions/successor/^title_mentions",),
    "similar": ("title_mentions/product_line/^product_line/^title_mentions",),
    "also_bought": (
        "connector/^title_mentions",
        "title_mentions/connector/^title_mentions",
    ),
    "bought_together": (
        "connector/^title_mentions",
        "title_mentions/^title_mentions",
        "^title_mentions",
    ),
}
"""By association type, written as in `rules.csv`."""

DECOY_RULES = ("colour/^colour", "warehouse/^warehouse", "title_mentions/colour/^colour")
"""These join many pairs and predict nothing, as colours and warehouses are drawn at random."""
