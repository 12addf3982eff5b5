"""The linker's accuracy on real titles, and its time and memory on generated ones.

python -m tests.benchmarks.linking [accuracy] [scale]
"""

import html
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from rulerec import Dataset
from rulerec.ingest.linking import link_items
from rulerec.ingest.linking.words import key_of
from rulerec.ingest.readers.reading import read_dataset
from rulerec.settings.method import LinkingSettings


def pairs(links):
    return set(zip(links["item_id"], links["entity_id"], strict=True))


def report(name, found, expected):
    right = len(found & expected)
    print(
        f"{name}: precision {right / len(found):.3f}, recall {right / len(expected):.3f}, "
        f"F1 {2 * right / (len(found) + len(expected)):.3f} ({len(found):,} found, {len(expected):,} expected)"
    )


def same_links(dataset):
    links = link_items(dataset, LinkingSettings())
    return links[links["kind"] == "same"]


def films(data):
    for name in ("linking-dbpedia", "linking-freebase"):
        expected = pd.read_csv(data / name / "expected_links.csv", dtype=str)
        report(name, pairs(same_links(read_dataset(data / name, need_interactions=False))), pairs(expected))
    dataset = read_dataset(data / "movielens-freebase")
    found = same_links(replace(dataset, links=dataset.links.iloc[:0]))
    named = dataset.links[dataset.links["entity_id"].isin(dataset.names["entity_id"])]
    report("movielens-freebase", pairs(found), pairs(named))


def brands(data):
    """Hide the brand column, offer every brand as a name, and look for each product's own in its title."""
    products = pd.read_json(data / "amazon-giftcards-raw/meta_Gift_Cards.json.gz", lines=True, dtype=False)
    products["description"] = products["description"].str.join(" ")
    brand = products.drop_duplicates("asin").query("brand != ''").rename(columns={"asin": "item_id", "brand": "value"})
    brand = brand[["item_id", "title", "description", "value"]].map(html.unescape)
    brand["entity_id"] = brand["value"].map(key_of)  # "PetSmart" and "Petsmart" are one brand.
    names = brand[["entity_id", "value"]].drop_duplicates().rename(columns={"value": "label"})
    in_title = brand[[key in key_of(title) for key, title in zip(brand["entity_id"], brand["title"], strict=True)]]
    for text in (["title"], ["title", "description"]):
        links = link_items(
            Dataset.from_frames(None, items=brand[["item_id", *text]], entities=names), LinkingSettings()
        )
        found = pairs(links[links["field"] == "title"])
        report(f"brands, given {' and '.join(text)}", found, pairs(brand))
        print(f"  recall where the title holds the brand: {len(found & pairs(in_title)) / len(in_title):.3f}")


def generate(item_count, name_count):
    """Names of made-up words, some far commoner than others; titles that are, misspell, mention or lack a name."""
    random = np.random.default_rng(0)
    syllables = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]
    words = np.array(["".join(word).title() for word in random.choice(syllables, (50_000, 3))], dtype=object)

    def phrases(count, length):
        return [" ".join(row) for row in words[(len(words) * random.random((count, length)) ** 2).astype(int)]]

    models = [f"{name} {random.integers(100, 1000)}" for name in phrases(name_count // 2, 2)]
    labels = models + phrases(name_count - len(models), 3)
    entities = [f"e{number}" for number in range(name_count)]
    forms = [
        lambda name: name,
        lambda name: f"{name} 16GB, Black",
        lambda name: name[:2] + name[3:],
        lambda name: f"Slim Leather Case for {name}, Black",
    ]
    chosen = random.choice(name_count, item_count * 4 // 5, replace=False)
    titles = [forms[item % 4](labels[entity]) for item, entity in enumerate(chosen)]
    titles += phrases(item_count - len(titles), 6)
    descriptions = [f"Made by {text} to last, and easy to clean. " * 3 for text in phrases(item_count, 2)]
    items = [f"i{number}" for number in range(item_count)]
    dataset = replace(
        Dataset.from_frames(None, items=pd.DataFrame({"item_id": items, "title": titles, "description": descriptions})),
        names=pd.DataFrame({"entity_id": entities, "label": labels}),
        triples=pd.DataFrame(
            {"head": entities, "relation": "maker", "tail": random.choice(entities[:999], name_count)}
        ),
    )
    return dataset, {(items[item], entities[entity]) for item, entity in enumerate(chosen)}


def scale(item_count, name_count):
    dataset, expected = generate(item_count, name_count)
    started = time.process_time()
    links = link_items(dataset, LinkingSettings())
    seconds, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    report(f"{item_count:,} items, {name_count:,} names, {seconds:.1f} CPU s, {peak:.2f} GiB", pairs(links), expected)


def main():
    parts = sys.argv[1:] or ["accuracy", "scale"]
    if "scale" in parts:
        for size in (10_000, 100_000):
            with ProcessPoolExecutor(1) as fresh:  # So that each size has its own peak memory.
                fresh.submit(scale, size, 10 * size).result()
    if "accuracy" in parts:
        data = Path(os.environ["RULEREC_BENCH_DATA"])
        films(data)
        brands(data)


if __name__ == "__main__":
    main()
