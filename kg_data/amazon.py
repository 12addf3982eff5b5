"""Downloads a category of McAuley's Amazon data of 2014, the source of the RuleRec paper."""

import gzip
import math
import os
import re
import zlib
from pathlib import Path

import platformdirs
import requests

from rulerec.support.errors import InputError
from rulerec.support.files import replacing
from rulerec.support.progress import log, track

SOURCE = "https://snap.stanford.edu/data/amazon/productGraph/categoryFiles/"
FILES = ("reviews_{}_5.json.gz", "meta_{}.json.gz")
MEBIBYTE = 2**20
SECONDS_OF_SILENCE = 60


def fetch(category: str) -> Path:
    """The category's folder in the cache. Only a whole file ever gets its final name."""
    category = "_".join(category.replace("&", " and ").replace(",", " ").split())
    if not re.fullmatch(r"\w+", category, re.ASCII):
        raise InputError(f"{category!r} is no Amazon category. Write one like amazon:Cell_Phones_and_Accessories.")
    cache = os.environ.get("RULEREC_CACHE") or platformdirs.user_cache_dir("rulerec")
    folder = Path(cache, "amazon", category).expanduser()
    for name in (pattern.format(category) for pattern in FILES):
        try:
            if not (folder / name).exists():
                _download(SOURCE + name, folder / name)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(
                f"The download of {SOURCE}{name} failed: {error}. Try again, or save the file in {folder} yourself."
            ) from error
    return folder


def _download(url: str, target: Path) -> None:
    """No hash is published, so gzip's own checksum says whether the file is whole."""
    log.info("Downloading %s to %s", url, target.parent)
    with requests.get(url, stream=True, timeout=SECONDS_OF_SILENCE) as response, replacing(target) as draft:
        if response.status_code == requests.codes.not_found:
            raise InputError(f"There is no {url}. Check the category's spelling and capitals, as in Toys_and_Games.")
        response.raise_for_status()
        size = math.ceil(int(response.headers.get("content-length", 0)) / MEBIBYTE)
        with draft.open("wb") as file:
            file.writelines(track(response.iter_content(MEBIBYTE), "Downloading, in MiB", size or None))
        with gzip.open(draft) as unpacked:
            if not unpacked.seek(0, os.SEEK_END):  # which unpacks all of it
                raise EOFError("the file is empty")
