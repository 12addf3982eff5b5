"""`rulerec fetch-graph` against made-up graphs in the styles of DBpedia and Wikidata, served on loopback."""

import gzip
import json
import re
import socket
import threading
import time
from email.utils import formatdate

import pandas as pd
import pytest
from pyoxigraph import Literal, NamedNode, Quad, RdfFormat, Store

import rulerec
from rulerec.apps.cli import main
from rulerec.ingest.fetching import endpoint, fetch, neighbourhood
from rulerec.ingest.fetching.endpoint import Endpoint
from rulerec.ingest.fetching.spellings import common_qualifiers, identifier_spellings, names_for, qualified_names_for
from rulerec.ingest.linking import link_items
from rulerec.ingest.linking.table import link_table
from tests.ingest.fetching.sparql_server import Reply, serving

LABEL = "http://www.w3.org/2000/01/rdf-schema#label"
DBR = "http://dbpedia.org/resource/"
WD = "http://www.wikidata.org/entity/"
GRAPH = f"""
@prefix r: <{DBR}> . @prefix o: <http://dbpedia.org/ontology/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix wd: <{WD}> . @prefix wdt: <http://www.wikidata.org/prop/direct/> . @prefix p: <http://www.wikidata.org/prop/> .
r:The_Salt_Road rdfs:label "The Salt Road"@en, "Die Salzstraße"@de ; o:author r:Ana_Reyes ; o:abstract "Prose."@en ;
    o:sequel <{DBR}Ember_(novel)>, <{DBR}Tide_(novel)> ; o:wikiPageWikiLink r:Salt ; o:prize [ o:year 1999 ] .
<{DBR}Ember_(novel)> rdfs:label "Ember (novel)"@en .
<{DBR}Tide_(novel)> rdfs:label "Tide (novel)"@en .
<{DBR}Quiet_Harbour_(novel)> rdfs:label "Quiet Harbour (novel)"@en ; o:author r:Ana_Reyes .
r:Glass_Bees rdfs:label "Glass Bees"@en ; o:wikiPageDisambiguates <{DBR}Glass_Bees_(Oduya_book)>, r:Beekeeping .
<{DBR}Glass_Bees_(Oduya_book)> rdfs:label "Glass Bees (Oduya book)"@en ; o:author r:Tom_Oduya .
r:Beekeeping rdfs:label "Beekeeping"@en .
r:Winter_Ledger rdfs:label "Winter Ledger"@en ; o:wikiPageRedirects r:The_Ledger_of_Winter .
r:The_Ledger_of_Winter rdfs:label "The Ledger of Winter"@en ; o:author r:Tom_Oduya .
r:Ana_Reyes rdfs:label "Ana Reyes"@en ; o:birthPlace r:Porto .
r:Tom_Oduya rdfs:label "Tom Oduya"@en .
r:Porto rdfs:label "Porto"@en ; o:country r:Portugal .
r:Unsold rdfs:label "Unsold"@en ; o:author r:Ana_Reyes .
wd:Q1 rdfs:label "Paper Moons"@mul ; wdt:P212 "978-0-19-853453-2" ; wdt:P50 wd:Q3 ; p:P50 wd:statement .
wd:Q2 rdfs:label "Paper Moons"@en ; wdt:P50 wd:Q4 .
wd:Q3 rdfs:label "Ida Lund"@en .
wd:Q5 rdfs:label "Kiln"@en ; wdt:P50 wd:Q3 ; wdt:P957 "0-306-40615-2" .
<https://en.wikipedia.org/wiki/The_Winter_Kiln> <http://schema.org/about> wd:Q5 ;
    <http://schema.org/isPartOf> <https://en.wikipedia.org/> ; <http://schema.org/name> "The Winter Kiln"@en .
wd:P50 rdfs:label "writer"@en .
"""
TITLES = {
    "b1": "Salt Road, The (1999)",
    "b2": "QUIET HARBOUR",
    "b3": "Glass Bees",
    "b4": "Winter Ledger",
    "b5": "A Book That No Graph Has",
}


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The pauses that were asked for. None is taken, and nothing but loopback can be reached."""
    taken = []
    resolve = socket.getaddrinfo

    def only_loopback(host, *rest, **options):
        assert host == "127.0.0.1"
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(endpoint, "sleep", taken.append)
    return taken


@pytest.fixture
def server():
    store = Store()
    store.load(GRAPH, RdfFormat.TURTLE)
    with serving(store) as server:
        yield server


@pytest.fixture
def shop(tmp_path):
    folder = tmp_path / "shop"
    folder.mkdir()
    pd.DataFrame({"item_id": [*TITLES], "title": [*TITLES.values()]}).to_csv(folder / "items.csv", index=False)
    (folder / "interactions.csv").write_text("user_id,item_id,order_id\nann@example.org,b1,order-77\n")
    return folder


def run(shop, url, *options, output="kg.nt.gz"):
    """The command's error, or 0."""
    with pytest.raises(SystemExit) as stop:
        main(["fetch-graph", str(shop), "--endpoint", url, "--output", str(shop / output), *options])
    return stop.value.code


