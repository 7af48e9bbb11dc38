"""The checkpoint file: tensors and plain values only, so that opening one runs no code."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePath
from textwrap import shorten
from typing import Any, Self
from urllib.parse import urlsplit

import torch

from densecap import __version__
from densecap.data.tokenizer import Tokenizer
from densecap.errors import InputError, located, require
from densecap.files import PathLike, replacing
from densecap.inference import exported, limits
from densecap.inference.locating import locate
from densecap.inference.upgrade import KEY as KEY
from densecap.inference.upgrade import upgrade
from densecap.models import Model, Sizes
from densecap.models.model import build_model
from densecap.registry import PARTS, build, checked_options
from densecap.sources.fusion import Fusion
from densecap.sources.sources import Sources

FORMAT = 2
_LEAST_WINDOW = 1.0  # seconds; a video is cut into twice as many windows as it has room for


@dataclass
class Checkpoint:
    """Everything that prediction needs. `window` is the length of a long training video."""

    model: Model
    sources: Sources
    decoding: dict[str, Any]
    window: float
    config: dict[str, Any]
    history: dict[str, Any] = field(default_factory=dict)  # what it was trained and chosen on

    def __post_init__(self) -> None:
        # Here, so that training refuses at its start what could not be opened at its end.
        limits.check_sizes(_numbers(self.model.sizes))
        self.window = max(_LEAST_WINDOW, self.window)

    @property
    def tokenizer(self) -> Tokenizer:
        return self.model.sizes.tokenizer

    @property
    def fusion(self) -> Fusion:
        return self.sources.features.fusion

    @property
    def holds_captions(self) -> bool:
        """Whether whoever has the file can read the training captions."""
        holders = [self.sources.features, *self.model.components()]
        return any(getattr(each, "holds_captions", False) for each in holders)

    def contents(self) -> dict[str, Any]:
        """It may be shared, so it names no folder and no account."""
        private = ("output_dir", "resume", "wandb", "group")
        return {
            "format": FORMAT,
            "version": __version__,
            "sizes": _numbers(self.model.sizes),
            "parts": self.model.stored_recipe(),
            "weights": {name: value.cpu() for name, value in self.model.state_dict().items()},
            "tokenizer": self.tokenizer.state(),
            "sources": self.sources.state(),
            "decoding": self.decoding,
            "window": self.window,
            "config": {k: _without_folders(v) for k, v in self.config.items() if k not in private},
            "history": self.history,
        }

    def save(self, path: PathLike) -> None:
        write_file({KEY: self.contents()}, path)

    @classmethod
    def read(cls, path: PathLike) -> Self:
        contents = read_file(path)[KEY]
        with located(path), _reporting_damage():
            return cls._from_contents(contents)

    @classmethod
    def _from_contents(cls, contents: dict[str, Any]) -> Self:
        limits.check_sizes(contents["sizes"])
        sizes = Sizes(**contents["sizes"], tokenizer=build("tokenizer", contents["tokenizer"]))
        with limits.Budget({key: contents[key] for key in ("weights", "sources")}):
            model = build_model(contents["parts"], sizes)
            sources = Sources.from_state(contents["sources"], sizes)
        model.load_state_dict(contents["weights"])
        finite = all(weight.isfinite().all() for weight in model.parameters())
        require(finite, "its weights hold NaN or infinity")
        decoding = dict(contents["decoding"])
        require(isinstance(decoding["name"], str), "its decoding has no name")
        if decoding["name"] in PARTS["decoding"]:  # another can be chosen in a plug-in's place
            checked_options("decoding", decoding)
        settings = float(contents["window"]), contents["config"], contents["history"]
        return cls(model.eval(), sources, decoding, *settings)


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # any value may be missing or of another type
        cause = f"{type(error).__name__}: {shorten(str(error), 300)}"
        raise InputError(f"it is damaged or does not fit its parts ({cause})") from error


def _numbers(sizes: Sizes) -> dict[str, Any]:
    return {name: size for name, size in vars(sizes).items() if name != "tokenizer"}


def _without_folders(value: Any) -> Any:
    """Settings with each absolute path cut down to its last part."""
    if isinstance(value, dict):
        return {key: _without_folders(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_without_folders, value))
    if isinstance(value, str) and value.startswith(("https://", "http://")):
        return PurePath(urlsplit(value).path).name  # the rest may hold a password
    is_path = isinstance(value, str) and (PurePath(value).is_absolute() or value.startswith("~"))
    return PurePath(value).name if is_path else value


def read_file(path: PathLike) -> dict[str, Any]:
    """All that a checkpoint holds, in today's format, with Lightning's state if it has that."""
    found = locate(path)
    try:
        if found.is_dir():
            files, stored = (
                [found / exported.CONFIG, found / exported.WEIGHTS],
                exported.read_folder(found),
            )
        else:
            limits.check_archive(found)
            files, stored = [found], torch.load(found, map_location="cpu", weights_only=True)
        version = int(stored[KEY]["format"])
    except Exception as error:  # zipfile and torch raise every kind on a damaged file
        cause = f" ({error})" if isinstance(error, InputError | PermissionError) else ""
        raise InputError(f"{path} is not a densecap checkpoint, or is damaged{cause}") from None
    with located(path), _reporting_damage():
        require(
            version <= FORMAT,
            f"it has checkpoint format {version}, and densecap {__version__} reads up to {FORMAT}: "
            "upgrade densecap",
        )
        limits.check_contents(stored, sum(file.stat().st_size for file in files))
        return upgrade(stored)


def write_file(contents: dict[str, Any], path: PathLike) -> None:
    """Replace `path`, all or nothing."""
    try:
        with replacing(path) as staged:
            torch.save(contents, staged)
    except RuntimeError as error:  # how torch reports a failed write
        raise OSError(f"cannot write {path}: is the disk full?") from error
