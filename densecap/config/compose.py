"""Experiments and overrides to a checked Config, with Hydra.

Every node is structured, so a mistyped key is an error in a YAML file as on the command line.
"""

import inspect
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import field, fields, make_dataclass
from functools import partial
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
from densecap.config.components import recipe, source_paths
from densecap.config.experiments import chosen_parts, drop_foreign_options, store_files
from densecap.config.overrides import key_of, quoted, value_of
from densecap.config.schema import TRAINER_DEFAULTS, Config, Model
from densecap.errors import InputError, require
from densecap.registry import PARTS, Kind, find, load_plugins, options
from densecap.sources.speech import TRANSCRIPTS

log = logging.getLogger(__name__)

DEFAULT_PARTS: dict[Kind, str] = {
    "model": "two_stage",
    "encoder": "transformer",
    "proposals": "grid",
    "captioner": "transformer",
    "objective": "supervised",
    "decoding": "consensus",
    "features": "clip_l14",
}
# What `data.transcripts` changes in those defaults.
_WITH_SPEECH = {"captioner": "text_to_text", "sources": ["speech", "spoken_tokens"]}
_SPEECH_CONSENSUS = {"samples": 12, "voters": 16}  # a word of its captioner costs far more
_LISTS: dict[Kind, str] = {"source": "sources", "callback": "callbacks"}  # of any number of these
_COMPONENTS = ("encoder", "proposals", "captioner", "objective")
# The run supplies these to the Trainer itself.
_RESERVED = {"logger", "callbacks", "plugins", "default_root_dir", "enable_checkpointing"}


def compose(overrides: Sequence[str], defaults: Mapping[str, Any] | None = None) -> Config:
    """Build the config that `densecap train` would for these arguments.

    `defaults` replace the schema's, and give way to the experiment and the overrides.
    """
    overrides = [quoted(override) for override in overrides]
    with explained():
        chosen = {kind: name for kind in DEFAULT_PARTS if (name := value_of(kind, overrides))}
        method = store_files("method", value_of("method", overrides))
        files = [store_files("experiment", value_of("experiment", overrides)), method]
        plugins = as_list(value_of("plugins", overrides)) or [
            plugin for file in files for plugin in as_list(file.get("plugins"))
        ]
        load_plugins(plugins)
        drop_foreign_options("experiment", chosen_parts(method) | chosen)
        drop_foreign_options("method", chosen)

        def composed(parts: Mapping[str, Any], **inherited: Any) -> Config:
            _store_schema(parts, {**inherited, **(defaults or {})})
            with hydra.initialize(version_base="1.3", config_path=None):
                settings = hydra.compose("densecap", overrides)
            return _checked(OmegaConf.to_container(settings, resolve=True, throw_on_missing=True))

        # Known beforehand where it can be, since other settings may be the speech captioner's.
        stated = [(file.get("data") or {}).get(TRANSCRIPTS) for file in files]
        speaks = any([value_of(f"data.{TRANSCRIPTS}", overrides), *stated])
        config = composed(_WITH_SPEECH if speaks else {})
        if speaks != bool(config.data.transcripts):
            config = composed({} if speaks else _WITH_SPEECH)
        chose = recipe(config).get("captioner", {}).get("name"), config.decoding["name"]
        if config.data.transcripts and chose == (_WITH_SPEECH["captioner"], "consensus"):
            config = composed(_WITH_SPEECH, decoding=_SPEECH_CONSENSUS)
    require(
        not config.data.transcripts or TRANSCRIPTS in source_paths(config),
        "no source reads data.transcripts: leave it out, or add `speech` to sources",
    )
    config.plugins = list(dict.fromkeys([*config.plugins, *plugins]))
    if files[1] and value_of("name", overrides) is None:
        config.name += f"_{config.method}"
    for kind in {key_of(override).partition(".")[0] for override in overrides}:
        require(
            kind not in _COMPONENTS or kind in recipe(config),
            f"model={config.model['name']} has no {kind}: leave out the settings for it",
        )
    return config


