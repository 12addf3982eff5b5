"""Asks a SPARQL endpoint about many values, within the rules that Wikidata and DBpedia publish for clients."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from time import sleep
from typing import Any
from urllib.parse import urlsplit

import requests
from pyoxigraph import Literal, NamedNode
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from rulerec.support.errors import InputError
from rulerec.support.files import write_text
from rulerec.support.progress import log, track

PUBLIC = {"wikidata": "https://query.wikidata.org/sparql", "dbpedia": "https://dbpedia.org/sparql"}
MOST_ROWS = 10_000
"""DBpedia returns no more. A reply of this length is taken to be cut short."""
TIMEOUT_SECONDS = 130.0
"""Wikidata gives up on a query after 60 seconds, and DBpedia after 120."""
SECONDS_BETWEEN_QUERIES = 0.02
"""DBpedia allows 100 a second. Wikidata's 60 seconds of work a minute are kept by sending one query at a time."""
SECONDS_AFTER_FAILURE = 2.0
"""Wikidata allows 30 failed queries a minute."""
USUAL_WAIT_SECONDS = 60.0
"""After a refusal that does not say how long to wait."""
LONGEST_WAIT_SECONDS = 3600.0
TRIES = 5
VALUES_PER_FAILURE = 50
"""One value in this many may keep failing and be left out. More failures mean that the endpoint is at fault."""

RdfTerm = NamedNode | Literal
Bindings = list[dict[str, dict[str, str]]]
"""Rows in SPARQL's JSON form."""


class _Failed(Exception):
    """The query timed out, or its reply broke off. One with fewer values may succeed."""


class _TooManyRows(Exception):
    """The reply stops at a limit on its rows."""


