"""Reads a generated Freebase-style dump, with and without links, and compares the rate with rdflib's.

python -m tests.benchmarks.dump [LINES]
"""

import gzip
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import rdflib

from rulerec.ingest.readers.rdf import read_rdf

NS = "http://rdf.freebase.com/ns/"
RDF_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
LINES_PER_FILM = 50
CATALOGUE = 2_000
RDFLIB_LINES = 200_000
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def name(number):
    letters = "".join(SYLLABLES[(number * 2654435761 >> shift) % 70] for shift in range(0, 36, 6))
    return f"{letters[:6]} {letters[6:]}".title()


def topic(node, label, kind):
    return [
        (node, NS + "type.object.name", f'"{label}"@en'),
        (node, NS + "type.object.name", f'"{label}\\u00e9"@fr'),
        (node, NS + "type.object.name", f'"{label} фильм"@ru'),
        (node, NS + "type.object.key", f'"/wikipedia/en/{label}"'),
        (node, NS + "type.object.type", f"<{NS}{kind}>"),
        (node, NS + "type.object.type", f"<{NS}common.topic>"),
        (node, RDF_TYPE, f"<{NS}{kind}>"),
        (node, NS + "common.topic.topic_equivalent_webpage", f"<http://example.org/{node}>"),
        (node, NS + "common.topic.description", f'"\\"{label}\\" is generated.\\n{"More about it. " * 8}"@en'),
    ]


def film_and_person(number, films, random):
    """Fifty lines: a film, a person, and four performances, which are mediators."""
    film, person = f"m.0f{number:x}", f"m.0p{number:x}"

    def someone():
        return f"m.0p{int(films * random.random() ** 1.5):x}"

    rows = topic(film, name(number), "film.film") + topic(person, name(films + number), "people.person")
    rows += [
        (film, NS + "common.topic.alias", f'"The \\"{name(number)}\\" Story"@en'),
        (film, NS + "film.film.year", f'"{1920 + number % 100}"^^<http://www.w3.org/2001/XMLSchema#gYear>'),
        (person, NS + "people.person.height_meters", f'"1.{random.randint(50, 99)}"'),
    ]
    director = someone()
    edges = [
        (film, "film.film.directed_by", director),
        (director, "film.director.film", film),
        (film, "film.film.written_by", someone()),
        (film, "film.film.genre", f"m.0g{random.randrange(20)}"),
        (film, "film.film.genre", f"m.0g{random.randrange(20, 40)}"),
        (film, "film.film.country", f"m.0c{random.randrange(30)}"),
        (person, "people.person.nationality", f"m.0c{random.randrange(30)}"),
        (person, "people.person.place_of_birth", f"m.0t{random.randrange(films // 20)}"),
        (person, "people.person.gender", f"m.0s{number % 2}"),
    ]
    for part in range(4):
        role, actor = f"m.0r{number:x}_{part}", someone()
        edges += [(film, "film.film.starring", role), (role, "film.performance.film", film)]
        edges += [(actor, "film.actor.film", role), (role, "film.performance.actor", actor)]
        edges += [(role, "type.object.type", "film.performance")]
    rows += [(head, NS + relation, f"<{NS}{tail}>") for head, relation, tail in edges]
    assert len(rows) == LINES_PER_FILM
    return "".join(f"<{NS}{subject}>\t<{predicate}>\t{value}\t.\n" for subject, predicate, value in rows)


def measure(path, linked, texts):
    wall, cpu = time.perf_counter(), time.process_time()
    knowledge = read_rdf([path], language="en", linked=linked, texts=texts)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    cast = set(knowledge.triples.loc[knowledge.triples["relation"] == "starring_actor", "head"])
    assert cast >= {f"m.0f{number:x}" for number in range(CATALOGUE)}
    return wall, cpu, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, len(knowledge.triples)


def rdflib_rate(path):
    with gzip.open(path) as file:
        lines = list(islice(file, RDFLIB_LINES))
    start = time.process_time()
    rdflib.Graph().parse(data=b"".join(lines), format="nt")
    return len(lines) / (time.process_time() - start)


def main():
    films = int(sys.argv[1] if len(sys.argv) > 1 else 20_000_000) // LINES_PER_FILM
    lines, random = films * LINES_PER_FILM, Random(0)
    ways = {
        "with links": ({f"m.0f{number:x}" for number in range(CATALOGUE)}, []),
        "by titles": (set(), [f"{name(number)}, The (1999)" for number in range(CATALOGUE)]),
    }
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with TemporaryDirectory() as folder, fresh:
        path = Path(folder, "kg.nt.gz")
        with gzip.open(path, "wb", compresslevel=1) as file:
            file.writelines(film_and_person(number, films, random).encode() for number in range(films))
        baseline = fresh.submit(rdflib_rate, path).result()
        print(f"{lines:,} lines, {CATALOGUE:,} items; rdflib reads {baseline:,.0f} lines per CPU second")
        for way, (linked, texts) in ways.items():
            wall, cpu, gibibytes, kept = fresh.submit(measure, path, linked, texts).result()
            print(
                f"{way}: {cpu:.1f} CPU s ({wall:.1f} s), {lines / cpu:,.0f} lines per CPU second, "
                f"{lines / cpu / baseline:.1f} times rdflib, peak {gibibytes:.2f} GiB, {kept:,} facts kept"
            )


if __name__ == "__main__":
    main()