def same_links(dataset):
    links = link_items(dataset, rulerec.Settings().linking)
    return dict(links.loc[links["kind"] == "same", ["item_id", "entity_id"]].to_numpy().tolist())


def test_titles_give_a_dump_that_a_run_reads_and_links(shop, server, capsys):
    assert run(shop, server.url, "--contact", "me@example.org") == 0
    assert capsys.readouterr().out.startswith("4 of 5 items are an entity")
    assert sorted(path.name for path in shop.iterdir()) == ["interactions.csv", "items.csv", "kg.nt.gz"]

    dataset = rulerec.read_dataset(shop)
    assert same_links(dataset) == {
        "b1": DBR + "The_Salt_Road",
        "b2": DBR + "Quiet_Harbour_(novel)",
        "b3": DBR + "Glass_Bees_(Oduya_book)",
        "b4": DBR + "The_Ledger_of_Winter",
    }
    assert [DBR + "Ana_Reyes", "birth_place", DBR + "Porto"] in dataset.triples.to_numpy().tolist()
    text = gzip.decompress((shop / "kg.nt.gz").read_bytes()).decode()
    assert '"Porto"@en' in text
    assert not re.search("Portugal|Unsold|Beekeeping|Prose|Salzstra|WikiLink|_:", text)

    assert not re.search("ann@|order-77|b1", " ".join(server.queries))
    (agent,) = server.agents
    assert re.fullmatch(r"rulerec-bot\S* \(me@example\.org\) python-requests/\S+", agent)


def test_an_identifier_tells_namesakes_apart_and_its_title_is_not_sent(shop, server):
    (shop / "items.csv").write_text(
        "item_id,title,ISBN\nb1,Paper Moons,9780198534532\nb2,The Salt Road,9781234567897\n"
    )
    assert run(shop, server.url, "--identifier", "ISBN=P212", "ISBN=P957") == 0
    dataset = rulerec.read_dataset(shop)
    assert same_links(dataset) == {"b1": WD + "Q1", "b2": DBR + "The_Salt_Road"}
    assert [WD + "Q1", "writer", WD + "Q3"] in dataset.triples.to_numpy().tolist()
    assert "Paper Moons" not in " ".join(server.queries)


@pytest.mark.parametrize(
    ("row", "options"), [("The Winter Kiln,", []), ("Untitled,9780306406157", ["--identifier", "ISBN=P957"])]
)
def test_an_item_is_found_by_its_articles_title_or_its_isbn_in_the_other_length(shop, server, row, options):
    (shop / "items.csv").write_text(f"item_id,title,ISBN\nb1,{row}\n")
    assert run(shop, server.url, *options) == 0
    dataset = rulerec.read_dataset(shop)
    assert same_links(dataset) == {"b1": WD + "Q5"}
    assert [WD + "Q5", "writer", WD + "Q3"] in dataset.triples.to_numpy().tolist()


