"""Experiments and overrides to a checked Config, with Hydra.

Every node is structured, so a mistyped key is an error in a YAML file as on the command line.
"""

import inspect
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import field, make_dataclass
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException
from omegaconf import MISSING, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pytorch_lightning import Trainer

from densecap.annotations.documents import read_settings
from densecap.config.overrides import key_of, quoted, value_of
from densecap.config.schema import TRAINER_DEFAULTS, Config, Features, TextFeatures
from densecap.errors import InputError
from densecap.registry import PARTS, Kind, load_plugins, options

log = logging.getLogger(__name__)

DEFAULT_PARTS = {
    "encoder": "transformer",
    "proposals": "grid",
    "captioner": "transformer",
    "decoding": "consensus",
    "features": "clip_l14",
}
# The run supplies these to the Trainer itself.
_RESERVED = {"logger", "callbacks", "plugins", "default_root_dir", "enable_checkpointing"}


def compose(overrides: Sequence[str], defaults: Mapping[str, Any] | None = None) -> Config:
    """Build the config that `densecap train` would for these arguments.

    `defaults` replace the schema's, and give way to the experiment and the overrides.
    """
    overrides = [quoted(override) for override in overrides]
    with explained():
        experiments = _store_experiments(value_of("experiment", overrides))
        chosen = experiments.get(value_of("experiment", overrides), {})
        load_plugins(as_list(value_of("plugins", overrides) or chosen.get("plugins")))
        _store_schema(defaults or {})
        with hydra.initialize(version_base="1.3", config_path=None):
            composed = hydra.compose("densecap", overrides)
        return _checked(OmegaConf.to_container(composed, resolve=True))


def load(path: Path, overrides: Sequence[str] = ()) -> Config:
    """A run's config.yaml, with the `trainer.*` and `data.*` ones of the overrides.

    The folder may be a stranger's, so only plug-ins that the overrides name are run.
    """
    saved, plugins = read_settings(path), as_list(value_of("plugins", overrides))
    if saved.get("plugins") and not plugins:
        raise InputError(
            f"{path} names plug-ins, which are code. If you trust them, add "
            f"'plugins=[{','.join(as_list(saved['plugins']))}]'"
        )
    with explained():
        if "select_on" not in saved:
            saved["select_on"] = _old_selection(path, saved["data"])
        changes = OmegaConf.from_dotlist([o for o in overrides if key_of(o).startswith("trainer")])
        trainer = OmegaConf.merge(_trainer_schema(), saved["trainer"], changes.get("trainer", {}))
        saved["data"] |= {
            key.removeprefix("data."): value_of(key, overrides)
            for key in map(key_of, overrides)
            if key.startswith("data.")
        }
        config = _checked(saved | {"plugins": plugins, "trainer": OmegaConf.to_container(trainer)})
    load_plugins(config.plugins)
    return config


def _old_selection(path: Path, data: Mapping[str, Any]) -> str | None:
    """A run from before `select_on` keeps its rule, under which its best score so far was set."""
    if data["holdout"] or not (data["val"] and data["features"]):
        return None
    log.warning(
        f"{path.parent} began when best.ckpt was chosen on the validation videos, and goes on so "
        "(select_on=validation). That flatters their scores; a new run takes the last epoch."
    )
    return "validation"


def as_list(value: Any) -> list[str]:
    """A setting that takes one path or several, as a list."""
    return [] if value is None else list(map(str, value if isinstance(value, list) else [value]))


def part_schema(kind: Kind, name: str) -> type:
    """A dataclass of the part's name and options."""
    fields = [
        (
            option.name,
            Any if option.annotation is option.empty else option.annotation,
            field(default=MISSING if option.default is option.empty else option.default),
        )
        for option in options(PARTS[kind][name])
    ]
    return make_dataclass(f"{kind}={name}", [("name", str, field(default=name)), *fields])


@contextmanager
def explained() -> Iterator[None]:
    """Turn Hydra's and OmegaConf's errors into one message."""
    try:
        yield
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        text = str(error).split("Config search path")[0].split("To append to your config")[0]
        noise = ("object_type", "reference_type")
        lines = [line.strip() for line in text.splitlines() if not line.strip().startswith(noise)]
        raise InputError(" ".join(filter(None, lines))) from error


def _checked(settings: Any) -> Config:
    settings["trainer"] = {k: v for k, v in settings["trainer"].items() if v is not None}
    config = OmegaConf.to_object(OmegaConf.merge(Config, settings))
    assert isinstance(config, Config)
    return config


def _trainer_schema() -> type:
    names = [name for name in inspect.signature(Trainer).parameters if name not in _RESERVED]
    fields = [(name, Any, field(default=TRAINER_DEFAULTS.get(name))) for name in names]
    return make_dataclass("trainer", fields)


def _store_schema(inherited: Mapping[str, Any]) -> None:
    store = ConfigStore.instance()
    for kind, parts in PARTS.items():
        for name in parts:
            store.store(name, part_schema(kind, name), group=kind)
    for name in ("clip_l14", "i3d", "tsp", "tsn"):
        store.store(name, Features(name), group="features")
    store.store("clip_text", TextFeatures, group="features")
    store.store("lightning", _trainer_schema(), group="trainer")
    store.store("densecap_schema", Config)
    store.store("densecap_inherited", dict(inherited))
    groups = [{group: name} for group, name in {**DEFAULT_PARTS, "trainer": "lightning"}.items()]
    defaults = ["densecap_schema", *groups, "densecap_inherited", {"experiment": None}, "_self_"]
    store.store("densecap", {"defaults": defaults})


def _store_experiments(chosen: str | None) -> dict[str | None, Any]:
    """Offer Hydra the package's experiments and those in ./experiments."""
    package = Path(__file__).parents[1]
    # A wheel has them inside the package, and a checkout beside it.
    shipped = package / "experiments"
    folders = shipped if shipped.is_dir() else package.parent / "experiments", Path("experiments")
    paths = {path.stem: path for folder in folders for path in sorted(folder.glob("*.yaml"))}
    if chosen is not None and chosen not in paths:
        raise InputError(
            f"there is no experiment called {chosen!r}: choose one of {', '.join(paths)}, "
            f"or write experiments/{chosen}.yaml in this folder"
        )
    experiments: dict[str | None, Any] = {}
    for name, path in paths.items():
        with path.open(encoding="utf-8-sig") as file:
            settings = OmegaConf.to_container(OmegaConf.load(file))
        if not isinstance(settings, dict):
            raise InputError(f"{path}: an experiment is a mapping of settings")
        experiments[name] = {"name": name, **settings}
        ConfigStore.instance().store(name, experiments[name], "experiment", "_global_")
    return experiments
