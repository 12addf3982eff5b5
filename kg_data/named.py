"""From what the user typed for `--dataset` to a folder."""

import re
from pathlib import Path

from rulerec.support.errors import InputError

SAMPLE = Path(__file__).parent / "sample"


def locate(name_or_folder: str) -> Path:
    """The folder of `sample`, of `amazon:Category`, which is downloaded on first use, or the path given."""
    if name_or_folder == "sample":
        return SAMPLE
    folder = Path(name_or_folder).expanduser()
    if name_or_folder and folder.exists():
        return folder
    if match := re.fullmatch(r"amazon:(.*)", name_or_folder, re.IGNORECASE):
        from kg_data.amazon import fetch

        return fetch(match[1])
    raise InputError(
        f"There is no dataset {name_or_folder!r}. Give a folder, a file, a database's URL, `sample`, "
        "or an Amazon category such as `amazon:Cell_Phones_and_Accessories`."
    )
