import pytest

from rulerec.explain.names import relation_name
from rulerec.support.words import words_of


@pytest.mark.parametrize(
    ("column", "noun"),
    [
        ("boxes", "box"),
        ("finishes", "finish"),
        ("cookies", "cookie"),
        ("categories", "category"),
        ("giftBoxes", "gift box"),
        ("series", "series"),
        ("status", "status"),
        ("lens", "lens"),
        ("class", "class"),
    ],
)
def test_a_column_is_named_in_the_singular(column, noun):
    assert relation_name(column, [column]).noun == noun


def test_spellings_of_a_word_compare_equal():
    assert words_of("Don’t CAFÉ Smørrebrød_1,000") == words_of("don't cafe smorrebrod 1000")
    assert words_of("Don’t CAFÉ") == ["dont", "cafe"]
