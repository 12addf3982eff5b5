import gzip
from random import Random

import pytest
import rdflib
from hypothesis import given, settings
from hypothesis import strategies as st

from rulerec.ingest.readers.rdf import dumps, read_rdf
from rulerec.support.errors import InputError

GOOD = "<a> <http://example.org/maker> <b> .\n"
LAST = "<y> <http://example.org/maker> <z> .\n"
BOTH = {("a", "maker", "b"), ("y", "maker", "z")}


def chain(length):
    return [f"<e{n}> <next> <e{n + 1}> .\n" for n in range(length)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("kg.nt.gz", GOOD + LAST),
        ("KG.NT.bz2", GOOD + LAST),
        ("kg.nt", "\ufeff" + (GOOD + LAST).replace("\n", "\r\n")),
        ("kg.nt", "# made today\n\n  " + GOOD.replace(" ", " \t ") + LAST.replace(" .\n", ". # the end")),
    ],
)
def test_a_dump_reads_the_same_however_it_was_saved(read, name, content):
    result = read(content, name)
    assert (result.triples, result.notes) == (BOTH, "")


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.text(st.sampled_from("a \"\\\t\n'<>@^.u é😀"), max_size=12), min_size=1),
    st.sampled_from(["", "@en", "@EN-gb", "^^<http://example.org/type>"]),
    st.booleans(),
)
def test_literals_come_back_as_they_were_written(texts, suffix, ascii_only):
    def escaped(character):
        if character in '"\\\n\r':
            return "\\" + {"\n": "n", "\r": "r"}.get(character, character)
        if ascii_only and not character.isalnum():
            return f"\\u{ord(character):04X}" if ord(character) < 0x10000 else f"\\U{ord(character):08X}"
        return character

    lines = [f'<a:{n}> <a:value> "{"".join(map(escaped, text))}"{suffix} .' for n, text in enumerate(texts)]
    statements, *_ = dumps.parse_block("en", "\n".join(lines).encode())
    rows = {row["subject"]: row["object"] for row in statements.to_pylist()}
    assert rows == {f"a:{n}": text for n, text in enumerate(texts)}


def test_a_bare_number_and_a_space_in_an_iri_are_read(read):
    result = read("<a> <score> 4.5 .\n<http://example.org/The Thing> <score> 007 .\n")
    assert (result.triples, result.notes) == (
        {("a", "score", "4.5"), ("http://example.org/The Thing", "score", "007")},
        "",
    )


@pytest.mark.parametrize(
    "bad", [b'<a> <p> "open .', b'<a <p> "x" .', b"<a> <p> <b>", b'<a> <p> "\xe9" .', b'<a> <p> "\\ud83d" .', b"junk"]
)
def test_a_bad_line_costs_only_itself(read, bad):
    result = read(GOOD.encode() + b"\n" + bad + b"\n" + LAST.encode())
    assert (result.triples, result.notes) == (BOTH, "kg.nt: skipped 1 unreadable line (first at line 3).")


def test_lines_are_whole_and_numbered_across_blocks(read, monkeypatch):
    monkeypatch.setattr("rulerec.ingest.readers.tables.streams.BLOCK_BYTES", 97)
    monkeypatch.setattr(dumps, "BLOCK_BYTES", 500)
    lines = chain(100)
    lines[70] = "junk\n"
    result = read("".join(lines))
    assert result.triples == {(f"e{n}", "next", f"e{n + 1}") for n in range(100) if n != 70}
    assert "line 71)" in result.notes


def test_many_bad_lines_are_an_error(read):
    with pytest.raises(InputError, match=r"kg\.nt: 20 of the first 120 lines .*line 101, 102"):
        read("".join(chain(100)) + "a,maker,b\n" * 20)


@pytest.mark.parametrize("name", ["kg.nt", "kg.nt.gz", "kg.ttl"])
@pytest.mark.parametrize("content", ["", "# nothing yet\n"])
def test_an_empty_file_is_named(read, name, content):
    with pytest.raises(InputError, match=f"{name} (is empty|holds no)"):
        read(content, name)


def test_a_truncated_archive_is_named(tmp_path):
    (path := tmp_path / "kg.nt.gz").write_bytes(gzip.compress("".join(chain(500)).encode())[:-200])
    with pytest.raises(InputError, match=r"kg\.nt\.gz is cut off"):
        read_rdf([path], language="en", linked=set(), texts=[])


def test_a_line_past_the_limit_is_refused(read):
    with pytest.raises(InputError, match="line 2: longer than"):
        read(GOOD + '<a> <p> "' + "x" * 18 * 2**20)


def test_an_archive_that_grows_past_the_limit_is_refused(read):
    with pytest.raises(InputError, match="times its size"):
        read(("#" * 9999 + "\n") * 4000, "kg.nt.gz")


def test_dbpedias_ttl_files_are_streamed_and_real_turtle_is_not(read):
    assert "skipped 1" in read("".join(chain(40)) + "junk\n", "kg.ttl.bz2").notes
    assert ("a", "next", "c") in read("".join(chain(90)) + "<a> <next> <b> ,\n <c> .\n", "kg.ttl").triples


def test_line_order_and_blank_node_labels_change_nothing(tmp_path, nt):
    lines = nt("""
        :a :maker _:x
        _:x rdfs:label "Acme"
        _:x rdfs:label "ACME"
        :b :maker _:y
        _:y rdfs:label "Zenith"
        :a :offer _:z
        _:z :seller _:y
    """).splitlines(keepends=True)
    (first := tmp_path / "kg.nt").write_text("".join(lines))
    Random(0).shuffle(lines)
    (second := tmp_path / "other.nt").write_text("".join(lines).replace("_:x", "_:zz"))
    rdflib.Graph().parse(data="".join(lines), format="turtle", publicID=dumps.BASE).serialize(tmp_path / "kg.ttl")
    results = [read_rdf([p], language="en", linked=set(), texts=[]) for p in (first, second, tmp_path / "kg.ttl")]
    assert (len(results[0].triples), results[0].triples["tail"].nunique()) == (3, 2)
    assert all(r.triples.equals(results[0].triples) and r.names.equals(results[0].names) for r in results)


def test_files_are_one_graph_but_keep_their_blank_nodes_apart(tmp_path, nt):
    (tmp_path / "1.nt").write_text(nt(":a :offer _:x\n_:x :seller :s"))
    (tmp_path / "2.nt").write_text(nt(":b :offer _:x\n_:x :seller :t"))
    knowledge = read_rdf(tmp_path.iterdir(), language="en", linked=set(), texts=[])
    assert knowledge.triples.to_numpy().tolist() == [["a", "offer_seller", "s"], ["b", "offer_seller", "t"]]
