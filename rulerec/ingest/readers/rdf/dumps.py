"""Streams N-Triples in blocks of lines. A bad line costs only itself."""

import codecs
import json
import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyoxigraph

from rulerec.ingest.readers.rdf.statements import BASE, TERMS, Row, terms_of, useful_statements, wanted_tags
from rulerec.ingest.readers.tables.streams import format_suffix, whole_lines
from rulerec.ingest.readers.tables.table import counted
from rulerec.shards import map_shards
from rulerec.support.errors import InputError

BLOCK_BYTES = 8 * 2**20
MOST_BAD_SHARE = 0.05
BAD_LINES_ALWAYS_FORGIVEN = 10

_IRI = r"<[^\x00-\x20<>\"\\]+>"
_JSON_ESCAPE = r'\\(?:[tbnrf"\\]|u(?i:[0-9a-cef][0-9a-f]|d[0-7])[0-9a-fA-F]{2})'
_LITERAL = rf'"(?:[^"\\]|{_JSON_ESCAPE})*"(?:@[a-zA-Z0-9-]+|\^\^{_IRI})?'
_REGULAR_LINE = rf"^{_IRI}[ \t]{_IRI}[ \t](?:{_IRI}|{_LITERAL})[ \t]\.$"
_ONLY_TURTLE = r'''^\s*@?(?i:prefix|base)\s|^[^#].*[;,\[]\s*$|"""'''
_WHOLE_LINE = r"^\s*(?:#.*|(?:<[^>]*>|_:\S+)\s+<[^>]*>\s.*\.)?\s*$"


def is_dump(path: Path) -> bool:
    """N-Triples, also under Turtle's suffix, as DBpedia publishes it."""
    if format_suffix(path) != ".ttl":
        return format_suffix(path) in (".nt", "")
    lines = _lines(next(whole_lines(path, BLOCK_BYTES)))
    whole, turtle = (pc.mean(pc.match_substring_regex(lines, form)).as_py() for form in (_WHOLE_LINE, _ONLY_TURTLE))
    return whole >= 1 - MOST_BAD_SHARE and not turtle


def read_dump(path: Path, language: str, notes: list[str]) -> Iterator[pa.Table]:
    """Yield the file's statements in blocks, and add its bad lines to `notes`."""
    lines = read = bad = 0
    examples: list[str] = []
    blocks = map_shards(parse_block, language, whole_lines(path, BLOCK_BYTES), f"Reading {path.name}")
    for statements, count, length, bad_lines in blocks:
        examples = [*examples, *(str(lines + line + 1) for line in bad_lines)][:5]
        lines += length
        read += count
        bad += len(bad_lines)
        where = f"(first at line {', '.join(examples)})"
        if bad > max(BAD_LINES_ALWAYS_FORGIVEN, MOST_BAD_SHARE * lines) or bad > read:
            raise InputError(
                f"{path}: {bad:,} of the first {lines:,} lines are not N-Triples {where}. Each line must be "
                "`<subject> <predicate> <object> .` in UTF-8. If the file is Turtle, give it the ending .ttl."
            )
        yield statements
    if not read:
        raise InputError(f"{path} holds no RDF statements. Fill it or remove it.")
    if bad:
        notes.append(f"{path.name}: skipped {counted(bad, 'unreadable line')} {where}.")


def parse_block(language: str, data: bytes) -> tuple[pa.Table, int, int, list[int]]:
    """The useful statements, the number of all statements and of lines, and the bad lines, counted from 0.

    Arrow cuts the lines of the usual form apart, with no Python per line. Pyoxigraph reads the rest.
    """
    lines = _lines(data)
    regular = pc.match_substring_regex(lines, _REGULAR_LINE)
    irregular = pc.indices_nonzero(pc.invert(regular))
    rows = []
    bad_lines = []
    for number, line in zip(irregular.to_pylist(), lines.take(irregular).to_pylist(), strict=True):
        try:
            rows += _parse_line(line)
        except SyntaxError:
            bad_lines.append(number)
    terms = pa.concat_tables([_cut(lines.filter(regular).view(pa.string()), language), terms_of(rows)])
    return useful_statements(terms, language), len(terms), len(lines), bad_lines


def _lines(data: bytes) -> pa.Array:
    """A line that is not UTF-8 becomes a question mark, which is a bad line too."""
    try:
        data.decode()
    except UnicodeDecodeError:
        data = re.sub("(?m)^.*[\udc80-\udcff].*$", "?", data.decode(errors="surrogateescape")).encode()
    data = data.replace(b"\r\n", b"\n").removesuffix(b"\r")
    return pc.split_pattern(pa.array([data.removeprefix(codecs.BOM_UTF8)]), "\n").values


def _cut(lines: pa.Array, language: str) -> pa.Table:
    """The terms of lines that match `_REGULAR_LINE`. Text in other languages is left escaped, as nobody reads it."""
    parts = pc.ascii_split_whitespace(lines, max_splits=2)
    subject, predicate, rest = (pc.list_element(parts, position) for position in range(3))
    literal = pc.starts_with(rest, '"')
    text_and_tag = pc.split_pattern(_slice(rest.filter(literal), 1, -2), '"', max_splits=1, reverse=True)
    text, tag = (pc.list_element(text_and_tag, position) for position in range(2))
    tag = pc.if_else(pc.starts_with(tag, "@"), pc.ascii_lower(pc.ascii_ltrim(tag, "@")), "")
    escaped = pc.and_(pc.match_substring_regex(text, r"\\"), pc.match_substring_regex(tag, wanted_tags(language)))
    plain = json.loads("[" + ",".join(f'"{value}"' for value in text.filter(escaped).to_pylist()) + "]", strict=False)
    text = pc.replace_with_mask(text, escaped, pa.array(plain, pa.string()))
    value = pc.replace_with_mask(_slice(rest, 1, -3), literal, text)
    tags = pc.replace_with_mask(pa.nulls(len(lines), pa.string()), literal, tag)
    return pa.table([_slice(subject, 1, -1), _slice(predicate, 1, -1), value, tags], schema=TERMS)


def _slice(texts: pa.Array, start: int, stop: int) -> pa.Array:
    return pc.binary_slice(texts.view(pa.binary()), start, stop).view(pa.string())


def _parse_line(line: bytes) -> list[Row]:
    """As Turtle, which also allows a bare number. Alone, so that an open quote cannot swallow the next line."""
    rows: list[Row] = []
    for quad in pyoxigraph.parse(line, pyoxigraph.RdfFormat.TURTLE, base_iri=BASE, lenient=True):
        if not isinstance(quad.object, pyoxigraph.Triple):
            language = quad.object.language or "" if isinstance(quad.object, pyoxigraph.Literal) else None
            rows.append((_text(quad.subject), _text(quad.predicate), _text(quad.object), language))
    return rows


def _text(term: pyoxigraph.NamedNode | pyoxigraph.BlankNode | pyoxigraph.Literal) -> str:
    return str(term) if isinstance(term, pyoxigraph.BlankNode) else term.value.removeprefix(BASE)
