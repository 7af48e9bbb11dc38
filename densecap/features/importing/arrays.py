"""Single arrays and dictionaries of them, read without running any code that they hold."""

import math
import pickle
import warnings
import zipfile
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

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


def load_torch(path: Path) -> Any:
    """A file's tensors, mapped into memory so that they are read only when they are used."""
    import torch

    if mapped := zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            # torch would map the compressed bytes as if they were the values.
            if any(member.compress_type for member in archive.infolist()):
                raise InputError("it was compressed after PyTorch wrote it: save it again")
    numpy_types = [type(np.dtype(kind)) for kind in ("f2", "f4", "f8", "i4", "i8")]
    rebuild_array = np.empty(0).__reduce__()[0]
    allowed: list[Any] = [np.ndarray, np.dtype, *numpy_types, rebuild_array]
    allowed.append((rebuild_array, "numpy.core.multiarray._reconstruct"))  # as NumPy 1 named it
    try:
        with torch.serialization.safe_globals(allowed), warnings.catch_warnings(action="ignore"):
            return torch.load(path, "cpu", weights_only=True, mmap=mapped)
    except pickle.UnpicklingError:
        raise InputError(
            "it holds something other than tensors, or is damaged; it was not loaded, because a "
            "pickle can run code: save the arrays as .npy files or as a dictionary of tensors"
        ) from None
    except Exception as error:  # torch raises every kind on a damaged file
        raise InputError(
            f"it is cut short or not a PyTorch file ({type(error).__name__}): copy it again"
        ) from None


def from_torch(value: Any) -> np.ndarray:
    import torch

    if isinstance(value, np.ndarray):
        return value
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided or value.is_meta:
        raise InputError(f"it is a {type(value).__name__}, not a dense tensor")
    check_array(tuple(value.shape), np.dtype(np.float32))
    value = value.detach()
    return (value.float() if value.dtype == torch.bfloat16 else value).numpy()
