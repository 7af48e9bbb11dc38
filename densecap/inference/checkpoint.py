"""The checkpoint file: tensors and plain values only, so that opening one runs no code."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from textwrap import shorten
from typing import Any, Self

import torch

from densecap import __version__
from densecap.data.fusion import Fusion
from densecap.data.tokenizer import Tokenizer
from densecap.errors import InputError, located, require
from densecap.files import PathLike, replacing
from densecap.inference import limits
from densecap.models import DenseModel, Sizes
from densecap.models.caption_bank import CaptionBank

FORMAT = 1
KEY = "densecap"
_LEAST_WINDOW = 1.0  # seconds; a video is cut into twice as many windows as it has room for


@dataclass
class Checkpoint:
    """Everything that prediction needs. `window` is the length of a long training video.

    Only a model trained on text alone has a `bank`.
    """

    model: DenseModel
    tokenizer: Tokenizer
    fusion: Fusion
    decoding: dict[str, Any]
    window: float
    config: dict[str, Any]
    bank: CaptionBank | None = None
    history: dict[str, Any] = field(default_factory=dict)  # what it was trained and chosen on

    def __post_init__(self) -> None:
        # Here, so that training refuses at its start what could not be opened at its end.
        limits.check_settings(self.model.sizes, self.model.recipe | {"decoding": self.decoding})
        self.window = max(_LEAST_WINDOW, self.window)

    def contents(self) -> dict[str, Any]:
        bank = self.bank
        return {
            "format": FORMAT,
            "version": __version__,
            "sizes": asdict(self.model.sizes),
            "parts": self.model.recipe,
            "weights": {name: value.cpu() for name, value in self.model.state_dict().items()},
            "tokenizer": asdict(self.tokenizer),
            "features": self.fusion.state(),
            "bank": bank and vars(bank) | {"embeddings": bank.embeddings.half()},
            "decoding": self.decoding,
            "window": self.window,
            "config": self.config,
            "history": self.history,
        }

    def save(self, path: PathLike) -> None:
        write_file({KEY: self.contents()}, path)

    @classmethod
    def read(cls, path: PathLike) -> Self:
        contents = read_file(path)[KEY]
        with located(path):
            try:
                return cls._from_contents(contents)
            except InputError:
                raise
            except Exception as error:  # any value may be missing or of another type
                cause = f"{type(error).__name__}: {shorten(str(error), 300)}"
                raise InputError(f"it is damaged or does not fit its parts ({cause})") from error

    @classmethod
    def _from_contents(cls, contents: dict[str, Any]) -> Self:
        sizes = Sizes(**contents["sizes"])
        limits.check_settings(sizes, contents["parts"])
        with limits.Budget(contents["weights"]):
            model = DenseModel(sizes, **contents["parts"])
        model.load_state_dict(contents["weights"])
        fusion = Fusion.from_state(contents["features"], sizes.rows)
        tokenizer = Tokenizer(**contents["tokenizer"])
        settings = dict(contents["decoding"]), float(contents["window"]), contents["config"]
        if bank := contents["bank"]:
            bank = CaptionBank(**bank | {"embeddings": bank["embeddings"].float()})
        checkpoint = cls(
            model.eval(), tokenizer, fusion, *settings, bank, contents.get("history", {})
        )
        checkpoint._check_fit()
        return checkpoint

    def _check_fit(self) -> None:
        """Refuse pieces that would load, and then fail or mislead in prediction."""
        sizes, fusion, words = self.model.sizes, self.fusion, self.tokenizer.words
        require(
            len(words) == sizes.vocabulary and all(isinstance(word, str) for word in words),
            f"its vocabulary is not the {sizes.vocabulary:,} words that its weights are for",
        )
        shapes = {fusion.mean.shape}
        if bank := self.bank:
            shapes.add(bank.embeddings.shape[1:])
            require(
                bank.tokens.shape == (len(bank.embeddings), sizes.max_tokens)
                and 0 <= int(bank.tokens.min()) <= int(bank.tokens.max()) < len(words)
                and bank.temperature > 0,
                "its training captions do not fit their embeddings or its vocabulary",
            )
        require(
            shapes == {(sizes.feature_width,)},
            f"its features are not the {sizes.feature_width:,} wide that its weights are for",
        )
        tensors = self.model.parameters()
        require(all(each.isfinite().all() for each in tensors), "its weights hold NaN or infinity")
        require(isinstance(self.decoding["name"], str), "its decoding has no name")


def read_file(path: PathLike) -> dict[str, Any]:
    """All that a checkpoint holds, with Lightning's state if it is a run's last."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such checkpoint. A run's is RUN/checkpoints/best.ckpt")
    try:
        limits.check_archive(Path(path))
        stored = torch.load(path, map_location="cpu", weights_only=True)
        version = int(stored[KEY]["format"])
    except Exception as error:  # zipfile and torch raise every kind on a damaged file
        cause = f" ({error})" if isinstance(error, InputError | PermissionError) else ""
        raise InputError(f"{path} is not a densecap checkpoint, or is damaged{cause}") from None
    with located(path):
        require(
            version <= FORMAT,
            f"it has checkpoint format {version}, and densecap {__version__} reads up to {FORMAT}: "
            "upgrade densecap",
        )
        limits.check_contents(stored, Path(path).stat().st_size)
    return stored


def write_file(contents: dict[str, Any], path: PathLike) -> None:
    """Replace `path`, all or nothing."""
    try:
        with replacing(path) as staged:
            torch.save(contents, staged)
    except RuntimeError as error:  # how torch reports a failed write
        raise OSError(f"cannot write {path}: is the disk full?") from error
