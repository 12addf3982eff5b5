"""Each published format, on a few made-up rows in the layout that its authors describe."""

import io
import json
import zipfile

import pytest

from rulerec.ingest.readers.reading import read_dataset


def attributes(dataset, item):
    rows = dataset.item_attributes[dataset.item_attributes["item_id"] == item]
    return rows.groupby("attribute")["value"].agg(list).to_dict()


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_movielens_1m(read):
    dataset = read(
        {
            "ratings.dat": "1::1193::5::978300760\n2::661::3::978302109\n",
            "movies.dat": "1193::Misérables, Les: Part 1 (1995)::Drama|War\n661::Café (1996)::Drama\n".encode(
                "latin-1"
            ),
            "users.dat": "1::F::1::10::48067\n2::M::56::10::48067\n3::M::56::16::02460\n",
        }
    )
    assert dataset.interactions.values.tolist() == [["1", "1193", 978300760, 5], ["2", "661", 978302109, 3]]
    assert dataset.items["title"].tolist() == ["Misérables, Les: Part 1 (1995)", "Café (1996)"]
    assert attributes(dataset, "1193") == {"genres": ["Drama", "War"]}
    assert set(dataset.user_attributes.dropna()["attribute"]) == {"age"}


def test_movielens_100k(read):
    films = (
        f"1|A Film (1995)|01-Jan-1995||http://x/1|0|1{'|0' * 16}|1\n2|Other|01-Jan-1997||http://x/2|0|1{'|0' * 17}\n"
    )
    dataset = read(
        {"u.data": "7\t1\t3\t881250949\n", "u.item": films, "u.user": "7|24|M|writer|85711\n8|30|F|writer|1\n"}
    )
    assert dataset.interactions.values.tolist() == [["7", "1", 881250949, 3]]
    assert attributes(dataset, "1") == {"genres": ["Action", "Western"], "release_year": ["1995"]}
    assert dataset.user_attributes.values.tolist()[0] == ["7", "age", "24", 24]


def test_movielens_csv_editions(read):
    dataset = read(
        {
            "ratings.csv": "userId,movieId,rating,timestamp\n1,1,4.0,964982703\n",
            "movies.csv": 'movieId,title,genres\n1,"Film, The",(no genres listed)\n2,B,War\n3,C,War\n',
            "links.csv": "movieId,imdbId,tmdbId\r\n1,0114709,862\r\n",
        }
    )
    assert dataset.items["title"].tolist() == ["Film, The", "B", "C"]
    assert dataset.links.empty
    assert attributes(dataset, "1") == {}


def test_recbole(read):
    dataset = read(
        {
            "ml.inter": "user_id:token\titem_id:token\trating:float\ttimestamp:float\n1\t2\t5\t978300760\n",
            "ml.item": "item_id:token\tmovie_title:token_seq\tgenre:token_seq\ttags:token_seq\tvector:float_seq\n"
            "2\tToy Tale\tAnimation Children's\t'Toys & Games', 'Puzzles'\t1 2\n3\tOther\tAnimation\t'Puzzles'\t1 2\n",
            "ml.user": "user_id:token\tage:token\n1\t18\n2\t56\n",
            "ml.kg": "head_id:token\trelation_id:token\ttail_id:token\nm.01\tfilm.film.actor\tm.02\n",
            "ml.link": "item_id:token\tentity_id:token\n2\tm.01\n",
        }
    )
    assert dataset.interactions.values.tolist() == [["1", "2", 978300760, 5]]
    assert dataset.items["title"].tolist() == ["Toy Tale", "Other"]
    assert attributes(dataset, "2") == {"genre": ["Animation", "Children's"], "tags": ["Puzzles", "Toys & Games"]}
    assert dataset.triples.values.tolist() == [["m.01", "film.film.actor", "m.02"]]
    assert dataset.links.values.tolist() == [["2", "m.01", "same", ""]]


def test_recbole_with_given_splits(read):
    splits = ["train", "valid", "test"]
    dataset = read({f"ml.{split}.inter": f"user_id:token\titem_id:token\nu\t{n}" for n, split in enumerate(splits)})
    assert dataset.interactions["split"].tolist() == splits


def test_kgat(read):
    dataset = read(
        {
            "train.txt": "0 0 1 \n1 1\n13647 \n",
            "test.txt": "1 0\n",
            "kg_final.txt": "0 0 5\n1 1 5\n5511 7 5511\n",
            "relation_list.txt": "org_id remap_id\nhttp://rdf.freebase.com/ns/book.book.genre 0\n",
        }
    )
    assert dataset.interactions.values.tolist() == [
        ["0", "0", "train"],
        ["0", "1", "train"],
        ["1", "0", "test"],
        ["1", "1", "train"],
    ]
    assert dataset.triples.values.tolist() == [["0", "book.book.genre", "5"], ["1", "1", "5"]]
    assert dataset.links.values.tolist() == [["0", "0", "same", ""], ["1", "1", "same", ""]]
    assert dataset.notes == [
        "train.txt: dropped 1 row with no items.",
        "kg_final.txt: dropped 1 row joining an entity to itself.",
    ]


