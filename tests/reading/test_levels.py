"""The short cuts that text columns take give what the long way gives."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from hypothesis import given, settings
from hypothesis import strategies as st
from support import fit, predictions

from mlsgd_cli.columns.numerals import GAP_SPELLINGS, NOT_SURELY_A_WORD, as_digits, read_numbers
from mlsgd_cli.data.batch import NumberStyle
from mlsgd_cli.kernels.string_index import StringIndex

PIECES = [*"0159.,-+()%$€eE x", "−", "USD", "Rs.", "kr", "inf", "inity", "NaN", "TRUE", *GAP_SPELLINGS]


@settings(max_examples=200)
@given(pieces=st.lists(st.sampled_from(PIECES), max_size=4), decimal=st.sampled_from([None, ".", ","]))
def test_what_is_surely_a_word_is_read_as_one(pieces, decimal):
    text = pa.array(["".join(pieces).strip()])
    if not pc.match_substring_regex(text, NOT_SURELY_A_WORD)[0].as_py():
        assert read_numbers(as_digits(text), NumberStyle(decimal)).is_word[0]


@settings(max_examples=6)
@given(seed=st.integers(0, 2**32), prefix=st.sampled_from(["", "é" * 9, "x" * 1030]))
def test_a_large_index_finds_what_a_dict_finds(seed, prefix):
    rng = np.random.default_rng(seed)
    keys = [None, "", None, *(f"{prefix}{number}" for number in rng.permutation(12_000)[:9000])]
    texts = [None, "", *(f"{prefix}{number}" for number in rng.integers(0, 12_000, 2000))]
    places = {key: place for place, key in enumerate(keys) if key is not None}
    found = StringIndex(pa.array(keys)).places(pa.array(texts))
    assert found.tolist() == [places.get(text, len(keys)) for text in texts]


def test_parquet_dictionaries_give_the_model_of_plain_strings():
    rng = np.random.default_rng(0)
    towns = np.array([None, "", " a", "a", "b", "NA", "7"], object)[rng.integers(0, 7, 3000)]
    table = pa.table({"town": towns, "flag": rng.choice(["true", "false"], 3000), "label": rng.integers(0, 2, 3000)})
    pq.write_table(table, "plain.parquet", use_dictionary=False)
    pq.write_table(table, "coded.parquet")
    unused = pa.DictionaryArray.from_arrays(np.ones(3000, np.int8), ["never", "always"])
    pq.write_table(table.set_column(0, "town", unused), "unused.parquet")
    assert (fit("plain.parquet") == fit("coded.parquet")).all()
    assert predictions("plain.parquet").equals(predictions("coded.parquet"))
    assert fit("unused.parquet").shape == (1, 3)
