import pandas as pd
import pytest

from rulerec import Dataset
from rulerec.data.splits import TEST, TRAIN, VALID, split_dataset
from rulerec.ingest.readers.summary import describe
from rulerec.ingest.readers.updates import updated
from rulerec.settings.data import DataSettings
from rulerec.settings.method import SplitSettings

DAY = 86_400
START = 1_700_006_400  # a midnight


def events(rows, *more):
    frame = pd.DataFrame(rows, columns=["user_id", "item_id", "event", "timestamp", *more])
    return frame.assign(timestamp=START + DAY * frame["timestamp"])


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("view", ["view", "view_item", "Product Viewed", "pv", "click", "detail-page-view", "select_item"]),
        ("cart", ["cart", "addtocart", "add_to_cart", "Added to Basket", "Product Added"]),
        ("wish", ["wishlist", "add_to_wishlist", "fav", "Favourite", "Product Added to Wishlist"]),
        (None, ["remove_from_cart", "view_cart", "view_item_list", "impression", "search", "begin_checkout"]),
    ],
)
def test_each_name_of_an_event_has_its_kind(kind, names):
    dataset = Dataset.from_frames(events([("u", "a", "purchase", 0), *(("u", "b", name, 1) for name in names)]))
    assert dataset.browsing["kind"].tolist() == ([kind] * len(names) if kind else [])
    assert dataset.interactions["item_id"].tolist() == ["a"]


def test_browsers_are_customers_and_their_items_are_in_the_catalogue():
    rows = [("u", "a", "buy", 0), ("w", "b", "gemerkt", 2), ("w", "c", "view", 1), ("", "d", "view", 1)]
    dataset = Dataset.from_frames(events(rows), settings=DataSettings(meanings={"gemerkt": "wish"}))
    assert dataset.browsing.values.tolist() == [["w", "c", "view", START + DAY], ["w", "b", "wish", START + 2 * DAY]]
    assert "  browsing: 1 view, 1 wish, by 1 user, of whom 1 bought nothing" in describe(dataset)
    split = split_dataset(dataset, SplitSettings(), 0)
    assert list(split.users.ids[split.browsing["user"]]) == ["w", "w"]
    assert list(split.items.ids[split.browsing["item"]]) == ["c", "b"]


def test_browsing_is_held_out_from_the_day_on_which_purchases_are():
    rows = [(user, f"i{day}", "buy", day + 0.5) for user in "uv" for day in range(10)]
    rows += [("w", "i0", "view", day + 0.25) for day in range(10)]
    split = split_dataset(Dataset.from_frames(events(rows)), SplitSettings(), 0)
    bought = split.events[split.events["user"] == 0]
    assert set(bought["part"]) == {TRAIN, VALID, TEST}
    assert split.browsing["part"].tolist() == bought["part"].tolist()


def test_without_a_common_day_each_customers_browsing_is_cut_at_their_own_held_out_order():
    rows = [(user, f"i{day}", "buy", first + day) for user, first in (("u", 0), ("v", 10)) for day in range(3)]
    rows += [(user, "i0", "view", day) for user in "uv" for day in (0.5, 1.5, 2.5)]
    split = split_dataset(Dataset.from_frames(events(rows)), SplitSettings(method="leave_one_out"), 0)
    assert split.browsing["part"].tolist() == [TRAIN, VALID, TEST, TRAIN, TRAIN, TRAIN]


def test_overlapping_updates_count_each_view_once_and_keep_repeats():
    log = events([("u", "a", "buy", 0), *((user, "b", "view", day) for day in range(4) for user in "uuw")])
    dataset = Dataset.from_frames(log[:5])
    for new in (log[4:10], log[7:], log):
        dataset = updated(dataset, {"interactions": new}, DataSettings())
    assert len(dataset.browsing) == 12
    pd.testing.assert_frame_equal(dataset.browsing, Dataset.from_frames(log).browsing)
