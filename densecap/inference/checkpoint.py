"""The checkpoint file: tensors and plain values only, so that opening one runs no code."""

from dataclasses import asdict, dataclass
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, Self

import torch

from densecap import __version__
from densecap.data.fusion import CaptionProjection, Fusion
from densecap.data.store import FeatureSpec
from densecap.data.tokenizer import Tokenizer
from densecap.errors import InputError
from densecap.files import PathLike, replacing
from densecap.models import DenseModel, Sizes

FORMAT = 1
KEY = "densecap"
_UNREADABLE = (UnpicklingError, EOFError, LookupError, OSError, RuntimeError, TypeError, ValueError)


@dataclass
class Checkpoint:
    """Everything that prediction needs. `window` is the length of a long training video."""

    model: DenseModel
    tokenizer: Tokenizer
    fusion: Fusion
    decoding: dict[str, Any]
    window: float
    config: dict[str, Any]

    def contents(self) -> dict[str, Any]:
        fusion, projection = self.fusion, self.fusion.projection
        return {
            "format": FORMAT,
            "version": __version__,
            "sizes": asdict(self.model.sizes),
            "parts": self.model.recipe,
            "weights": {name: value.cpu() for name, value in self.model.state_dict().items()},
            "tokenizer": asdict(self.tokenizer),
            "features": {
                "specs": [asdict(spec) for spec in fusion.specs],
                "mean": fusion.mean,
                "scale": fusion.scale,
                "projection": projection
                and {"captions": projection.captions.half(), "temperature": projection.temperature},
            },
            "decoding": self.decoding,
            "window": self.window,
            "config": self.config,
        }

    def save(self, path: PathLike) -> None:
        write_file({KEY: self.contents()}, path)

    @classmethod
    def read(cls, path: PathLike) -> Self:
        contents = read_file(path)[KEY]
        try:
            sizes, features = Sizes(**contents["sizes"]), contents["features"]
            model = DenseModel(sizes, **contents["parts"])
            model.load_state_dict(contents["weights"])
            stored = features["projection"]
            fusion = Fusion(
                [FeatureSpec(**spec) for spec in features["specs"]],
                sizes.rows,
                features["mean"],
                features["scale"],
                stored and CaptionProjection(stored["captions"].float(), stored["temperature"]),
            )
            tokenizer = Tokenizer(**contents["tokenizer"])
            settings = contents["decoding"], contents["window"], contents["config"]
        except (KeyError, TypeError, RuntimeError) as error:
            raise InputError(f"{path} is damaged or does not fit its parts: {error!r}") from error
        return cls(model.eval(), tokenizer, fusion, *settings)


def read_file(path: PathLike) -> dict[str, Any]:
    if not Path(path).is_file():
        raise InputError(f"{path}: no such checkpoint. A run's is RUN/checkpoints/best.ckpt")
    with Path(path).open("rb") as file:
        try:
            stored = torch.load(file, map_location="cpu", weights_only=True)
            version = int(stored[KEY]["format"])
        except _UNREADABLE:
            raise InputError(f"{path} is not a densecap checkpoint, or is cut short") from None
    if version > FORMAT:
        raise InputError(
            f"{path} has checkpoint format {version}, and densecap {__version__} reads up to "
            f"{FORMAT}: upgrade densecap"
        )
    return stored


def write_file(contents: dict[str, Any], path: PathLike) -> None:
    """Replace `path`, all or nothing."""
    try:
        with replacing(path) as staged:
            torch.save(contents, staged)
    except RuntimeError as error:  # how torch reports a failed write
        raise OSError(f"cannot write {path}: is the disk full?") from error