def load(path: Path, overrides: Sequence[str] = ()) -> Config:
    """A run's config.yaml, with the `trainer.*`, `data.*` and `sources.*` ones of the overrides.

    The folder may be a stranger's, so only plug-ins that the overrides name are run.
    """
    saved, plugins = read_settings(path), as_list(value_of("plugins", overrides))
    if saved.get("plugins") and not plugins:
        raise InputError(
            f"{path} names plug-ins, which are code. If you trust them, add "
            f"'plugins=[{','.join(as_list(saved['plugins']))}]'"
        )
    load_plugins(plugins)
    with explained():
        saved.setdefault("objective", {"name": DEFAULT_PARTS["objective"]})
        saved["model"].setdefault("name", DEFAULT_PARTS["model"])
        for name, source in saved.get("sources", {}).items():
            source["path"] = value_of(f"sources.{name}.path", overrides) or source["path"]
        if "select_on" not in saved:
            saved["select_on"] = _old_selection(path, saved["data"])
        changes = OmegaConf.from_dotlist([o for o in overrides if key_of(o).startswith("trainer")])
        trainer = OmegaConf.merge(_trainer_schema(), saved["trainer"], changes.get("trainer", {}))
        saved["data"] |= {
            key.removeprefix("data."): value_of(key, overrides)
            for key in map(key_of, overrides)
            if key.startswith("data.")
        }
        return _checked(saved | {"plugins": plugins, "trainer": OmegaConf.to_container(trainer)})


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
    shared: dict[Kind, list[tuple[str, Any, Any]]] = {
        "model": [(each.name, each.type, each.default) for each in fields(Model)],
        "source": [("path", str, "")],
    }
    entries = [("name", str, name), *shared.get(kind, [])]
    for key, option in options(PARTS[kind][name]).items():
        require(
            all(key != entry[0] for entry in entries),
            f"{kind}={name} cannot have an option {key!r}, which every {kind} has",
        )
        is_needed = option.default is inspect.Parameter.empty
        entries.append((key, option.type, MISSING if is_needed else option.default))
    typed = [
        (key, hint, field(default_factory=partial(copy, value))) for key, hint, value in entries
    ]
    return make_dataclass(f"{kind}={name}", typed)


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
    Model(**{each.name: settings["model"][each.name] for each in fields(Model)})
    for name, source in settings.get("sources", {}).items():
        setting = f"sources.{name}.path"
        if find("source", source).file == TRANSCRIPTS:
            setting, source["path"] = "data.transcripts", settings["data"].get(TRANSCRIPTS)
        require(bool(source["path"]), f"the source {name} has nothing to read: give {setting}")
    config = OmegaConf.to_object(OmegaConf.merge(Config, settings))
    assert isinstance(config, Config)
    return config


def _trainer_schema() -> type:
    names = [name for name in inspect.signature(Trainer).parameters if name not in _RESERVED]
    entries = [(name, Any, field(default=TRAINER_DEFAULTS.get(name))) for name in names]
    return make_dataclass("trainer", entries)


def _store_schema(parts: Mapping[str, Any], inherited: Mapping[str, Any]) -> None:
    store = ConfigStore.instance()
    for kind in DEFAULT_PARTS:
        for name in PARTS[kind]:
            store.store(name, part_schema(kind, name), group=kind)
    for kind, group in _LISTS.items():
        for name in PARTS[kind]:
            store.store(name, part_schema(kind, name), group=group, package=f"{group}.{name}")
    store.store("lightning", _trainer_schema(), group="trainer")
    store.store("densecap_schema", Config)
    store.store("densecap_inherited", dict(inherited))
    usual = [*DEFAULT_PARTS.items(), ("trainer", "lightning")]
    groups: list[dict[str, Any]] = [{group: parts.get(group, name)} for group, name in usual]
    groups += [{group: parts.get(group, [])} for group in _LISTS.values()]
    files = [{"experiment": None}, {"method": None}]
    defaults = ["densecap_schema", *groups, "densecap_inherited", *files, "_self_"]
    store.store("densecap", {"defaults": defaults})