def test_a_stopped_fetch_goes_on_where_it_was_and_gives_the_same_file(shop, server, monkeypatch):
    monkeypatch.setattr(fetch, "_links_by_text", lambda *_: link_table([]))
    assert run(shop, server.url, output="../whole.nt.gz") == 0
    unbroken = server.queries
    server.queries = []
    server.spoil = lambda query, reply: reply if len(server.queries) <= 3 else Reply(b"Banned", 403)
    assert "403 Forbidden: Banned. What was fetched is kept" in run(shop, server.url, output="../parts.nt.gz")
    assert not (shop.parent / "parts.nt.gz").exists()

    server.queries = []
    server.spoil = lambda query, reply: reply
    assert run(shop, server.url, output="../parts.nt.gz") == 0
    assert server.queries == unbroken[3:]
    whole, parts = (gzip.decompress((shop.parent / name).read_bytes()) for name in ("whole.nt.gz", "parts.nt.gz"))
    assert whole == parts


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--output", "items.csv"], "End it in .nt.gz"),
        (["--output", "mine.nt"], "mine.nt exists"),
        (["--endpoint", "wikdata"], "Give wikidata, dbpedia or an address"),
        (["--identifier", "isbn"], "with no ="),
        (["--identifier", "isbn=P212"], "names the column 'isbn'"),
        (["--identifier", "item_id=the ISBN"], "Write it as P212"),
        (["--contact", "Zoë"], "ASCII"),
    ],
)
def test_a_mistake_is_named_before_anything_is_sent(shop, server, monkeypatch, options, message):
    monkeypatch.chdir(shop.parent)
    (shop.parent / "mine.nt").write_text("mine")
    assert message in run(shop, server.url, *options)
    assert not server.queries
    assert (shop.parent / "mine.nt").read_text() == "mine"


def test_wikidata_is_not_asked_without_a_contact(shop, server, monkeypatch):
    monkeypatch.setitem(endpoint.PUBLIC, "wikidata", server.url)
    assert "Add --contact" in run(shop, "wikidata")
    assert not server.queries


def test_a_catalogue_that_the_graph_lacks_is_an_error_and_leaves_nothing(shop, server):
    server.store.clear()
    assert "has no entity for any item" in run(shop, server.url)
    assert len([*shop.iterdir()]) == 2


@pytest.mark.parametrize(
    "title", ['" } ?entity ?p ?o } #', "back\\slash\\", "\\u0022 } #", "$values", "tab\tand\nline", "日本語 ☃ 'x'"]
)
def test_a_title_stays_text(server, tmp_path, title):
    server.store.add(Quad(NamedNode(WD + "Q9"), NamedNode(LABEL), Literal(title, language="en")))
    graph = neighbourhood.Neighbourhood(Endpoint(server.url, "", tmp_path), "en")
    graph.add_namesakes([title])
    assert graph.described == {NamedNode(WD + "Q9")}


