"""Brings a model up to date with more data. Its rules, weights and backbone stay, and the events are counted again."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from rulerec.data.assortment import Assortment
from rulerec.data.cells import among
from rulerec.data.dataset import Dataset, with_item_defaults
from rulerec.data.events import browsing_of, customers_of, events_of
from rulerec.data.vocabulary import Vocabulary
from rulerec.graph.building import build_graph
from rulerec.graph.graph import BOUGHT, COUNTED_KINDS, Graph
from rulerec.ingest.linking import link_items
from rulerec.ingest.readers.shop.new_orders import with_later_events
from rulerec.ingest.readers.updates import Source, updated
from rulerec.model.shop_data import ShopData
from rulerec.model.storage import Stored
from rulerec.settings.data import TableName
from rulerec.support.errors import InputError
from rulerec.support.progress import log


def with_update(model: Stored, given: Mapping[TableName, Source], only_new_items: bool = False) -> Stored:
    """The model with the `given` rows of each table, as `updated` takes them. Only the new items are linked."""
    reaches_new_items = model.snapshot.new_items is not None or given.get("associations") is not None
    if only_new_items and (not model.settings.uses_graph_rules or not reaches_new_items):
        raise InputError(
            "This model has no rules that reach new items. It needs mined rules that end in an attribute or a fact."
        )
    dataset = updated(model.data.dataset(), given, model.settings.data, only_new_items)
    for note in dataset.notes:
        log.info("%s", note)
    return _with_added_items_linked(model, dataset)


def _with_added_items_linked(model: Stored, dataset: Dataset) -> Stored:
    """`refreshed`, for a dataset whose items are the model's and then new ones. Its `links` are for the new ones."""
    links = model.data.links
    added = dataset.items[len(model.data.items) :]
    if len(added) and model.settings.uses_graph_rules:
        attributes = dataset.item_attributes[among(dataset.item_attributes["item_id"], added["item_id"])]
        new_links = link_items(replace(dataset, items=added, item_attributes=attributes), model.settings.linking)
        links = pd.concat([links, new_links], ignore_index=True)
    return refreshed(model, dataset, links)


def resumed(model: Stored, checksum: str, saved: Stored) -> Stored:
    """The model that an update of `model` should start from, when its result will replace `saved`.

    If `saved` was made by updating `model`, whose manifest has this `checksum`, it is `saved`. If `model` has been
    trained or refreshed since, it is `model` plus the later events that earlier updates brought to `saved`.
    """
    if saved.data.updated_from == checksum:
        return saved
    if not (saved.data.updated_from and model.data.timeline.dated and saved.data.timeline.dated):
        return model
    last_time = model.snapshot.histories.last_time
    later = with_later_events(model.data.dataset(), saved.data.dataset(), last_time, model.settings.data.min_rating)
    return _with_added_items_linked(model, replace(later, links=later.links[:0]))


def refreshed(model: Stored, dataset: Dataset, links: pd.DataFrame | None) -> Stored:
    """The model over the whole of a later dataset. Known users and items keep their numbers, and new ones follow."""
    data, snapshot, settings = model.data, model.snapshot, model.settings
    dataset = replace(dataset, items=_in_known_order(with_item_defaults(data.items), dataset.items))
    dataset = dataset.with_links(links if settings.uses_graph_rules else None)
    customers = customers_of(dataset, data.users)
    users = Vocabulary(customers["user_id"], "user")
    items = Vocabulary(dataset.items["item_id"], "item")
    events = events_of(dataset, users, items, settings.seed)
    data = ShopData.of(dataset, customers, events, browsing_of(dataset, users, items), data.inferred)

    graph = build_graph(dataset, data.links, data.inferred, settings.graph.roles, snapshot.graph.twins)
    graph = _with_old_relations(snapshot.graph, graph)
    snapshot = replace(
        snapshot,
        assortment=Assortment(data.items, data.item_attributes),
        graph=graph,
        new_items=snapshot.new_items and snapshot.new_items.updated(graph, data.histories.popularity),
        # A model of an older format was stored without this guard, and gains it with its first new data.
        least_support=settings.privacy.min_customers if settings.learns_tasks else 0,
    )
    return model._replace(data=data, snapshot=snapshot.as_of(data.histories))


def without_former_customers(model: Stored, dataset: Dataset) -> Stored:
    """Turn the customers who have left the dataset into guests: they keep their numbers, with no id and no list."""
    users = model.data.users
    stays = among(users["user_id"], customers_of(dataset)["user_id"])
    places = "former customer:" + users.index.to_series().astype(str)
    users = users.assign(user_id=users["user_id"].where(stays, places), guest=users["guest"] | ~stays)
    return model._replace(data=replace(model.data, users=users))


def _in_known_order(known: pd.DataFrame, later: pd.DataFrame) -> pd.DataFrame:
    """The `later` catalogue, with the `known` items first. An item that is gone keeps its row, and is not on sale."""
    items = pd.concat([known.assign(listing_status="removed", available=False), later])
    items = items.drop_duplicates("item_id", keep="last").set_index("item_id").loc[items["item_id"].unique()]
    before = known.set_index("item_id").reindex(items.index).fillna({"listing_status": "", "title": ""})
    if later["listing_status"].ne("").any():  # there is a products file, and it no longer has these
        items.loc[(items["listing_status"] == "") & (before["listing_status"] != ""), "listing_status"] = "removed"
    removed = items["listing_status"] == "removed"
    # Customers still own a removed item, so their reasons need its title.
    titles = items["title"].mask(removed & (items["title"] == ""), before["title"])
    return items.assign(title=titles, available=items["available"] & ~removed).reset_index()


def _with_old_relations(old: Graph, new: Graph) -> Graph:
    """`new`, with any relation that only `old` has, since a rule may name it."""
    relations = {name: own for name, own in new.relations.items() if own.kind != "same_customer"}
    relations |= {name: own for name, own in old.relations.items() if name not in relations}
    # The counted relations get their edges afterwards, from `with_evidence`, which needs them last.
    names = sorted(relations, key=lambda name: (name == BOUGHT, relations[name].kind in COUNTED_KINDS))
    relations = {name: relations[name] for name in names}
    return replace(new, relations=relations, most_buyers=old.most_buyers, patterns=old.patterns)
