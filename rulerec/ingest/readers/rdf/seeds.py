"""Finds, in a dump with no links, the entities that the items' texts may name."""

import pyarrow as pa
from duckdb import DuckDBPyConnection

from rulerec.ingest.readers.rdf.names import NAME_STATEMENTS, NAMES_IN_IRIS, REDIRECTS

_UNSTEADY_WORDS = (
    r"the|an?|and|l[aeo]s?|l|une?|una|der|die|das|eine?|el|il|os?|de|het|den|det|en"
    r"|\d+|[ivx]+|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
    r"|doctor|dr|mister|mr|saint|st|versus|vs|boulevard|blvd|brothers|bros|plus"
)
"""Articles, numbers and short forms, which titles move, leave out or write another way."""


def seed_by_names(db: DuckDBPyConnection, texts: list[str]) -> None:
    """Make `seeds` of every entity that the linker might find in `texts`, erring far towards too many.

    Case, accents, punctuation, unsteady words and a name's qualifier or subtitle are ignored. A name is a candidate
    if each pair of neighbouring words in it occurs in some text, or if it is a near spelling of a title. One slip
    leaves half of a name intact, so near spellings are looked up by their halves.
    """
    db.register("texts", pa.table({"text": pa.array(texts, pa.string())}))
    db.execute(
        rf"""
        CREATE MACRO unqualified(text) AS regexp_replace(text, '(.)([(\[]|: | [-–—] ).*', '\1');
        CREATE MACRO spelt(text) AS regexp_extract_all(
            replace(replace(translate(lower(strip_accents(text)), 'øłđðı', 'olddi'), 'ß', 'ss'), 'æ', 'ae'), '\pL+|\pN+'
        );
        CREATE MACRO significant(words) AS [word FOR word IN words IF NOT regexp_full_match(word, '{_UNSTEADY_WORDS}')];
        CREATE MACRO pairs(words) AS [words[n] || words[n + 1] FOR n IN range(1, len(words))];
        CREATE MACRO halves(letters, size) AS [left(letters, size // 2) || size, size || right(letters, size // 2)];

        CREATE TABLE seeds AS
        WITH text_words AS (
            SELECT spelt(text) AS everything, significant(everything) AS words FROM (SELECT DISTINCT text FROM texts)
        ), known_pairs AS (
            SELECT unnest(everything || pairs(everything) || pairs(words)) AS pair FROM text_words
            UNION SELECT array_to_string(spelt(unqualified(text)), '') FROM texts UNION SELECT ''
        ), known_halves AS (
            SELECT DISTINCT letters AS title, unnest(halves(letters, len(letters) + slack)) AS half FROM (
                SELECT array_to_string(significant(spelt(part)), '') AS letters FROM (
                    SELECT DISTINCT unnest([unqualified(text)] || regexp_split_to_array(text, '[:,()\[\]]| - ')) AS part
                    FROM texts WHERE len(text) < 300
                )
            ), range(-2, 3) AS slacks(slack) WHERE len(letters) >= 5
        ), spellings AS (
            SELECT node, spelt(unqualified(label)) AS everything, significant(everything) AS words
            FROM (SELECT subject AS node, object AS label FROM {NAME_STATEMENTS} UNION ALL FROM {NAMES_IN_IRIS})
        ), probes AS (
            SELECT node, if(len(words) = 0, everything, words) AS kept, array_to_string(kept, '') AS letters,
                if(len(kept) < 2, [letters], pairs(kept)) AS parts, halves(letters, len(letters)) AS ends
            FROM spellings WHERE everything IS NOT NULL
        ), likely AS MATERIALIZED (
            FROM probes WHERE parts[1] IN (FROM known_pairs)
                OR ends[1] IN (SELECT half FROM known_halves) OR ends[2] IN (SELECT half FROM known_halves)
        )
        SELECT node FROM (SELECT node, parts, unnest(parts) AS part FROM likely)
        GROUP BY node, parts HAVING bool_and(part IN (FROM known_pairs))
        UNION
        SELECT node FROM (SELECT node, letters, unnest(ends) AS half FROM likely) JOIN known_halves USING (half)
        WHERE damerau_levenshtein(letters, title) <= 1 + len(letters) // 8;

        INSERT INTO seeds SELECT object FROM {REDIRECTS} SEMI JOIN seeds ON subject = node
        """
    )
