import gzip
from itertools import count

import pandas as pd
import pytest

from rulerec.ingest.readers.reading import read_dataset
from rulerec.settings.data import DataSettings
from rulerec.support.errors import InputError


@pytest.fixture
def folder_of(tmp_path):
    """Write a new folder from file names and their text, bytes or DataFrames."""
    numbers = count()

    def write(files):
        folder = tmp_path / f"dataset{next(numbers)}"
        folder.mkdir()
        for name, content in files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, pd.DataFrame):
                (content.to_excel if name.endswith(".xlsx") else content.to_parquet)(path, index=False)
            elif isinstance(content, bytes):
                path.write_bytes(content)
            else:
                path.write_bytes(gzip.compress(content.encode()) if name.endswith(".gz") else content.encode())
        return folder

    return write


@pytest.fixture
def read(folder_of):
    return lambda files, **settings: read_dataset(folder_of(files), DataSettings(**settings), need_interactions=False)


@pytest.fixture
def read_all(folder_of):
    """As `read`, for a dataset that must have interactions."""
    return lambda contents, **settings: read_dataset(folder_of(contents), DataSettings(**settings))


def titles(dataset):
    return dataset.items.set_index("item_id")["title"].to_dict()


def values(dataset, attribute):
    rows = dataset.item_attributes[dataset.item_attributes["attribute"] == attribute]
    return rows.groupby("item_id")["value"].agg("|".join).to_dict()


@pytest.fixture
def refusal(read):
    """The message with which files are refused."""

    def message(files, **settings):
        with pytest.raises(InputError) as error:
            read(files, **settings)
        return str(error.value)

    return message
