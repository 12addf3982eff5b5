"""Each platform's tables, in MariaDB and as files, give what `platform_tables` says that the shop sold."""

import csv
import re

import pandas as pd
import pytest

from rulerec import InputError, read_dataset
from rulerec.settings.data import DataSettings
from tests.ingest.readers.conftest import values
from tests.ingest.readers.finding import platform_tables
from tests.ingest.readers.finding.conftest import execute

IDS = {
    "WOOCOMMERCE": ["10", "20", "21", "22", "30"],
    "WOOCOMMERCE_AS_POSTS": ["10", "20", "21", "22", "30"],
    "PRESTASHOP": ["1", "2", "2-1", "2-2", "3"],
    "MAGENTO": ["MUG", "TEE", "TEE-S", "TEE-L", "HAT"],
}
TYPES = {"bigint": r"\d+", "decimal(20, 6)": r"\d+\.\d+", "datetime": r"\d{4}-.*"}


def statements(name, text, collation):
    header, *rows = csv.reader(text.splitlines())
    rows = [tuple(None if cell == "NULL" else cell for cell in row) for row in rows]
    columns = []
    for column, cells in zip(header, zip(*rows, strict=True), strict=True):
        fits = [kind for kind, form in TYPES.items() if all(re.fullmatch(form, cell) for cell in cells if cell)]
        columns.append(f"`{column}` {fits[0] if fits else 'longtext'}")
    yield f"create table {name} ({', '.join(columns)}) collate {collation}"
    yield f"insert into {name} values ({', '.join(['%s'] * len(header))})", rows


def assert_is_the_shop(dataset, platform):
    mug, tee, small, large, hat = IDS[platform]
    rows = dataset.interactions
    days = [pd.Timestamp(f"2025-03-0{day} 10:00", tz="UTC").timestamp() for day in (1, 3)]
    assert rows[["item_id", "timestamp", "quantity", "guest"]].values.tolist() == [
        [mug, days[0], 1, False],
        [small, days[0], 1, False],
        [hat, days[1], 1, True],
    ]
    assert rows["user_id"].tolist()[:2] == ["7", "7"]
    assert {row[0]: row[1:] for row in dataset.items.values[:, :5].tolist()} == {
        mug: ["Mug", "Blue.", "", True],
        tee: ["Tee", "Soft.", "", False],
        small: ["Tee", "Soft.", tee, True],
        large: ["Tee", "Soft.", tee, False],
        hat: ["Hat", "", "", False],
    }
    assert values(dataset, "category") == {mug: "Home", hat: "Wear"} | dict.fromkeys([tee, small, large], "Tops|Wear")
    assert values(dataset, "size").items() >= {small: "Small", large: "Large"}.items()
    assert values(dataset, "price").items() >= {mug: "9.5", small: "12", large: "14", hat: "20"}.items()
    assert "cost" not in set(dataset.item_attributes["attribute"])
    if platform == "MAGENTO":
        assert [values(dataset, "material")[item] for item in (small, hat)] == ["Silk", "Silk|Wool"]


@pytest.mark.parametrize("platform", IDS)
def test_in_mariadb(mariadb, platform):
    url = mariadb(platform.lower())
    for name, text in getattr(platform_tables, platform).items():
        # Tables that were made years apart often differ in their collation.
        collation = "utf8mb4_unicode_520_ci" if re.search("order|product", name) else "utf8mb4_unicode_ci"
        execute(url, *statements(f"x7_{name}", text, collation))
    dataset = read_dataset(url)
    assert_is_the_shop(dataset, platform)
    assert_is_the_shop(read_dataset(url, DataSettings(sql={"items": dataset.queries["items"]})), platform)


@pytest.mark.parametrize("platform", IDS)
def test_as_files(read_all, platform):
    assert_is_the_shop(
        read_all({f"{name}.csv": text for name, text in getattr(platform_tables, platform).items()}), platform
    )


def test_two_shops_in_one_database_are_not_chosen_between(read_all):
    tables = {name: platform_tables.PRESTASHOP[name] for name in ("orders", "order_detail", "product", "product_lang")}
    files = {f"{prefix}_{name}.csv": text for name, text in tables.items() for prefix in "ab"}
    files["b_product_lang.csv"] = tables["product_lang"].replace("Becher", "Kanne")
    with pytest.raises(InputError, match=r"a_order_detail\.csv and b_order_detail\.csv could each hold"):
        read_all(files)
    assert read_all(files, files={"interactions": "b_order_detail.csv"}).items["title"][0] == "Kanne"
