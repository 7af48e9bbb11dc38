"""What a checkpoint may ask for. One may come from a stranger, so its numbers are not trusted."""

import math
import pickletools
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from densecap.errors import InputError, require

MAX_SIZES = {"rows": 2048, "max_tokens": 4096, "max_events": 10_000}
MAX_DEPTH = 32
MAX_TABLES = 3 << 29  # values that parts may compute when they are built, such as a grid of spans

# Even with `weights_only`, torch lets a pickle call constructors that allocate what it likes.
_ALLOWED = re.compile(
    r"collections (OrderedDict|Counter)|torch \w+Storage"
    r"|torch\._utils _rebuild_(tensor_v2|parameter)"
)
_COPIES = 8  # tensors share their bytes: tied weights, and last.ckpt's two lists of them
_LEAST_COST = 1 << 13  # of an operation, so that endless small ones are stopped too


def check_sizes(sizes: Mapping[str, Any]) -> None:
    """Bound the numbers that prediction loops over or allocates by. Options have their ranges."""
    for name, size in sizes.items():
        limit = MAX_SIZES.get(name, MAX_TABLES)
        for each in size.values() if isinstance(size, Mapping) else [size]:
            require(
                0 <= each <= limit, f"the model's {name} is {each:,}, and the limit is {limit:,}"
            )


def check_archive(path: Path) -> None:
    """Refuse a file that is not whole, is larger unpacked, or names anything but tensors."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        require(members[0].header_offset == 0, "torch would read what precedes the archive")
        require(sum(m.file_size for m in members) <= path.stat().st_size, "it is compressed")
        require(archive.testzip() is None, "a checksum is wrong")
        for member in members:
            if member.filename.lower().endswith(".pkl"):
                for code, name, _ in pickletools.genops(archive.read(member)):
                    if code.name == "GLOBAL" and not _ALLOWED.fullmatch(str(name)):
                        raise InputError(f"it names {name!r:.80}")


def check_contents(stored: Any, file_size: int) -> None:
    """Refuse values that stand for far more than the file holds, by repeating its bytes."""
    left = _COPIES * file_size
    for value in _values(stored):
        if isinstance(value, Tensor):
            left -= value.nbytes
        left -= len(value) + 1 if isinstance(value, str) else 1
        require(left >= 0, "its contents are many times larger than the file")


def _values(value: Any, depth: int = 0) -> Iterator[Any]:
    """The value and all that is inside it."""
    require(depth <= MAX_DEPTH, f"its contents are nested over {MAX_DEPTH} levels deep")
    yield value
    if isinstance(value, Mapping):
        value = [*value, *value.values()]
    for inner in value if isinstance(value, list | tuple | set) else ():
        yield from _values(inner, depth + 1)


class Budget(TorchDispatchMode):
    """Stops the building of a model, whatever its parts, once it outgrows the stored tensors.

    Building on the meta device would do, but parts compute with real values as they are built.
    """

    def __init__(self, contents: Mapping[str, Any]) -> None:
        super().__init__()
        stored = sum(value.numel() for value in _values(contents) if isinstance(value, Tensor))
        # Only weights are drawn at random, though some are drawn two or three times.
        self.random = 8 * stored + (1 << 20)
        self.values = MAX_TABLES + 16 * stored

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch imports its compiler, which takes seconds

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        names = (argument.name for argument in func._schema.arguments)
        size = _output_size(func, dict(zip(names, args, strict=False)) | (kwargs or {}))
        self.values -= max(size, _LEAST_COST)
        self.random -= size * (torch.Tag.nondeterministic_seeded in func.tags)
        if min(self.values, self.random) < 0:
            raise InputError("its sizes and options describe a far larger model than its weights")
        return func(*args, **(kwargs or {}))


def _output_size(func: Any, arguments: dict[str, Any]) -> int:
    """About how many values an operation will write, before it has written them."""
    if func.is_view:
        return 0
    tensors = [value for value in _values(arguments) if isinstance(value, Tensor)]
    if torch.Tag.pointwise in func.tags:
        return math.prod(np.broadcast_shapes(*(tensor.shape for tensor in tensors)))
    if "size" in arguments:
        return math.prod(arguments["size"])
    if tensors:
        return sum(tensor.numel() for tensor in tensors)
    return abs(arguments.get("steps", arguments.get("end", 0)))  # linspace and arange
