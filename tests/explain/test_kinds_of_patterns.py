"""Which things a pattern may be about, in a simulated shop whose orders pair each kind with the next."""

import numpy as np
import pandas as pd

import rulerec

KINDS = ["cup", "plate", "cutter", "apron", "teapot", "jug"]
DESIGNS = ["Daisy", "Robin", "Harbour", "Meadow", "Orchard"]


def test_patterns_are_of_nouns_and_not_of_sizes_and_each_has_examples():
    titles = [f"{design} {kind}" for kind in KINDS for design in DESIGNS]
    items = pd.DataFrame({"item_id": range(30), "title": titles, "size": np.repeat([f".1{n} OZ" for n in range(6)], 5)})
    rng = np.random.default_rng(0)
    rows = [
        (f"u{user}", 5 * (2 * (user % 3) + half) + rng.choice(5, p=[0.4, 0.15, 0.15, 0.15, 0.15]), f"o{user}")
        for user in range(150)
        for half in (0, 1)
    ]
    lines = pd.DataFrame(rows, columns=["user_id", "item_id", "order_id"])
    settings = rulerec.Settings(model="ease", training={"variant": "none", "search": False})
    patterns = rulerec.Run(rulerec.Dataset.from_frames(lines, items), settings).recommendations.patterns

    of_values = patterns[patterns["about"] != "item"]
    found = {frozenset(pair) for pair in zip(of_values["from"].str.lower(), of_values["to"].str.lower(), strict=True)}
    assert found == {frozenset(KINDS[at : at + 2]) for at in (0, 2, 4)}
    assert (
        of_values["example"] == "Daisy " + of_values["from"].str.lower() + "; Daisy " + of_values["to"].str.lower()
    ).all()
