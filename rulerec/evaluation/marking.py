"""Shows where a benchmark's lists hold what their customers have bought, unknown to the model."""

from dataclasses import replace

from rulerec.data.dataset import Dataset
from rulerec.model.batch import Recommendations


def with_test_purchases_marked(recommendations: Recommendations, dataset: Dataset) -> Recommendations:
    """If the data came with its split, the lists gain `held_out`: whether the test rows have that purchase."""
    rows = dataset.interactions
    if "split" not in rows:
        return recommendations
    tested = rows.loc[rows["split"] == "test", ["user_id", "item_id"]].drop_duplicates()
    found = recommendations.lists[["user_id", "item_id"]].merge(tested, how="left", indicator=True)["_merge"]
    return replace(recommendations, lists=recommendations.lists.assign(held_out=(found == "both").to_numpy()))
