"""Loading the compiled library, if the install built one, and calling its functions.

The library is plain C, so building it needs no Python headers, and ctypes releases the GIL around each call.
"""

import ctypes
import os
import zlib
from ctypes import c_char, c_char_p, c_int64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

_CELLS = c_void_p, c_int64, c_void_p, c_int64  # A text and its size; spans of it and their number.
_PRODUCT = None, c_void_p, c_void_p, c_int64, c_void_p
_PAIRS = None, c_void_p, c_void_p, c_void_p, c_int64, c_void_p
_SIGNATURES = {  # The result, and then the arguments. An array or a struct is passed as c_void_p.
    "count_byte": (c_int64, c_char_p, c_int64, c_char),
    "read_csv": (c_int64, c_char_p, c_int64, c_char, c_char, c_char_p, c_char_p, c_int64, c_int64, c_void_p, c_void_p),
    "read_libsvm": (c_int64, c_char_p, c_int64, c_int64, c_void_p, c_void_p, c_void_p, c_void_p),
    "encode_cells": (c_int64, *_CELLS, c_void_p, c_void_p),
    "find_cells": (None, *_CELLS, c_void_p, c_void_p),
    "hash_cells": (None, *_CELLS, c_int64, c_void_p),
    "gather_columns": _PRODUCT,
    "scatter_columns": _PRODUCT,
    "gather_rows": _PRODUCT,
    "scatter_rows": _PRODUCT,
    "gather_grid": _PRODUCT,
    "scatter_grid": _PRODUCT,
    "scatter_grid_squares": (None, c_void_p, c_void_p, c_void_p),
    "scatter_column_pairs": _PAIRS,
    "scatter_row_pairs": _PAIRS,
}


@cache
def load() -> ctypes.CDLL | None:
    """Open the library. Its name holds a checksum of its source, so one left from an older checkout is not used."""
    folder = Path(__file__).parent
    source = b"".join(path.read_bytes() for path in sorted(folder.glob("*.[ch]")))
    try:
        library = ctypes.CDLL(str(folder / f"kernels-{zlib.crc32(source):08x}.so"))
    except OSError:
        return None
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def is_available() -> bool:
    return os.environ.get("MLSGD_READER") != "arrow" and load() is not None


def call(name: str, *args: np.ndarray | bytes | int) -> Any:
    return getattr(load(), name)(*(arg.ctypes.data if isinstance(arg, np.ndarray) else arg for arg in args))


def struct(*fields: np.ndarray | int | None) -> np.ndarray:
    """Lay out a struct whose fields are pointers and int64s. The arrays must outlive it."""
    return np.array([field.ctypes.data if isinstance(field, np.ndarray) else field or 0 for field in fields], np.uint64)
