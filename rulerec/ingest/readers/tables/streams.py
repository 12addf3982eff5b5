"""A file's bytes and text, within limits that stop a runaway input early."""

import bz2
import codecs
import gzip
import json
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from rulerec.ingest.readers.advice import UNKNOWN, Advice
from rulerec.support.errors import InputError

MAX_LINE_BYTES = 16 * 2**20
MAX_GROWTH = 200
GROWTH_EXEMPT_BYTES = 32 * 2**20
BLOCK_BYTES = 2**20
WESTERN_DISORDER = 1.0
"""Text in another script looks more disordered than this, if it is read as Windows-1252."""
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}
_OTHER_KINDS = {
    rb"%PDF": "a PDF",
    rb"PK\x03\x04": "a zip archive or an xlsx workbook under another suffix",
    rb"\x1f\x8b": "gzipped, though its name does not end in .gz",
    rb"\xd0\xcf\x11\xe0": "an old Excel workbook (.xls)",
    rb"(?s)SQLite format 3|.{8}DUCK@?\0": "a database, to be given as the dataset itself",
    rb"ARROW1|Obj\x01|ORC\n": "an Arrow, Avro or ORC file",
    rb"\x80[\x02-\x05]": "a pickle",
    rb"\x89PNG|\xff\xd8\xff": "an image",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table|rss)": "XML or a web page",
    rb"(?is)PGDMP|(--|/\*|pragma |begin|create table|insert into).*(create table|insert into|dump)": "an SQL dump",
}


def unpacked_name(path: Path) -> str:
    """`items.csv` for `Items.CSV.gz`."""
    return re.sub(r"(\.gz|\.bz2|\.zip)+$", "", path.name.lower())


def format_suffix(path: Path) -> str:
    return Path(unpacked_name(path)).suffix


def stem(path: Path) -> str:
    return Path(unpacked_name(path)).stem


def is_parquet(path: Path) -> bool:
    """Hive writes its parts with no suffix."""
    return format_suffix(path) == ".parquet" or first_bytes(path).startswith(b"PAR1\x15")


def first_bytes(path: Path) -> bytes:
    """The start of a file as it is stored, where binary formats have their signature."""
    if not path.is_file() or not os.access(path, os.R_OK):
        return b""
    with path.open("rb") as file:
        return file.read(16)


def most_unpacked_bytes(path: Path) -> int:
    return max(GROWTH_EXEMPT_BYTES, MAX_GROWTH * path.stat().st_size)


def check_growth(path: Path, unpacked_bytes: int) -> None:
    if unpacked_bytes > most_unpacked_bytes(path):
        raise InputError(f"{path} unpacks to over {MAX_GROWTH} times its size. If that is right, unpack it first.")


def blocks(path: Path) -> Iterator[bytes]:
    """Yield the unpacked bytes of a plain, .gz, .bz2 or .zip file."""
    size = 0
    lines = 0
    open_line = 0
    try:
        with _open(path) as stream:
            while block := stream.read(BLOCK_BYTES):
                size += len(block)
                check_growth(path, size)
                open_line += re.search(rb"[\r\n]|\Z", block).start()  # type: ignore[union-attr]
                if open_line > MAX_LINE_BYTES:
                    raise InputError(f"{path}, line {lines + 1}: longer than 16 MiB. Put each record on its own line.")
                if (last_break := max(map(block.rfind, b"\r\n"))) >= 0:
                    open_line = len(block) - last_break - 1
                lines += block.count(b"\n")
                yield block
    except (EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is cut off or damaged ({error}). Copy or download it again.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error
    if not size:
        raise InputError(f"{path} is empty. Fill it or remove it.")


def read_bytes(path: Path) -> bytes:
    return b"".join(blocks(path))


def read_text(path: Path, encoding: str | None = None, start_only: bool = False) -> str:
    """The file as text, with `\\n` ending its lines. `start_only` gives the whole lines of its first block."""
    content = next(blocks(path)) if start_only else read_bytes(path)
    for signature, kind in _OTHER_KINDS.items():
        if re.match(signature, content[:1000]):
            raise InputError(f"{path} is {kind}, not a table in text. Export it as CSV, JSON Lines, Parquet or xlsx.")
    is_cut = start_only and len(content) == BLOCK_BYTES
    try:
        text = codecs.getincrementaldecoder(encoding or json.detect_encoding(content))().decode(content, not is_cut)
    except UnicodeError:
        from charset_normalizer import from_bytes

        western = None if encoding else from_bytes(content, cp_isolation=["cp1252"], threshold=WESTERN_DISORDER).best()
        if western is None:
            raise Advice(
                f"{path} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Save it as UTF-8, or name its "
                "encoding, such as cp1251 or shift_jis,",
                {"encoding": UNKNOWN},
            ) from None
        text = str(western)
    except LookupError:
        raise InputError(f"data.encoding is {encoding!r}, which is not the name of an encoding.") from None
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}, line {line}: a NUL character is not text. Remove it, or save the file as UTF-8.")
    if not re.search(r"\S", text):
        raise InputError(f"{path} is empty. Fill it or remove it.")
    return text.rpartition("\n")[0] if is_cut else text


def first_lines(path: Path) -> str:
    """The ASCII characters at the start of a file in any encoding: enough to tell its format."""
    start = next(blocks(path))[:4096].decode("ascii", errors="ignore")
    return start.replace("\0", "").replace("\r", "\n")


def stream_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines of a UTF-8 file that is too large to hold, except the blank ones."""
    lines = (
        line for block in whole_lines(path, BLOCK_BYTES) for line in block.decode("utf-8-sig", "replace").split("\n")
    )
    return ((number, line) for number, line in enumerate(lines, 1) if line.strip())


def whole_lines(path: Path, size: int) -> Iterator[bytes]:
    """Runs of whole lines of about that size, without the last line break."""
    data = bytearray()
    for chunk in blocks(path):
        data += chunk
        if len(data) >= size and (end := data.rfind(b"\n")) >= 0:
            yield bytes(memoryview(data)[:end])
            del data[: end + 1]
    yield bytes(data).removesuffix(b"\n")


def _open(path: Path) -> IO[bytes]:
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
            if len(names) != 1 or archive.getinfo(names[0]).flag_bits & 1:
                raise InputError(f"{path} does not hold just one file with no password. Unpack it first.")
            return archive.open(names[0])
    return _OPENERS.get(suffix, open)(path, "rb")
