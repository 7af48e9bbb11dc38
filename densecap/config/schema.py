"""Every setting, with its type and default. docs/configuration.md describes them."""

from dataclasses import dataclass, field
from typing import Any

from densecap.errors import require


@dataclass
class Data:
    root: str = "data"
    dataset: str | None = None
    train: str | None = None
    val: Any = None  # a path or a list of paths
    features: Any = None  # likewise
    transcripts: str | None = None
    events: str | None = None
    exclude: list[str] = field(default_factory=list)
    holdout: float = 0.0
    rows: int = 100
    vocabulary: int = 5000
    batch_size: int = 16
    crop: float = 0.5
    jitter: float = 0.1
    input_dropout: float = 0.15
    memory_gb: float = 4.0
    workers: int = 2

    def __post_init__(self) -> None:
        for name in ("rows", "vocabulary", "batch_size"):
            require(getattr(self, name) >= 1, f"data.{name} must be at least 1")
        for name in ("holdout", "crop", "jitter", "input_dropout"):
            require(0 <= getattr(self, name) < 1, f"data.{name} is a share, from 0 to under 1")
        require(self.workers >= 0, "data.workers cannot be negative")


@dataclass
class Model:
    """What every model has, beside its name and its own options."""

    width: int = 128
    dropout: float = 0.1
    cuda_graphs: bool = True

    def __post_init__(self) -> None:
        require(self.width >= 1, "model.width must be at least 1")
        require(0 <= self.dropout < 1, "model.dropout is a share, from 0 to under 1")


@dataclass
class Optimizer:
    name: str = "muon"
    lr: float = 3e-3
    weight_decay: float = 0.3
    warmup: float = 0.05
    proposal_weight: float = 0.3

    def __post_init__(self) -> None:
        require(self.name in ("muon", "adamw"), "optimizer.name must be muon or adamw")
        numbers = self.lr, self.weight_decay, self.warmup, self.proposal_weight
        require(min(numbers) >= 0, "optimizer settings cannot be negative")


@dataclass
class Wandb:
    project: str = "densecap"
    entity: str | None = None
    checkpoints: bool = False
    content: bool | None = None  # captions, ids and paths; by default, only a public dataset's


@dataclass
class Config:
    name: str = "custom"
    method: str | None = None
    seed: int = 0
    output_dir: str | None = None
    resume: str | None = None
    init_from: str | None = None
    select_on: str | None = None
    blind: bool = False
    protocol: str | None = None
    logger: str = "wandb"
    group: str | None = None
    plugins: list[str] = field(default_factory=list)
    data: Data = field(default_factory=Data)
    optimizer: Optimizer = field(default_factory=Optimizer)
    wandb: Wandb = field(default_factory=Wandb)
    # The keys of these are known only once parts are registered and Lightning is imported.
    features: Any = None
    sources: dict[str, Any] = field(default_factory=dict)
    model: Any = None
    encoder: Any = None
    proposals: Any = None
    captioner: Any = None
    objective: Any = None
    decoding: Any = None
    callbacks: dict[str, Any] = field(default_factory=dict)
    trainer: Any = None

    def __post_init__(self) -> None:
        require(0 <= self.seed < 2**32, "seed must be from 0 to 4294967295")
        require(self.logger in ("wandb", "csv"), "logger must be wandb or csv")
        require(
            self.select_on in (None, "last", "holdout", "validation"),
            "select_on must be last, holdout or validation",
        )
        require(
            self.select_on != ("validation" if self.data.holdout else "holdout"),
            "select_on=holdout needs data.holdout, and select_on=validation needs it to be 0",
        )


TRAINER_DEFAULTS = {
    "devices": 1,
    "gradient_clip_val": 1.0,
    "log_every_n_steps": 20,
}
