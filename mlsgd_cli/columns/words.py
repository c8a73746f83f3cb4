"""The words of free text, their neighbouring pairs, and their fragments."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.data import Ints, to_bools

_RUN_BYTES = 1 << 20
_FRAGMENT_SIZES = 3, 4, 5
_LONGEST_WORD = 40  # Characters. A word's others make no fragments.
# By their blocks, so that the words do not change with the version of Unicode that a library knows.
_EMOJI = (
    r"\x{231A}-\x{23FF}\x{2600}-\x{27BF}\x{2B00}-\x{2BFF}\x{1F000}-\x{1FAFF}"
    "©®↔-↙↩↪▪▫▶◀◻-◾⤴⤵〰〽"  # These lie in blocks of other symbols.
)
_ONE_EMOJI = rf"([\x{{1F1E6}}-\x{{1F1FF}}]{{2}}|[{_EMOJI}])"  # A country's flag is two letters.
_EMOJI_STYLE = r"[\x{FE0E}\x{FE0F}\x{20E3}\x{1F3FB}-\x{1F3FF}]"  # Colour or not, a key's cap, and tones of skin.
_OF_A_WORD = r"\p{L}\p{N}\p{M}\x00-\x7f"
_UNSPACED = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]\p{M}*)"
# A table does in one step what a regular expression would do match by match. Bytes past ASCII were seen to before.
_LOWERED = bytes(byte if byte > 127 else ord(chr(byte).lower() if chr(byte).isalnum() else " ") for byte in range(256))


class WordRules(NamedTuple):
    """How text is cut into words. Models of format version 2 keep the rules that gave them theirs."""

    has_emoji: bool = True
    is_composed: bool = True


CURRENT_RULES = WordRules()


class Words(NamedTuple):
    """The words in some texts. Occurrence i is of `spellings[codes[i]]`, in text `texts[i]`."""

    spellings: pa.Array
    codes: Ints
    texts: Ints


def words_by_runs(texts: pa.Array, with_pairs: bool, rules: WordRules) -> Iterator[tuple[int, Words]]:
    """Yield the words of a run of texts at a time, with its first text's place. Words take twenty times the room."""
    return ((start, words_of(run, with_pairs, rules)) for start, run in _runs(texts, _RUN_BYTES))


def fragments_by_runs(texts: pa.Array) -> Iterator[tuple[int, Words]]:
    """Yield the fragments of words as `words_by_runs` does words. An underscore marks each end of a word."""
    for start, run in _runs(texts, _RUN_BYTES // 8):
        words = words_of(run, with_pairs=False)
        fragments = _fragments_of(words.spellings)
        counts = np.bincount(fragments.texts, minlength=len(words.spellings))
        repeats = counts[words.codes]
        taken = np.repeat(counts.cumsum()[words.codes] - repeats.cumsum(), repeats) + np.arange(repeats.sum())
        yield start, Words(fragments.spellings, fragments.codes[taken], np.repeat(words.texts, repeats))


def _fragments_of(words: pa.Array) -> Words:
    """Cut words into fragments, which are listed word by word."""
    marked = pc.binary_join_element_wise("_", pc.utf8_slice_codeunits(words, 0, _LONGEST_WORD), "_", "")
    lengths = pc.utf8_length(marked).to_numpy()
    pieces, owners = [words[:0]], [np.arange(0)]
    for size in _FRAGMENT_SIZES:
        for end in range(size, lengths.max(initial=0) + 1):
            owners.append(np.flatnonzero(lengths >= end))
            pieces.append(pc.utf8_slice_codeunits(marked.take(owners[-1]), end - size, end))
    encoded, texts = pa.concat_arrays(pieces).dictionary_encode(), np.concatenate(owners)
    order = texts.argsort(kind="stable")
    return Words(encoded.dictionary, encoded.indices.to_numpy()[order], texts[order])


def _runs(texts: pa.Array, size: int) -> Iterator[tuple[int, pa.Array]]:
    step = max(len(texts) * size // max(texts.nbytes, 1), 1)
    for start in range(0, max(len(texts), 1), step):
        yield start, pa.concat_arrays([texts[start : start + step]])


def words_of(texts: pa.Array, with_pairs: bool, rules: WordRules = CURRENT_RULES) -> Words:
    """Cut non-null texts into words. A pair is spelled with a space between its words."""
    lists = pc.ascii_split_whitespace(_spaced(texts, rules))
    tokens, owners = lists.flatten(), pc.list_parent_indices(lists).to_numpy()
    is_word = pc.not_equal(tokens, "")
    encoded, owners = tokens.filter(is_word).dictionary_encode(), owners[to_bools(is_word)]
    spellings, codes = encoded.dictionary, encoded.indices.to_numpy()
    if not with_pairs or not len(codes):
        return Words(spellings, codes, owners)
    firsts = np.flatnonzero(owners[1:] == owners[:-1])
    pairs = pa.array(codes[firsts].astype(np.int64) * len(spellings) + codes[firsts + 1]).dictionary_encode()
    left, right = np.divmod(pairs.dictionary.to_numpy(), len(spellings))
    return Words(
        pa.concat_arrays([spellings, pc.binary_join_element_wise(spellings.take(left), spellings.take(right), " ")]),
        np.append(codes, pairs.indices.to_numpy() + len(spellings)),
        np.append(owners, owners[firsts]),
    )


def _spaced(texts: pa.Array, rules: WordRules) -> pa.Array:
    """Put texts in lower case, with spaces between the words and nothing else."""
    if (is_foreign := pc.invert(pc.string_is_ascii(texts))).true_count:
        foreign = pc.utf8_lower(pc.utf8_normalize(texts.filter(is_foreign), "NFKC" if rules.is_composed else "NFKD"))
        if rules.has_emoji:
            foreign = pc.replace_substring_regex(foreign, _EMOJI_STYLE, "")
            foreign = pc.replace_substring_regex(foreign, _ONE_EMOJI, r" \1 ")
        foreign = pc.replace_substring_regex(foreign, f"[^{_OF_A_WORD}{_EMOJI if rules.has_emoji else ''}]+", " ")
        texts = pc.replace_with_mask(texts, is_foreign, pc.replace_substring_regex(foreign, _UNSPACED, r" \1 "))
    _, offsets, data = texts.buffers()
    lowered = pa.py_buffer(bytes(data or b"").translate(_LOWERED))
    return pa.Array.from_buffers(pa.string(), len(texts), [None, offsets, lowered], offset=texts.offset)
