"""Simulated purchases that follow a known formula."""

import re

import numpy as np
import pandas as pd

PLANTED = "(age <= 25 AND genre = Animation) OR (occupation = farmer AND year > 1990)"


def holds(rule, pairs):
    """Evaluate a rule's words on a table of attributes, with none of the model's code."""
    return pairs.eval(re.sub(r" = (\w+)", r' == "\1"', rule).replace("AND", "and").replace("OR", "or")).to_numpy()


def planted_frames(seed):
    """A pair that satisfies the formula is bought 30 times as often as another."""
    rng = np.random.default_rng(seed)

    def table(key, count, **columns):
        drawn = {name: rng.choice(values, count) for name, values in columns.items()}
        return pd.DataFrame({key: [f"x{number:03}" for number in range(count)], **drawn})

    jobs, genres = ["artist", "doctor", "farmer", "writer"], ["Animation", "Drama", "Horror", "Western"]
    users = table("user_id", 200, age=[18, 25, 33, 41, 50, 64], gender=["F", "M"], occupation=jobs)
    items = table("item_id", 150, genre=genres, year=range(1970, 2020, 10), country=["FR", "JP", "US"])
    pairs = users.merge(items, how="cross")
    bought = rng.random(len(pairs)) < np.where(holds(PLANTED, pairs), 0.6, 0.02)
    return {"interactions": pairs[bought][["user_id", "item_id"]], "users": users, "items": items}


def is_recovered(rules, pairs):
    """Whether the rules with over half the top weight, joined by OR, hold exactly where the formula does."""
    strong = rules.query("weight > 0.5 * weight.max() and rule != 'otherwise'")["rule"]
    return np.array_equal(np.any([holds(rule, pairs) for rule in strong], axis=0), holds(PLANTED, pairs))
