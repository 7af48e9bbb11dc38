"""What every model does for training and for prediction, and how one is built from its settings."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, cast

import torch
from torch import Tensor, nn

from densecap.data.batch import Batch, Captions, Inputs, Spans
from densecap.data.tokenizer import Tokenizer
from densecap.data.training_set import TrainingSet
from densecap.errors import InputError, require
from densecap.models.parts import Captioner, Component, Decoding, Sizes
from densecap.registry import PARTS, Kind, Settings, build, find, without_paths

Recipe = Mapping[Kind, Settings]  # the settings of a model and of its components


class Task(NamedTuple):
    """What a model can do, which decides how it is fed and scored."""

    # It finds the events; or it must be given them; or every clip is one.
    events: Literal["found", "given", "whole"] = "found"
    captions: bool = True


class Predicted(NamedTuple):
    """A batch's events: the given ones in their order, or those found."""

    spans: Spans
    scores: Tensor | None  # (E,) from 0 to 1
    sentences: list[str]  # empty strings from a model that writes none


class Labelled(NamedTuple):
    """A batch of validation videos with their true events."""

    inputs: Inputs
    spans: Spans
    sentences: list[str]


class Model(Component, ABC):
    """Owns its losses and its prediction.

    It is built from `sizes`, and then from the configured components that its further positional
    arguments name: `__init__(self, sizes, encoder, *, option=1)`.
    """

    reads: tuple[str, ...] = ()  # the sources that it cannot do without
    recipe: Recipe
    _here: Tensor

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.register_buffer("_here", torch.empty(0), persistent=False)  # it may have no weights

    @abstractmethod
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Each is logged by its name, and their sum is minimised."""

    @abstractmethod
    def predict(self, inputs: Inputs, decoding: Decoding, given: Spans | None) -> Predicted:
        """Find and caption the events, or caption the `given` ones."""

    @classmethod
    def task_of(cls, recipe: Recipe) -> Task:
        return Task()

    @classmethod
    def tokenizer_of(cls, recipe: Recipe, sentences: Sequence[str], size: int) -> Tokenizer:
        """Its captioner's choice if it is built with one, and otherwise its own."""
        kind: Kind = "captioner" if "captioner" in recipe else "model"
        chooser = getattr(find(kind, recipe[kind]), "make_tokenizer", Component.make_tokenizer)
        return chooser(recipe[kind], sentences, size)

    def load_pretrained(self) -> None:
        """Load now whatever prediction would load, so that a fault shows before any slow work."""

    def token_logits(self, inputs: Inputs, spans: Spans, captions: Captions) -> Tensor:
        """(N, tokens) logits for `captions.targets`, through which words are traced to inputs."""
        raise InputError("this model does not write word by word, so there is nothing to trace")

    def extra_scores(self, batches: Iterable[Labelled]) -> dict[str, Any]:
        """Scores of its own for the run's metrics.json."""
        return {}

    @property
    def overlap(self) -> float | None:
        """The highest tIoU that it allows between its events, which then holds across windows."""
        return self.recipe.get("proposals", self.recipe["model"]).get("overlap")

    @property
    def device(self) -> torch.device:
        return self._here.device

    @property
    def task(self) -> Task:
        return self.task_of(self.recipe)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return self.losses(batch._replace(features=batch.features.float()))

    def components(self) -> Iterator[Component]:
        """The model, and every module in it that can say something of itself."""
        return (module for module in self.modules() if isinstance(module, Component))

    def prepare_all(self, data: TrainingSet) -> None:
        for component in self.components():
            if isinstance(component, Captioner):
                component.idf.copy_(data.examples.idf())
            component.prepare(data, self.sizes.tokenizer)

    def passes_wanted(self) -> float | None:
        """The most `caption_passes` that a component asks for."""
        return max(filter(None, (part.caption_passes for part in self.components())), default=None)

    def is_capturable(self) -> bool:
        """Whether it and each configured component say so themselves, not through a base class."""
        parts = [module for name, module in self.named_children() if name in self.recipe]
        return all((vars(type(part)) | vars(part)).get("capturable") for part in (self, *parts))

    def stored_recipe(self) -> Recipe:
        return {kind: without_paths(kind, settings) for kind, settings in self.recipe.items()}


def component_kinds(model: Settings) -> list[Kind]:
    """The kinds of component that the model is built from."""
    parameters = list(inspect.signature(find("model", model)).parameters.values())[1:]
    kinds = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
    for kind in kinds:
        require(
            kind in PARTS,
            f"model={model['name']} takes {kind!r}, which is no kind of component: put options "
            "after a *",
        )
    return cast("list[Kind]", kinds)


def completed(recipe: Recipe) -> Recipe:
    """With the options filled in that must be looked up."""
    return {
        kind: getattr(find(kind, settings), "completed", dict)(settings)
        for kind, settings in recipe.items()
    }


def build_model(recipe: Recipe, sizes: Sizes) -> Model:
    kinds = component_kinds(recipe["model"])
    parts: list[nn.Module | None] = [build(kind, recipe[kind], sizes) for kind in kinds]
    model = build("model", recipe["model"], sizes, *parts)
    model.recipe = {kind: dict(recipe[kind]) for kind in ("model", *kinds)}
    return model
