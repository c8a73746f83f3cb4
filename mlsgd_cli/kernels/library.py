"""Loading the compiled library, if the install built one, and calling its functions.

The library is plain C, so building it needs no Python headers, and ctypes releases the GIL around each call.
"""

import ctypes
import os
import zlib
from ctypes import c_char, c_char_p, c_int64, c_void_p
from functools import cache
from pathlib import Path

import numpy as np

_ARGUMENT_TYPES = {  # An array is passed as c_void_p. Every function returns an int64.
    "count_byte": (c_char_p, c_int64, c_char),
    "read_csv": (c_char_p, c_int64, c_char, c_char, c_char_p, c_char_p, c_int64, c_int64, c_void_p, c_void_p),
    "read_libsvm": (c_char_p, c_int64, c_int64, c_void_p, c_void_p, c_void_p, c_void_p),
    "encode_cells": (c_char_p, c_int64, c_void_p, c_int64, c_void_p, c_int64, c_void_p, c_void_p, c_void_p, c_void_p),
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
    for name, argument_types in _ARGUMENT_TYPES.items():
        function = getattr(library, name)
        function.argtypes = argument_types
        function.restype = c_int64
    return library


def is_available() -> bool:
    return os.environ.get("MLSGD_READER") != "arrow" and load() is not None


def call(name: str, *args: np.ndarray | bytes | int) -> int:
    return int(getattr(load(), name)(*(arg.ctypes.data if isinstance(arg, np.ndarray) else arg for arg in args)))