def test_rated_pairs_are_not_taken_for_kgat_lists(refusal):
    assert "train.txt, line 2" in refusal({"train.txt": "1 10 5\n1 11 3\n"})


def test_ncr_rows_are_in_time_order(read):
    header = "uid\tiid\tlabel\n"
    dataset = read(
        {
            "train.csv": header + "1\t9\t1\n1\t5\t0\n1\t3\t1\n",
            "validation.csv": header + "1\t2\t1\n",
            "test.csv": header + "1\t1\t1\n",
        }
    )
    in_time = dataset.interactions.sort_values("position")
    assert in_time[["item_id", "split"]].values.tolist() == [
        ["9", "train"],
        ["3", "train"],
        ["2", "valid"],
        ["1", "test"],
    ]
    assert dataset.dislikes.values.tolist() == [["1", "5", 1, 0, "train"]]


def test_other_split_files_get_no_order_and_errors_name_their_file(read, refusal):
    files = {"train.csv": "user_id,item_id,rating\nu,a,5\nu,b,3\n", "test.csv": "user_id,item_id,rating\nu,c,2\n"}
    assert list(read(files).interactions) == ["user_id", "item_id", "rating", "split"]
    assert "test.csv, line 3, column rating: 'x'" in refusal(files | {"test.csv": files["test.csv"] + "u,d,x"})


REVIEWS = json_lines(
    *({"reviewerID": "A1", "asin": asin, "overall": 5.0, "unixReviewTime": 1400} for asin in ("01", "02"))
)


def test_amazon_2014(read):
    meta = (
        "{'asin': '01', 'related': {'also_bought': ['02', '09']}, 'price': 3.5, 'categories': [['Phones', 'Cases']]}\n"
        "{'asin': '02', 'title': \"Men's case\", 'categories': [['Phones']]}\n{'asin': '03'}\n"
    )
    files = {"reviews_Phones_5.json.gz": REVIEWS, "meta_Phones.json.gz": meta}
    dataset = read(files)
    assert dataset.interactions.values.tolist() == [["A1", "01", 1400, 5], ["A1", "02", 1400, 5]]
    assert dataset.items.iloc[:, :3].values.tolist() == [["01", "", ""], ["02", "Men's case", ""]]
    assert attributes(dataset, "01") == {"category": ["Cases", "Phones"], "price": ["3.5"]}
    assert dataset.associations.values.tolist() == [["01", "02", "also_bought"], ["01", "09", "also_bought"]]
    assert len(read(files, unreviewed_products=True).items) == 3


def test_amazon_literals_are_never_run(refusal, tmp_path):
    marker = tmp_path / "ran"
    meta = f"{{'asin': '01', 'title': open({str(marker)!r}, 'w')}}"
    assert "meta_X.json, line 1" in refusal({"X_5.json": REVIEWS, "meta_X.json": meta})
    assert not marker.exists()


def test_amazon_2018(read):
    product = {
        "asin": "01",
        "title": " Barnes &amp; Noble&notebook \ud83d",
        "description": ["<div><style>p {}</style>One<br/>two</div>", "3 < 4"],
        "category": ["Gift Cards", "</span></span>", "A selling point"],
        "also_buy": ["02"],
        "price": "$25.00",
    }
    other = {"asin": "02", "category": ["Gift Cards", "Toys", "No expiry and no fees."], "price": ".a-box{color:#fff}"}
    dataset = read({"Gift_Cards_5.json.gz": REVIEWS, "meta_Gift_Cards.json.gz": json_lines(product, other, product)})
    assert dataset.items.iloc[:, :3].values.tolist() == [
        ["01", "Barnes & Noble&notebook ?", "One two 3 < 4"],
        ["02", "", ""],
    ]
    assert attributes(dataset, "01") == {"category": ["Gift Cards"], "price": ["25"]}
    assert attributes(dataset, "02") == {"category": ["Gift Cards", "Toys"]}
    assert dataset.associations.values.tolist() == [["01", "02", "also_buy"]]


