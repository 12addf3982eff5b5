"""The subcommands that extend or export a model."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import rulerec
from rulerec.apps.cli.options import Config, Model, settings_in
from rulerec.apps.cli.printing import new_file, say
from rulerec.model.folder import MANIFEST
from rulerec.support.files import latest_whole, sha256
from rulerec.support.progress import log

Saved = Annotated[Path, Option(metavar="FOLDER", help="Where to save the model. Earlier updates there are kept.")]


def update(
    model: Model,
    new_orders: Annotated[str, Argument(metavar="NEW_ORDERS", help="Orders and returns, as the shop exports them.")],
    output: Saved,
    items: Annotated[Path | None, Option(metavar="FILE", help="New or changed items, with their stock.")] = None,
    config: Config = None,
) -> None:
    """Take in new orders, customers, items and stock. The rules and their weights stay."""
    _extend(model, output, config, lambda recommender: recommender.update(new_orders, items))


def add_items(
    model: Model,
    items: Annotated[Path, Argument(metavar="ITEMS", help="The new items, in the form of the dataset's `items`.")],
    output: Saved,
    links: Annotated[Path | None, Option(metavar="FILE", help="Their links. Without it, their text is used.")] = None,
    config: Config = None,
) -> None:
    """Add new items to a model, with no retraining."""
    _extend(model, output, config, lambda recommender: recommender.add_items(items, links))


def export(
    model: Model,
    output: Annotated[Path, Option(metavar="FILE", help="A .ttl or .nt file to write.")] = Path("graph.ttl"),
    purchases: Annotated[bool, Option("--purchases", help="Add `bought` edges, from anonymous users.")] = False,
    private: Annotated[bool, Option("--private", help="Add private columns, such as suppliers and costs.")] = False,
) -> None:
    """Write a model's graph as RDF."""
    from rulerec.explain.privacy import Privacy
    from rulerec.graph.export import without_rare_pairs, without_relations, write_rdf
    from rulerec.graph.graph import Step

    recommender = rulerec.load(model)
    histories = recommender.histories
    graph = without_rare_pairs(recommender.graph, histories, recommender.settings.privacy.min_customers, purchases)
    privacy = Privacy(graph, recommender.settings.privacy.public_columns)
    if hidden := [name for name in graph.relations if not private and privacy.hides_steps([Step(name)])]:
        graph = without_relations(graph, hidden)
        say([f"Left out, unless you add --private: {', '.join(hidden)}"])
    with new_file(output) as draft:
        write_rdf(graph, draft, histories.bought if purchases else None)
    say([f"Wrote {output}" + ("" if purchases else ". Rules that go through `bought` need --purchases.")])


def _extend(model: Path, output: Path, config: Path | None, change: Callable[["rulerec.Recommender"], object]) -> None:
    """Save the changed model, keeping what earlier updates from the same folder brought to `output`.

    New files are read as the model's dataset was, except for what the `[data]` of `config` says.
    """
    from rulerec.model.updating import resumed
    from rulerec.workflow.output.forgetting import without
    from rulerec.workflow.output.forgotten import Forgotten, customer_ids, note_update

    recommender = rulerec.load(model)
    origin = recommender.data.updated_from
    if output.resolve() != model.resolve():
        origin = sha256(latest_whole(model) / MANIFEST)
        if (latest_whole(output) / MANIFEST).exists():
            recommender = rulerec.Recommender(*resumed(recommender.stored, origin, rulerec.load(output).stored))
    recommender.settings = recommender.settings.changed({"data": settings_in(config).data})
    before = _counts(recommender)
    log.setLevel(logging.INFO)  # at which the reader says what it left out
    change(recommender)
    for forgotten in Forgotten(model), Forgotten(output):
        if forgotten.hashes and (found := forgotten.among(customer_ids(recommender.data.dataset()))):
            recommender = without(recommender, found)
            log.info("Forgotten customers whose rows were dropped: %d", len(found))
    recommender.data = replace(recommender.data, updated_from=origin)
    recommender.save(output)
    try:
        note_update(model, output)
    except OSError as error:
        log.warning("`rulerec forget` will reach %s only if you name that folder: %s", output, error)
    counts = [f"{count:,} {noun} ({count - before[noun]:+,})" for noun, count in _counts(recommender).items()]
    day = f", as of {recommender.last_day}" if recommender.last_day else ""
    say([f"Saved {output}{day}: {', '.join(counts)}"])


def _counts(model: "rulerec.Recommender") -> dict[str, int]:
    return {
        "purchases": int(model.histories.liked.sum()),
        "customers": int((~model.resolver.guests).sum()),
        "items": len(model.items),
    }
