"""Saves any of our dataclasses as a folder with a file for each field, and loads it again. Nothing is pickled.

A table is Parquet, and any other value JSON. A field's file has the field's name, unless its metadata gives a `file`.
A class whose folder is a lasting format, such as a model, has `save` and `load` of its own, and those are used.
"""

import json
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import pandas as pd
import pyarrow as pa
from pyarrow import parquet
from pydantic import TypeAdapter

from rulerec.data.vocabulary import Vocabulary

T = TypeVar("T")
POSITIONS = {
    **{name: f"{name}_position" for name in ("user", "item", "head", "relation", "tail")},
    **{"source": "source_item_position", "target": "target_item_position"},
}
"""The columns of integers that count rows of another table, and their names in a file, where none may pass for ids."""


def save(instance: Any, folder: Path) -> None:
    """Write a dataclass into `folder`, which exists."""
    if hasattr(instance, "save"):
        instance.save(folder)
        return
    kinds = get_type_hints(type(instance))
    for field in fields(instance):
        value = getattr(instance, field.name)
        path = _path(folder, field)
        if isinstance(value, Vocabulary):
            value = pd.DataFrame({f"{value.noun}_id": value.ids})
        if isinstance(value, pd.DataFrame):
            save_table(value, path.with_suffix(".parquet"))
        elif hasattr(value, "save"):
            value.save(path)
        else:
            plain = TypeAdapter(kinds[field.name]).dump_python(value)
            path.with_suffix(".json").write_text(json.dumps(plain, indent=2) + "\n")


def load(kind: type[T], folder: Path, **given: Any) -> T:
    """Read what `save` wrote, except the fields `given`. A field that has no file keeps its default."""
    if hasattr(kind, "load"):
        return kind.load(folder, **given)  # type: ignore[attr-defined]
    kinds = get_type_hints(kind)
    values = dict(given)
    for field in fields(kind):  # type: ignore[arg-type]
        if field.name in given:
            continue
        path = _path(folder, field)
        if path.with_suffix(".parquet").exists():
            table = load_table(path.with_suffix(".parquet"))
            values[field.name] = table
            if kinds[field.name] is Vocabulary:
                values[field.name] = Vocabulary(table.iloc[:, 0], table.columns[0].removesuffix("_id"))
        elif path.with_suffix(".json").exists():
            plain = json.loads(path.with_suffix(".json").read_bytes())
            values[field.name] = TypeAdapter(kinds[field.name]).validate_python(plain)
        elif path.is_dir():
            values[field.name] = load(kinds[field.name], path)
    return kind(**values)


def save_table(table: pd.DataFrame, path: Path) -> None:
    """The index is not kept. Floats seldom repeat, so Parquet is spared the search for a dictionary of them."""
    table = _renamed(table, POSITIONS)
    repeating = [name for name, dtype in table.dtypes.items() if dtype.kind != "f"]
    rows_alone = table.columns.empty  # Parquet counts rows by their cells, so these need the index as a column
    table.reset_index(drop=True).to_parquet(path, index=rows_alone, use_dictionary=repeating)


def load_table(path: Path) -> pd.DataFrame:
    table = parquet.ParquetFile(path).read().to_pandas()
    pa.default_memory_pool().release_unused()  # Arrow would keep what decoding took, where NumPy cannot use it
    return _renamed(table, {stored: name for name, stored in POSITIONS.items()})


def load_test_rows(path: Path) -> pd.DataFrame:
    """The rows that are marked as test. A table without a `split` column has none."""
    schema = parquet.read_schema(path)
    if "split" not in schema.names:
        return schema.empty_table().to_pandas()
    return pd.read_parquet(path, filters=[("split", "=", "test")])


def _renamed(table: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    renamed = {name: names[name] for name in names if name in table and table[name].dtype.kind == "i"}
    return table.rename(columns=renamed) if renamed else table


def _path(folder: Path, field: Field[Any]) -> Path:
    return folder / field.metadata.get("file", field.name)
