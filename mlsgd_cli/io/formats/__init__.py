"""A file for each input format, under the format's name. `--help` reads this one, so it imports nothing heavy.

Each file has `recognises(head)` and `open_table(source, head, opening)`, which returns a `Table`. `head` is the start
of the text, or the first bytes of a binary file. One whose columns are not declared also has `unite(tables, opening)`.
"""

from typing import NamedTuple


class Format(NamedTuple):
    suffixes: tuple[str, ...] = ()
    is_text: bool = True


FORMATS = {  # In the order in which they are asked whether they recognise a file.
    "parquet": Format((".parquet",), is_text=False),
    "jsonl": Format((".jsonl", ".ndjson")),
    "libsvm": Format((".libsvm", ".svm", ".svmlight")),
    "csv": Format(),
}
