"""An NPY file, with its header checked against its size before any memory is taken."""

import io
import math
import tokenize
import warnings
from typing import Any

import numpy as np

from equipoint.common.arrays import Array, Mask
from equipoint.errors import InvalidInput
from equipoint.io.tables.table import POINTS, SizeLimit, check_size

MAGIC = np.lib.format.MAGIC_PREFIX
# NPY has no empty cell, so a pending result is a NaN with its own payload. Copies and casts to float32 keep it.
PENDING_BITS = 0x7FFC_0000_0000_0000
PENDING = np.uint64(PENDING_BITS).view(np.float64)


def is_pending(values: Array) -> Mask:
    return values.view(np.uint64) == PENDING_BITS


def encode_if_pending(given: Any) -> Any:
    """Return an array that holds `PENDING` as an NPY file, since JSON would drop the payload. Pass on anything else."""
    if type(given) is not np.ndarray or given.dtype.kind != "f" or not is_pending(given.astype(float)).any():
        return given
    np.save(file := io.BytesIO(), given)
    return file.getvalue()


def read_npy(body: bytes, field: str, limit: SizeLimit = POINTS) -> Array:
    file = io.BytesIO(body)
    try:
        with warnings.catch_warnings(action="ignore"):  # NumPy warns of old headers, and reads them
            old = np.lib.format.read_magic(file) == (1, 0)
            read_header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
            shape, fortran, dtype = read_header(file)
    except (ValueError, SyntaxError, TypeError, IndexError, RecursionError, MemoryError, tokenize.TokenError):
        raise InvalidInput("this is not an NPY file; write one array with `numpy.save`", field) from None
    if dtype.kind not in "fiub":
        kind = "pickled objects" if dtype.hasobject else f"values of type {dtype}"
        raise InvalidInput(f"the NPY file holds {kind}; save a plain array of floats", field)
    if len(shape) not in (1, 2) or min(shape) < 1:
        raise InvalidInput(f"the array has shape {shape}; it must have one row for each point", field)
    promised, held = math.prod(shape) * dtype.itemsize, len(body) - file.tell()
    if promised != held:
        cause = f"the NPY header promises shape {shape}, but the file holds {held:,} bytes of data"
        raise InvalidInput(f"{cause}; save it again, and send it with curl's --data-binary", field)
    check_size(shape[0], math.prod(shape[1:]), field, limit)
    values = np.frombuffer(body, dtype, offset=file.tell()).reshape(shape, order="F" if fortran else "C")
    with np.errstate(all="ignore"):
        return values.astype(float, copy=False)
