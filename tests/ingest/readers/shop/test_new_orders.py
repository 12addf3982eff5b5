import pandas as pd
import pytest

from rulerec import Dataset, InputError
from rulerec.ingest.readers.updates import updated
from rulerec.settings.data import DataSettings


def orders(*rows):
    """Each row is `order customer items`, then optionally a status and a day of March."""
    lines = []
    for cells in map(str.split, rows):
        order, user, items, status, day = [*cells, *["paid", "01"][len(cells) - 3 :]]
        lines += [(order, user, item, status, f"2025-03-{day}") for item in items]
    return pd.DataFrame(lines, columns=["order_id", "user_id", "item_id", "status", "date"])


def after(first, *later):
    dataset = Dataset.from_frames(first)
    for rows in later:
        dataset = updated(dataset, {"interactions": rows}, DataSettings())
    return dataset


def bought(*exports):
    return sorted(" ".join(row) for row in after(*exports).interactions[["order_id", "user_id", "item_id"]].values)


def test_an_order_that_is_sent_again_replaces_the_earlier_one():
    first = orders("1 u ab", "2 v c")
    assert bought(first, orders("1 u ad")) == ["1 u a", "1 u d", "2 v c"]
    assert bought(first, orders("1 w ad")) == ["1 w a", "1 w d", "2 v c"]
    assert bought(first, orders("1 u a cancelled")) == ["2 v c"]


def test_a_line_sent_without_its_order_or_cancelled_by_itself_leaves_the_rest_of_the_order():
    first = orders("1 u ab")
    assert bought(first, orders("1 u a").drop(columns="order_id")) == ["1 u a", "1 u b"]
    assert bought(first, orders("1 u a cancelled").rename(columns={"status": "line status"})) == ["1 u b"]


def test_a_return_leaves_the_rest_of_its_order_and_follows_it_to_another_customer():
    first = orders("1 u ab", "2 v c")
    refund = orders("1 u a paid 05").assign(quantity=-1)
    assert bought(first, refund) == ["1 u b", "2 v c"]
    assert bought(first, refund, orders("1 w ab")) == ["1 w b", "2 v c"]


def test_an_order_number_that_is_used_again_replaces_nothing():
    assert bought(orders("1 u a", "2 v b"), orders("1 w c paid 20"), orders("2 x d paid 10")) == [
        *("1 u a", "1 w c", "2 v b", "2 x d")
    ]
    assert bought(orders("1 u a", "1 v b", "2 u c"), orders("2 v d")) == ["1 u a", "1 v b", "2 u c", "2 v d"]


def test_an_older_export_does_not_revive_a_cancelled_order_but_a_failed_payment_may_be_retried():
    older = orders("1 u ab", "2 v c")
    assert bought(older, orders("1 u ab cancelled"), older) == ["2 v c"]
    assert bought(orders("1 u a cancelled", "2 v c"), older) == ["2 v c"]
    assert bought(orders("1 u ab failed", "2 v c"), older) == ["1 u a", "1 u b", "2 v c"]


def test_rows_marked_test_stay_out_of_an_update():
    new = orders("2 u b", "3 u c").assign(split=["train", "test"])
    assert bought(orders("1 u a"), new) == ["1 u a", "2 u b"]


def test_an_update_reads_dates_numbers_and_statuses_as_the_dataset_showed_them(read, folder_of):
    header = "Order;Customer;SKU;Date;Qty;Status\n"
    known = read({"orders.csv": f"{header}101;u;a;25/03/2025;0,5;Complete"})
    tonight = folder_of(
        {"orders.csv": f"{header}102;u;b;03/04/2025;1,250;Processing\n101;u;a;;;Closed\n103;u;c;;2;Processing"}
    )
    rows = updated(known, {"interactions": tonight}, DataSettings()).interactions
    assert rows["item_id"].tolist() == ["b", "c"]
    assert (rows["timestamp"][0], rows["quantity"][0]) == (pd.Timestamp("2025-04-03", tz="UTC").timestamp(), 1.25)


@pytest.mark.parametrize(
    ("table", "rows", "message"),
    [
        ("interactions", orders("9 u klmnopqrstu"), "names none of the model's items"),
        ("items", pd.DataFrame({"sku": ["4711"], "stock": [3]}), "names none of the model's items"),
        ("items", pd.DataFrame({"sku": ["a", "b"], "stock": 0}), "marks every item as draft, hidden or sold out"),
    ],
)
def test_an_update_is_checked_as_a_dataset_is(table, rows, message):
    with pytest.raises(InputError, match=message):
        updated(after(orders("1 u ab")), {table: rows}, DataSettings())
