"""Changing a trained model's options, where its weights do not depend on them."""

from collections.abc import Mapping
from typing import Any

from densecap import registry
from densecap.errors import require
from densecap.models.model import Model, build_model
from densecap.models.parts import Component
from densecap.registry import Kind


def retuned(trained: Model, kind: Kind, options: Mapping[str, Any]) -> Model:
    """The model rebuilt around its weights, with these options for one of its components."""
    require("name" not in options, f"the {kind} module cannot be replaced after training")
    require(
        kind in trained.recipe
        and bool(registry.options(registry.find(kind, trained.recipe[kind]))),
        f"this model has no {kind} with options to change",
    )
    model = trained
    for key, value in options.items():
        model = build_model({**model.recipe, kind: {**model.recipe[kind], key: value}}, model.sizes)
        require(
            _structure(model) == _structure(trained),
            f"{kind}.{key} is part of what was trained, so it cannot be changed now: leave it "
            "out, or train again with it",
        )
    model.load_state_dict(trained.state_dict())
    return model


def _structure(model: Model) -> list[Any]:
    """The shapes of its tensors, and its layers' own numbers, such as their heads."""
    layers = [vars(layer) for layer in model.eval().modules() if not isinstance(layer, Component)]
    numbers = [n for layer in layers for n in layer.values() if isinstance(n, int | float)]
    return [*numbers, *(tensor.shape for tensor in (*model.parameters(), *model.buffers()))]
