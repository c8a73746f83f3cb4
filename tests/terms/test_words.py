"""What `text` takes for a word."""

import unicodedata

import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from support import EXACT, editing_metadata, predictions, train, write

from mlsgd_cli.columns.words import words_of

FLAGS = *EXACT, "--term", "text(note)"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ŻÓŁW-ran, 東京 ＡＢ", "żółw ran 東 京 ab"),  # noqa: RUF001
        (unicodedata.normalize("NFD", "Réglé 한국어"), "réglé 한국어"),
        ("late😡😡again", "late 😡 😡 again"),
        ("\u2764\ufe0f \u2764 👍🏽 👍", "\u2764 \u2764 👍 👍"),
        ("🇫🇷🇩🇪 👩\u200d💻 1\ufe0f\u20e3", "🇫🇷 🇩🇪 👩 💻 1"),
        ("play▶\ufe0fnow↗\ufe0f", "play ▶ now ↗"),
        ("5 € → «so»", "5 so"),
    ],
)
def test_words_of_any_script_and_emoji(text, words):
    found = words_of(pa.array([text]), False)
    assert found.spellings.take(found.codes).to_pylist() == words.split()


def test_emoji_alone_can_tell_rows_apart():
    train(write("data.csv", "note,label\n" + "it came 😀,1\nit came 😡,0\n" * 9), *FLAGS)
    assert_allclose(predictions("data.csv").prediction[:2], [1, 0], atol=1e-5)


def test_a_model_that_learned_decomposed_words_keeps_finding_them():
    """Format version 2 saved them so under pyarrow 25 and earlier."""
    train(write("data.csv", "note,label\n" + "réglé,1\n한국어,2\nlate,4\n" * 9), *FLAGS)
    with editing_metadata() as metadata:
        (term,) = metadata["mlsgd"]["terms"]
        term["words"] = [unicodedata.normalize("NFD", word) for word in term["words"]]
        del term["emoji"], term["composed"]
        metadata["mlsgd"]["formatVersion"] = 2
    assert_allclose(predictions("data.csv").prediction[:3], [1, 2, 4], atol=1e-5)
