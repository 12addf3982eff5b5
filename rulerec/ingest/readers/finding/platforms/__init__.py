"""The databases of WooCommerce, PrestaShop and Magento, each read by the queries in this folder.

A query writes a table as `{posts} p`, and its columns as `p.ID`. Its first line lists the columns by which the platform
is known. Any other table or column that a shop lacks, as versions and partial exports do, reads as NULL.
The SQL is what MariaDB, MySQL 8 and DuckDB share, and it takes any cell to be text.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rulerec.ingest.readers.finding.databases import quoted
from rulerec.ingest.readers.finding.queries import AS_READ
from rulerec.ingest.readers.finding.sources import Source
from rulerec.ingest.readers.layout import ambiguity
from rulerec.settings.data import TableName


def platform_queries(
    sources: list[Source], named: Mapping[TableName, Source | None], dataset: str
) -> dict[TableName, str]:
    """The query for each table that a platform's tables give, unless the user has `named` another source for it."""
    by_name = {source.stem.lower(): source for source in sources}
    is_native = all(source.database and source.database.dialect == "mysql" for source in sources)
    queries = {}
    first_lines: dict[str, Source] = {}
    for path in Path(__file__).parent.glob("*.sql"):
        table: Any = path.stem.partition(".")[2]
        first_line, query = path.read_text(encoding="utf-8").split("\n", 1)
        marks = re.findall(r"(\w+)\.(\w+)", first_line)
        for lines in [chosen] if (chosen := named.get("interactions")) else sources:
            prefix = lines.stem.lower().removesuffix(marks[0][0])
            is_shop = lines.stem.lower().endswith(marks[0][0]) and named.get(table, lines) is lines
            if not is_shop or not all(column in _columns(by_name.get(prefix + name)) for name, column in marks):
                continue
            if first_lines.setdefault(table, lines) is not lines:
                raise ambiguity(dataset, [first_lines[table].name, lines.name], "interactions")
            names = re.findall(r"{(\w+)}", query)
            written = query.format_map(
                {name: _in_sql(name, by_name.get(prefix + name), query, is_native) for name in names}
            )
            queries[table] = ("" if is_native else AS_READ) + written.strip()
    return queries


def _columns(source: Source | None) -> list[str]:
    return [header.lower() for header in source.sample] if source else []


def _in_sql(name: str, source: Source | None, query: str, is_native: bool) -> str:
    aliases = "|".join(re.findall(rf"{{{name}}} (\w+)", query))
    used = {column.lower() for column in re.findall(rf"\b(?:{aliases})\.(\w+)", query)}
    nulls = ", ".join(f"null as {column}" for column in sorted(used.difference(_columns(source))))
    if source is None or source.sample.columns.empty:
        return f"(select {nulls} limit 0)"
    table = source.database.tables[source.name] if source.database and is_native else quoted(source.stem)
    return f"(select t.*, {nulls} from {table} t)" if nulls else table
