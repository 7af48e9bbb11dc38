"""Single arrays, read without running any code that they hold."""

import math
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy

from densecap.annotations.documents import MAX_BYTES
from densecap.errors import InputError
from densecap.features.tracks import check_array


def read_npy(file: IO[bytes]) -> np.ndarray:
    """Unlike `np.load`, this looks at the type and size before it allocates anything."""
    try:
        first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
        shape, fortran_order, dtype = read_header(file)
    except ValueError, TokenError:
        raise InputError("it is not a .npy file") from None
    check_array(shape, dtype)
    size = math.prod(shape) * dtype.itemsize
    data = file.read(max(size, 0))
    if len(data) != size or min(shape, default=0) < 0:
        raise InputError("the file is cut short")
    return np.frombuffer(data, dtype).reshape(shape, order="F" if fortran_order else "C")


def read_csv(file: IO[bytes]) -> np.ndarray:
    """Rows of numbers with no header, as NumPy or a spreadsheet saves them."""
    data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"it is over the limit of {MAX_BYTES >> 30} GiB: save it as .npy")
    text = data.decode("utf-8-sig", errors="replace")
    # NumPy's comments begin with "# ". Any other "#", as in #N/A, is a missing value.
    lines = [line.rstrip(",;\t ") for line in text.splitlines() if not line.startswith("# ")]
    if not (lines := list(filter(None, lines))):
        return np.empty(0)
    delimiter = next((each for each in ";\t," if each in lines[0]), None)
    if delimiter != "," and "," in text and "." not in text:
        lines = [line.replace(",", ".") for line in lines]
    try:
        values = np.loadtxt(lines, np.float32, None, delimiter, ndmin=2, quotechar='"')
    except ValueError as error:
        cause = str(error).partition("; use `usecols`")[0].rstrip(".")
        raise InputError(f"it must be rows of numbers, with no header ({cause})") from None
    if values.shape[1] > 2 and np.array_equal(values[0], np.arange(values.shape[1])):
        raise InputError("its first row numbers the columns, as pandas does: use header=False")
    return values
