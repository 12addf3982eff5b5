"""Shows where a benchmark's lists hold what their customers have bought, unknown to the model."""

import pandas as pd

from rulerec.data.dataset import Dataset


def with_test_purchases_marked(lists: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """If the data came with its split, the lists gain `held_out`: whether the test rows have that purchase."""
    rows = dataset.interactions
    if "split" not in rows:
        return lists
    tested = rows.loc[rows["split"] == "test", ["user_id", "item_id"]].drop_duplicates()
    found = lists[["user_id", "item_id"]].merge(tested, how="left", indicator=True)["_merge"]
    return lists.assign(held_out=(found == "both").to_numpy())
