"""Tells one version of the code from another, with no number to remember."""

import hashlib
from functools import cache
from importlib.resources import files
from pathlib import Path

from rulerec.support.files import files_in

SOURCE_SUFFIXES = (".py", ".html", ".css", ".js", ".json", ".txt")


@cache
def code_fingerprint(package: str = "rulerec") -> str:
    """A hash of the package's source, the same wherever it is installed and whatever its line ends."""
    folder = Path(str(files(package)))
    digest = hashlib.sha256()
    for name in files_in(folder):
        if name.endswith(SOURCE_SUFFIXES):
            digest.update(name.encode() + b"\0" + (folder / name).read_bytes().replace(b"\r\n", b"\n") + b"\0")
    return digest.hexdigest()
