"""The input formats. `--help` reads this file, so it imports no reader.

Each has a module of its name here, with `recognises(head)` and `open_table(source, head, context)`. `head` is the start
of the text, or the first bytes of a binary file. One whose columns are not declared also has `unite(tables, context)`.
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
