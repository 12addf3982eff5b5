"""Downloads a category of McAuley's Amazon data of 2014, the source of the RuleRec paper."""

import gzip
import logging
import math
import os
import re
import zlib
from pathlib import Path

import pooch
import requests

from rulerec.support.errors import InputError
from rulerec.support.progress import track

SOURCE = "https://snap.stanford.edu/data/amazon/productGraph/categoryFiles/"
FILES = ("reviews_{}_5.json.gz", "meta_{}.json.gz")
MEBIBYTE = 2**20
SECONDS_OF_SILENCE = 60
log = logging.getLogger("rulerec")


def fetch(category: str) -> Path:
    """The category's folder in the cache. Only a whole file ever gets its final name."""
    category = "_".join(category.replace("&", " and ").replace(",", " ").split())
    if not re.fullmatch(r"\w+", category, re.ASCII):
        raise InputError(f"{category!r} is no Amazon category. Write one like amazon:Cell_Phones_and_Accessories.")
    folder = Path(os.environ.get("RULEREC_CACHE") or pooch.os_cache("rulerec")).expanduser() / "amazon" / category
    names = [pattern.format(category) for pattern in FILES]
    cache = pooch.create(folder, SOURCE, registry=dict.fromkeys(names))
    pooch.get_logger().setLevel(logging.WARNING)
    for name in names:
        try:
            cache.fetch(name, downloader=_download)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(
                f"The download of {SOURCE}{name} failed: {error}. Try again, or save the file in {folder} yourself."
            ) from error
    return folder


def _download(url: str, target: str, cache: pooch.Pooch) -> None:
    """Pooch's own downloader, but with our progress bar, and with gzip's checksum in place of a published hash."""
    log.info("Downloading %s to %s", url, cache.path)
    with requests.get(url, stream=True, timeout=SECONDS_OF_SILENCE) as response, open(target, "wb") as file:
        if response.status_code == requests.codes.not_found:
            raise InputError(f"There is no {url}. Check the category's spelling and capitals, as in Toys_and_Games.")
        response.raise_for_status()
        size = math.ceil(int(response.headers.get("content-length", 0)) / MEBIBYTE)
        file.writelines(track(response.iter_content(MEBIBYTE), "Downloading, in MiB", size or None))
    with gzip.open(target) as unpacked:
        while unpacked.read(MEBIBYTE):
            pass
        if not unpacked.tell():
            raise EOFError("the file is empty")
