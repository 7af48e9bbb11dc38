"""PyTorch files, opened without running any code that they hold.

A pickle that names NumPy's classes gets plain records, which become arrays once they are checked.
"""

import pickle
import re
import warnings
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any

import numpy as np

from densecap.errors import InputError, require
from densecap.features.tracks import check_array

_OLD_MAGIC = 0x1950A86A20F9469CFC6C
_OLD_TYPES = {"Half": "f2", "Float": "f4", "Double": "f8", "Long": "i8", "Int": "i4", "Byte": "u1"}


class _Record:
    """What a pickle would have called a class with, and set its state to."""

    state: Any = ()

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Type(_Record):
    def build(self) -> np.dtype:
        code, order = self.arguments[0], self.state[1]
        require(bool(re.fullmatch(r"[fiub]\d+", code)), "its features are not numbers")
        return np.dtype(code).newbyteorder(order)


class _Array(_Record):
    def build(self) -> np.ndarray:
        _, shape, kind, fortran_order, data = self.state
        return np.frombuffer(data, kind.build()).reshape(shape, order="F" if fortran_order else "C")


class _Scalar(_Record):
    def build(self) -> np.ndarray:
        kind, data = self.arguments
        return np.frombuffer(data, kind.build()).reshape(())


class _OldTensor(_Record):
    def build(self) -> np.ndarray:
        storage, offset, shape, strides = self.arguments[:4]
        kind, data = storage
        check_array(shape, kind)
        steps = [stride * kind.itemsize for stride in strides]
        return np.ndarray(shape, kind, data, offset * kind.itemsize, steps)  # checks the bounds


_NUMPY: dict[str, Any] = {"numpy.ndarray": _Array, "numpy.dtype": _Type} | {
    f"numpy.{core}.multiarray.{name}": record
    for core in ("core", "_core")  # NumPy 1 and 2
    for name, record in (("_reconstruct", _Array), ("scalar", _Scalar))
}


def load_torch(path: Path) -> Any:
    """A file's contents. Tensors are mapped into memory, and read only when they are used."""
    import torch

    try:
        if not zipfile.is_zipfile(path):
            with path.open("rb") as file:
                return _load_old(file)
        with zipfile.ZipFile(path) as archive:
            # torch would map the compressed bytes as if they were the values.
            if any(member.compress_type for member in archive.infolist()):
                raise InputError("it was compressed after PyTorch wrote it: save it again")
        allowed: list[Any] = [(record, name) for name, record in _NUMPY.items()]
        with torch.serialization.safe_globals(allowed), warnings.catch_warnings(action="ignore"):
            return torch.load(path, "cpu", weights_only=True, mmap=True)
    except InputError:
        raise
    except pickle.UnpicklingError:
        raise InputError(
            "it holds something other than tensors, or is damaged; it was not loaded, because a "
            "pickle can run code: save the arrays as .npy files or as a dictionary of tensors"
        ) from None
    except Exception as error:  # torch and pickle raise every kind on a damaged file
        raise InputError(
            f"it is cut short or not a PyTorch file ({type(error).__name__}): copy it again"
        ) from None


def from_torch(value: Any) -> np.ndarray:
    """One of the values that `load_torch` found."""
    import torch

    if isinstance(value, int | float):
        return np.array(value)
    if isinstance(value, _Array | _Scalar | _OldTensor):
        try:
            return value.build()
        except InputError:
            raise
        except AttributeError, LookupError, OverflowError, TypeError, ValueError:
            raise InputError("the array is damaged: save it again") from None
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided or value.is_meta:
        raise InputError(f"it is a {type(value).__name__}, not a dense tensor")
    check_array(tuple(value.shape), np.dtype(np.float32))
    value = value.detach()
    return (value.float() if value.dtype == torch.bfloat16 else value).numpy()


def _load_old(file: IO[bytes]) -> Any:
    """The format from before PyTorch 1.6, which torch opens only by trusting the pickle.

    It is five pickles, and then each storage's length and values.
    """
    if file.read(1) != pickle.PROTO:
        raise EOFError
    file.seek(0)
    storages: dict[str, tuple[np.dtype, bytearray]] = {}
    if _OldUnpickler(file, storages).load() != _OLD_MAGIC:
        raise EOFError
    _, _, content, keys = (_OldUnpickler(file, storages).load() for _ in range(4))
    for key in keys:
        kind, data = storages[key]
        size = int.from_bytes(file.read(8), "little") * kind.itemsize
        while len(data) < size:
            if not (block := file.read(min(size - len(data), 1 << 24))):
                raise EOFError
            data += block
    return content


class _OldUnpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], storages: dict[str, tuple[np.dtype, bytearray]]) -> None:
        super().__init__(file)
        self.storages = storages

    def find_class(self, module: str, name: str) -> Any:
        known = _NUMPY | {f"torch.{key}Storage": code for key, code in _OLD_TYPES.items()}
        known |= dict.fromkeys(
            ("torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2"), _OldTensor
        )
        known |= {"collections.OrderedDict": OrderedDict, "_codecs.encode": _latin_bytes}
        if f"{module}.{name}" not in known:
            raise pickle.UnpicklingError
        return known[f"{module}.{name}"]

    def persistent_load(self, pid: Any) -> Any:
        _, code, key, _, _, view = pid
        if view is not None or code not in _OLD_TYPES.values():
            raise pickle.UnpicklingError
        return self.storages.setdefault(key, (np.dtype(f"<{code}"), bytearray()))


def _latin_bytes(text: str, _: str) -> bytes:
    return text.encode("latin1")
