import gzip
import logging
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from kg_data import amazon, locate
from rulerec.support.errors import InputError

REVIEWS, META = "reviews_Toys_and_Games_5.json.gz", "meta_Toys_and_Games.json.gz"
FILES = {
    REVIEWS: gzip.compress(b'{"reviewerID": "A1", "asin": "01", "overall": 5.0, "unixReviewTime": 1}\n' * 50),
    META: gzip.compress(b"{'asin': '01', 'title': 'Kite'}\n" * 50),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.lstrip("/")
        self.server.asked.append(name)
        if name not in FILES:
            return self.send_error(404)
        body, length = self.server.faults.get(name, (FILES[name], len(FILES[name])))
        self.send_response(200)
        if length is not None:
            self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.faults = [], {}
        monkeypatch.setattr(amazon, "SOURCE", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("RULEREC_CACHE", str(tmp_path))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_category_is_downloaded_once(server, caplog):
    with caplog.at_level(logging.INFO, "rulerec"):
        folder = locate("amazon:Toys_and_Games")
    assert contents(folder) == FILES
    assert locate("amazon:Toys & Games") == folder
    assert server.asked == [REVIEWS, META]
    assert f"Downloading {amazon.SOURCE}{META}" in caplog.text


@pytest.mark.parametrize(
    "fault",
    [(FILES[META][:30], len(FILES[META])), (FILES[META][:30], None), (b"<html>Sign in</html>", 20), (b"", None)],
    ids=["cut off", "cut off with no stated length", "a web page", "nothing"],
)
def test_a_bad_transfer_is_not_cached_and_only_it_is_repeated(server, tmp_path, fault):
    server.faults[META] = fault
    with pytest.raises(InputError, match=f"{META} failed.*Try again"):
        locate("amazon:Toys_and_Games")
    assert contents(tmp_path) == {REVIEWS: FILES[REVIEWS]}
    server.faults.clear()
    assert contents(locate("amazon:Toys_and_Games")) == FILES
    assert server.asked == [REVIEWS, META, META]


def test_an_unknown_category_is_named():
    with pytest.raises(InputError, match=r"reviews_Toyz_5.*spelling"):
        locate("amazon:Toyz")


@pytest.mark.parametrize("category", ["", "../Toys", "Toys?x"])
def test_a_category_is_one_plain_word(server, category):
    with pytest.raises(InputError, match="no Amazon category"):
        locate(f"amazon:{category}")
    assert server.asked == []