class Endpoint:
    def __init__(self, name_or_url: str, contact: str, replies: Path) -> None:
        """`contact` tells the endpoint's operators whom to write to. Replies are kept in `replies`, to resume from."""
        self.url = PUBLIC.get(name_or_url.lower(), name_or_url)
        self.replies = replies
        address = urlsplit(self.url)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise InputError(f"--endpoint is {name_or_url!r}. Give wikidata, dbpedia or an address that starts http.")
        self.host = address.hostname
        if self.host == urlsplit(PUBLIC["wikidata"]).hostname and not contact:
            raise InputError("Wikidata asks every program for a way to reach its user. Add --contact EMAIL_OR_URL.")
        if not (contact.isascii() and contact.isprintable()):
            raise InputError("--contact goes into an HTTP header, so it must be one line of ASCII text.")
        self.session = requests.Session()
        self.session.headers.update({"User-Agent": _user_agent(contact), "Accept": "application/sparql-results+json"})

    def select(self, query: str, values: Iterable[str], per_batch: int, purpose: str) -> Iterator[dict[str, RdfTerm]]:
        """The rows of `query` for all `values`: terms in N-Triples syntax, which replace `$values` in batches.

        Rows with a blank node or an invalid IRI are left out, since no later query could name those.
        """
        written = sorted(set(values))  # sorted, so that a second run asks for the same batches
        batches = [written[start : start + per_batch] for start in range(0, len(written), per_batch)]
        for batch in track(batches, purpose):
            for row in self._stored_or_asked(query, batch):
                with suppress(ValueError):
                    yield {name: _term(cell) for name, cell in row.items()}

    def _stored_or_asked(self, query: str, batch: list[str]) -> Bindings:
        path = self.replies / hashlib.sha256(json.dumps([self.url, query, batch]).encode()).hexdigest()
        if not path.exists():
            write_text(path, json.dumps(self._whole_batch(query, batch)))
        return json.loads(path.read_bytes())

    def _whole_batch(self, query: str, batch: list[str]) -> Bindings:
        """Page by halving the values. Unlike OFFSET, that needs no sort, and makes a query that timed out cheaper."""
        rows: Bindings = []
        waiting = [(batch, 1)]
        may_fail = len(batch) // VALUES_PER_FAILURE
        while waiting:
            values, attempt = waiting.pop()
            try:
                rows += self._rows(query.replace("$values", " ".join(values)) + f" LIMIT {MOST_ROWS}")
            except (_Failed, _TooManyRows) as problem:
                if isinstance(problem, _Failed):
                    sleep(SECONDS_AFTER_FAILURE * attempt)
                if half := len(values) // 2:
                    waiting += [(values[half:], 1), (values[:half], 1)]
                elif isinstance(problem, _TooManyRows):
                    log.warning("Left out %s, a hub with more statements than one reply holds.", values[0])
                elif attempt < TRIES:
                    waiting.append((values, attempt + 1))
                elif may_fail:
                    may_fail -= 1
                    log.warning("Left out %s, since %s.", values[0], problem)
                else:
                    raise self._stopped(f"keeps failing: {problem}") from problem
        return rows

    def _rows(self, query: str) -> Bindings:
        reply = self._reply(query)
        if reply.status_code >= 500 or reply.status_code in (408, 413):
            raise _Failed(f"it answered {reply.status_code} {reply.reason}")
        if reply.is_redirect:
            raise self._stopped(f"has moved to {reply.headers['Location']}. Give that as --endpoint")
        if not reply.ok:
            raise self._stopped(f"answered {reply.status_code} {reply.reason}: {reply.text[:200].strip()}")
        if "json" not in reply.headers.get("Content-Type", ""):
            raise self._stopped("did not answer with SPARQL results. Check that the address is that of the endpoint")
        # DBpedia's server, Virtuoso, sends a partial result as a success, and says so only in these headers.
        if reply.status_code == 206 or reply.headers.get("X-SQL-State") == "S1TAT":
            raise _Failed("it ran out of time")
        try:
            rows = json.loads(reply.content)["results"]["bindings"]
        except (ValueError, KeyError, TypeError) as error:  # Wikidata breaks off a reply when its time is up
            raise _Failed("its reply broke off") from error
        if len(rows) >= MOST_ROWS or "X-SPARQL-MaxRows" in reply.headers:
            raise _TooManyRows
        return rows

    def _reply(self, query: str) -> requests.Response:
        """The first reply that does not ask for a pause."""
        for _ in range(TRIES):
            sleep(SECONDS_BETWEEN_QUERIES)
            try:
                reply = self.session.post(self.url, {"query": query}, timeout=TIMEOUT_SECONDS, allow_redirects=False)
            except requests.RequestException as error:
                raise _Failed(f"no whole reply came ({type(error).__name__})") from error
            if reply.status_code not in (429, 503):
                return reply
            seconds = _seconds_to_wait(reply)
            if seconds > LONGEST_WAIT_SECONDS:
                raise self._stopped(f"asks for a pause of {seconds / 3600:.1f} hours")
            log.info("%s asks for a pause. Waiting %.0f seconds.", self.host, seconds)
            sleep(seconds)
        raise self._stopped("keeps asking for a pause")

    def _stopped(self, what_happened: str) -> InputError:
        kept = " What was fetched is kept: run the same command again to go on." if self.replies.exists() else ""
        return InputError(f"The endpoint at {self.host} {what_happened}.{kept}")


def _user_agent(contact: str) -> str:
    """In the form of Wikimedia's policy: the program and "bot", whom to contact, then the library."""
    program = "rulerec-bot"
    with suppress(PackageNotFoundError):  # run from a checkout
        program += f"/{version('rulerec')}"
    return " ".join(filter(None, [program, contact and f"({contact})", requests.utils.default_user_agent()]))


def _seconds_to_wait(reply: requests.Response) -> float:
    try:
        return Retry().parse_retry_after(reply.headers["Retry-After"]) + 1  # Wikidata rounds it down
    except (KeyError, InvalidHeader):
        return USUAL_WAIT_SECONDS


def _term(cell: dict[str, Any]) -> RdfTerm:
    if cell["type"] == "uri":
        return NamedNode(cell["value"])
    if cell["type"] == "bnode":
        raise ValueError("a blank node")
    if cell.get("xml:lang"):
        return Literal(cell["value"], language=cell["xml:lang"])
    return Literal(cell["value"], datatype=NamedNode(cell["datatype"]) if "datatype" in cell else None)
