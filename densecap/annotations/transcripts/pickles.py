"""Pickles of plain values. Nothing that a file names is imported or called."""

import pickle
import re
from pathlib import Path
from typing import Any

from densecap.errors import InputError


def read_pickle(path: Path) -> Any:
    """Dicts, lists, strings and numbers. NumPy's arrays and scalars become lists and numbers."""
    with path.open("rb") as file:
        try:
            return _Plain(file).load()
        except InputError:
            raise
        except Exception as error:  # damaged bytes can raise nearly anything
            raise InputError(f"the pickle is damaged ({error!r}): download it again") from None


class _Plain(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        match module.partition(".")[0], name:
            case "numpy", "dtype":
                return lambda code, *_: _Type(code)
            case "numpy", "_reconstruct" | "ndarray":
                return lambda *_: _Array()
            case "numpy", "scalar":
                return lambda kind, data: kind.values(data)[0]
            case "numpy", "_frombuffer":
                return lambda data, kind, *_: kind.values(data)
            case "_codecs", "encode":  # bytes, before protocol 3
                return lambda text, _: text.encode("latin-1")
            case "builtins" | "__builtin__", "bytes":
                return lambda: b""
            case ("collections", "OrderedDict" | "defaultdict") | ("builtins", "dict" | "list"):
                return lambda *_: {}
        raise InputError(
            f"the pickle would run {module}.{name}, so it was not opened: "
            "save only dicts, lists, strings and numbers"
        )


class _Type:
    def __init__(self, code: str) -> None:
        self.code, self.order = code, "<"

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.order = state[1]

    def values(self, data: bytes | list[Any]) -> list[Any]:
        import numpy as np

        if isinstance(data, list):  # an array of objects
            return data
        if not re.fullmatch(r"[<>|=][fiuU]\d+", kind := self.order + self.code):
            raise InputError(f"the pickle holds an array of type {kind}: save numbers and text")
        return np.frombuffer(data, kind).tolist()


class _Array(list[Any]):
    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, _, kind, _, data = state
        self[:] = kind.values(data)