def test_amazon_2023(read):
    reviews = [
        {"user_id": "U", "asin": "variant", "parent_asin": p, "rating": 4.0, "timestamp": 1588687728500} for p in "PQR"
    ]
    meta = [
        {"parent_asin": "P", "title": "Soap", "store": "Shop", "details": {"Brand": "Acme"}, "bought_together": None},
        {"parent_asin": "Q", "store": "Acme", "price": None, "categories": []},
        {"parent_asin": "R"},
    ]
    dataset = read({"All_Beauty.jsonl.gz": json_lines(*reviews), "meta_All_Beauty.jsonl.gz": json_lines(*meta)})
    assert dataset.interactions.values.tolist()[0] == ["U", "P", 1588687728.5, 4]
    assert dataset.items["title"].tolist() == ["Soap", "", ""]
    assert attributes(dataset, "P") == attributes(dataset, "Q") == {"brand": ["Acme"]}
    assert dataset.associations.empty


RELEASE_RATINGS = {"train.txt": "0 0\n0 1\n1 1\n", "test.txt": "1\t0\n", "item_dic.txt": "{'007': 0, 'B02': 1}"}
RELEASE_GRAPH = {
    "title.txt": '007\t5" case &amp; strap\nB09\tNot in the dictionary\n',
    "also_buy.txt": "007\tB02 B09\nB02\t\n",
    "title_entities.txt": "007\tGalaxy S\t/m/01\n",
    "brand_entities.txt": "B02\tAcme\tm.02\n",
    "rule_score.txt": "{'m.01': {'m.02': {'maker': 1.0, 'line owner': 0.5}}, 'm.02': {}}\n",
}


@pytest.mark.parametrize(("ratings", "graph"), [("", ""), ("RecData/Cellphone/", "KGData/Cellphone/")])
def test_the_rulerec_release(folder_of, ratings, graph):
    files = {ratings + name: text for name, text in RELEASE_RATINGS.items()}
    dataset = read_dataset(folder_of(files | {graph + name: text for name, text in RELEASE_GRAPH.items()}) / ratings)
    assert dataset.interactions.values.tolist() == [
        ["0", "007", "train"],
        ["0", "B02", "train"],
        ["1", "007", "test"],
        ["1", "B02", "train"],
    ]
    assert dataset.items["title"].tolist() == ['5" case & strap', ""]
    assert dataset.associations.values.tolist() == [["007", "B02", "also_buy"], ["007", "B09", "also_buy"]]
    assert dataset.links.values.tolist() == [["007", "m.01", "mentions", "title"], ["B02", "m.02", "mentions", "brand"]]
    assert dataset.names.values.tolist() == [["m.01", "Galaxy S"], ["m.02", "Acme"]]
    assert dataset.triples.values.tolist() == [["m.01", "line owner", "m.02"], ["m.01", "maker", "m.02"]]


def test_a_broken_release_is_named(refusal):
    assert "test.txt, line 1, column item_id: '5'" in refusal(RELEASE_RATINGS | {"test.txt": "1 5"})
    assert "rule_score.txt is cut off" in refusal(RELEASE_RATINGS | {"rule_score.txt": "{'m.01': {'m.02': {'a': 1}"})


def test_published_folders_under_their_real_names(read):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("kg_final.txt", "0 0 5\n1 0 5\n")
    assert len(read({"train.txt": "0 0 1\n", "kg_final.txt.zip": archive.getvalue()}).triples) == 2

    line = "\t".join(f"<http://rdf.freebase.com/ns/{name}>" for name in ("m.01", "film.film.genre", "m.02"))
    dump = read({"ratings.csv": "user_id,item_id\nu,a", "freebase-rdf-latest.gz": f"{line}\t.\n"})
    assert dump.triples.values.tolist() == [["m.01", "genre", "m.02"]]

    splits = {
        f"ml100k01-1-5.{split}.csv": f"uid\tiid\tlabel\n1\t{split}\t1\n" for split in ("train", "validation", "test")
    }
    assert read(splits).interactions.sort_values("position")["split"].tolist() == ["train", "valid", "test"]

    semicolons = {"ratings.csv": "userId;movieId;rating\n1;1;4,5", "links.csv": "movieId;imdbId;tmdbId\n1;0114709;862"}
    assert read(semicolons).interactions.values.tolist() == [["1", "1", 4.5]]


def test_a_recbole_row_with_one_cell_too_many(read):
    dataset = read({"x.inter": "user_id:token\titem_id:token\nu\ta\nu\tb\textra\n"})
    assert dataset.interactions["item_id"].tolist() == ["a", "b"]
    assert "line 3" in dataset.notes[0]


def test_kgcn(read_all):
    dataset = read_all(
        {
            "user_artists.dat": "userID\tartistID\tweight\n2\t61\t30\n3\t62\t9\n",
            "item_index2entity_id.txt": "61\t1\n62\t0\n",
            "kg.txt": "0\tborn_in\t4\n1\tborn_in\t4\n",
        }
    )
    assert dataset.interactions.values.tolist() == [["2", "61"], ["3", "62"]] and len(dataset.triples) == 2
    assert dataset.links.values[:, :2].tolist() == [["61", "1"], ["62", "0"]]
