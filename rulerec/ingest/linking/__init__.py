"""Links items to the entities of a knowledge graph."""

import pandas as pd

from rulerec.data.dataset import Dataset
from rulerec.ingest.linking.facts import EntityFacts
from rulerec.ingest.linking.given import audited_links
from rulerec.ingest.linking.identity import Identifier
from rulerec.ingest.linking.listings import listings_of
from rulerec.ingest.linking.mentions import MentionFinder
from rulerec.ingest.linking.names import NameIndex
from rulerec.ingest.linking.table import coverage, link_table
from rulerec.settings.method import LinkingSettings

__all__ = ["coverage", "link_items"]


def link_items(dataset: Dataset, settings: LinkingSettings) -> pd.DataFrame:
    """Return the dataset's own links, audited, or if it has none, the links found in the items' text.

    The columns are `item_id`, `entity_id`, `kind`, `field`, `mention`, `confidence` and `evidence`.
    An item has at most one link of the kind `same`; the rest are `mentions`.
    """
    if not dataset.links.empty:
        return link_table(audited_links(dataset, settings.trust_links))
    if dataset.names.empty:
        return link_table([])
    listings = listings_of(dataset)
    index = NameIndex(dataset.names, {key for listing in listings for key in listing.brand_keys})
    facts = EntityFacts(dataset.triples, index.labels)
    identifier = Identifier(listings, index, facts)
    same = {link.item_id: link for link in identifier.links() if link.confidence >= settings.min_confidence}
    mentions = MentionFinder(listings, index, facts, identifier.titles_are_names).links(same)
    return link_table([*same.values(), *(link for link in mentions if link.confidence >= settings.min_confidence)])
