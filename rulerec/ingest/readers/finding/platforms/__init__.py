"""The databases of WooCommerce, PrestaShop and Magento, each read by the queries in this folder.

A query writes a table as `{posts} p`, and its columns as `p.ID`. Its first line lists the columns by which the platform
is known. Any other table or column that a shop lacks, as versions and partial exports do, reads as NULL.
The SQL is what MariaDB, MySQL 8 and DuckDB share, and it takes any cell to be text.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import cast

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
    queries: dict[TableName, str] = {}
    shop = ""
    for path in sorted(Path(__file__).parent.glob("*.sql")):
        table = cast(TableName, path.stem.partition(".")[2])
        first_line, _, query = path.read_text(encoding="utf-8").partition("\n")
        marks = re.findall(r"(\w+)\.(\w+)", first_line)
        shops = {}
        for name, source in by_name.items():
            prefix = name.removesuffix(marks[0][0])
            is_wanted = named.get(table, source) is source and (not queries or prefix == shop)
            if is_wanted and all(column in _columns(by_name.get(prefix + other)) for other, column in marks):
                shops[prefix] = source.name
        if len(shops) > 1:
            raise ambiguity(dataset, list(shops.values()), table)
        for shop in shops:
            is_native = all(source.database and source.database.dialect == "mysql" for source in sources)
            tables = {
                name: _in_sql(name, by_name.get(shop + name), query, is_native)
                for name in re.findall(r"{(\w+)}", query)
            }
            queries[table] = ("" if is_native else AS_READ) + query.format_map(tables).strip()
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
