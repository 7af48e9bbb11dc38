"""What a config says about the model and its inputs, in the form that builds them."""

from dataclasses import fields

from densecap.config.schema import Config, Model
from densecap.models import Task
from densecap.models.model import Recipe, component_kinds
from densecap.registry import find
from densecap.sources.sources import Sources


def recipe(config: Config) -> Recipe:
    shared = {each.name for each in fields(Model)}
    model = {key: value for key, value in config.model.items() if key not in shared}
    return {"model": model, **{kind: getattr(config, kind) for kind in component_kinds(model)}}


def task(config: Config) -> Task:
    return find("model", config.model).task_of(recipe(config))


def sources(config: Config) -> Sources:
    """They have read nothing yet."""
    streams = [{k: v for k, v in each.items() if k != "path"} for each in config.sources.values()]
    return Sources(config.features, streams, config.blind)


def source_paths(config: Config) -> dict[str, str]:
    return {
        find("source", each).file or name: each["path"] for name, each in config.sources.items()
    }