def test_hubs_are_bounded(server, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(neighbourhood, "WIDEST_FAN", 1)
    monkeypatch.setattr(neighbourhood, "MOST_NAMESAKES", 1)
    graph = neighbourhood.Neighbourhood(Endpoint(server.url, "", tmp_path), "en")
    graph.add_namesakes(["The Salt Road", "Paper Moons"])
    assert graph.neighbours(graph.described) == {NamedNode(DBR + "Ana_Reyes")}
    assert "'Paper Moons'" in caplog.text


def test_a_title_is_tried_as_a_name_and_with_the_graph_s_own_qualifiers():
    assert "L'Avventura" in names_for("Avventura, L' (1960)")
    assert "The Lord of the Flies" in names_for("LORD OF THE FLIES, THE")
    qualifiers = common_qualifiers(["A (1950 film)", "B (1961 film)", "C (Roman)", "D (Roman)", "E (Maler)", "F"])
    assert qualified_names_for("Hamlet (1996)", qualifiers) == {"Hamlet (1996 film)", "Hamlet (Roman)"}


@pytest.mark.parametrize("cell", ["978 0 19 853453 2", "'9780198534532", '="9780198534532"', "9780198534532.0"])
def test_an_isbn_is_tried_with_its_hyphens_however_it_was_saved(cell):
    assert {"9780198534532", "978-0-19-853453-2", "0-19-853453-1"} <= identifier_spellings(cell)


class TestAnUnreliableEndpoint:
    QUERY = f"SELECT ?entity ?name WHERE {{ VALUES ?entity {{ $values }} ?entity <{LABEL}> ?name }}"
    NAMES = ("Ana Reyes", "Beekeeping", "Porto", "Tom Oduya", "Unsold")

    @pytest.fixture
    def names(self, server, tmp_path):
        def fetched(padding=0):
            values = [f"<{DBR}{name.replace(' ', '_')}>" for name in [*self.NAMES, *map(str, range(padding))]]
            rows = Endpoint(server.url, "", tmp_path / "replies").select(self.QUERY, values, 100, "Names")
            return tuple(sorted(row["name"].value for row in rows))

        return fetched

    @staticmethod
    def first_row(reply):
        content = json.loads(reply.body)
        del content["results"]["bindings"][1:]
        return json.dumps(content).encode()

    @pytest.mark.parametrize(
        "fault", ["error", "gateway", "stack trace", "dropped", "row limit", "anytime", "partial content", "timeout"]
    )
    def test_a_batch_that_is_too_much_is_halved_and_loses_nothing(self, server, names, monkeypatch, fault):
        answered = threading.Event()

        def spoil(query, reply):
            if query.count(DBR) <= 2:
                return reply
            if fault == "timeout":
                answered.wait()
            return {
                "error": Reply(b"TimeoutException", 500),
                "gateway": Reply(b"", 504),
                "stack trace": Reply(reply.body[:90] + b"java.util.concurrent.TimeoutException"),
                "dropped": Reply(reply.body[:90], length=len(reply.body)),
                "row limit": Reply(self.first_row(reply), headers=[("X-SPARQL-MaxRows", 1)]),
                "anytime": Reply(self.first_row(reply), headers=[("X-SQL-State", "S1TAT")]),
                "partial content": Reply(self.first_row(reply), 206),
            }.get(fault, reply)

        if fault == "timeout":
            monkeypatch.setattr(endpoint, "TIMEOUT_SECONDS", 0.2)
        server.spoil = spoil
        try:
            assert names() == self.NAMES
        finally:
            answered.set()

    def test_a_full_page_is_not_taken_for_the_whole(self, names, monkeypatch):
        monkeypatch.setattr(endpoint, "MOST_ROWS", 2)
        assert names() == self.NAMES

    @pytest.mark.parametrize(("status", "header", "seconds"), [(429, "5", 6), (503, "date", 300), (429, None, 60)])
    def test_it_waits_as_long_as_it_is_told(self, server, names, pauses, status, header, seconds):
        header = formatdate(time.time() + seconds, usegmt=True) if header == "date" else header
        refusal = Reply(b"", status, [("Retry-After", header)] if header else [])
        server.spoil = lambda query, reply: reply if len(server.queries) > 1 else refusal
        assert names() == self.NAMES
        assert max(pauses) == pytest.approx(seconds, rel=0.1)
        assert server.queries == server.queries[:1] * 2

    def test_one_value_that_always_fails_is_left_out_with_a_warning(self, server, names, caplog):
        server.spoil = lambda query, reply: Reply(b"", 500) if "Porto" in query else reply
        assert set(names(padding=50)) == set(self.NAMES) - {"Porto"}
        assert "Porto" in caplog.text

    @pytest.mark.parametrize(
        ("reply", "message"),
        [
            (Reply(b"", 500), "keeps failing"),
            (Reply(b"", 429), "keeps asking for a pause"),
            (Reply(b"", 429, [("Retry-After", 7200)]), "a pause of 2.0 hours"),
            (Reply(b"", 301, [("Location", "/new")]), "has moved to /new"),
            (Reply(b"<html>", 200, [("Content-Type", "text/html")]), "did not answer with SPARQL results"),
        ],
    )
    def test_it_gives_up_soon_and_stores_no_failure(self, server, names, pauses, reply, message):
        server.spoil = lambda *_: reply
        with pytest.raises(rulerec.InputError, match=message):
            names()
        assert len(server.queries) < 10
        assert sum(pauses) >= 2 * (len(server.queries) - 1)
        server.spoil = lambda query, reply: reply
        assert names() == self.NAMES
