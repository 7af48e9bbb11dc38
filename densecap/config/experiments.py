"""The YAML files that a config can name: the package's, and those in ./experiments."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from omegaconf import DictConfig, OmegaConf

from densecap.errors import InputError
from densecap.registry import PARTS, Kind, options

_FOLDERS = {"experiment": "", "method": "methods"}
_NAME_KEYS = {"experiment": "name", "method": "method"}


def store_files(group: str, chosen: str | None) -> dict[str, Any]:
    """Offer Hydra the experiments or the methods, and return the chosen one's own settings."""
    package = Path(__file__).parents[1]
    # A wheel has them inside the package, and a checkout beside it.
    shipped = package / "experiments"
    roots = shipped if shipped.is_dir() else package.parent / "experiments", Path("experiments")
    folders = [root / _FOLDERS[group] for root in roots]
    paths = {path.stem: path for folder in folders for path in sorted(folder.glob("*.yaml"))}
    if chosen is not None and chosen not in paths:
        raise InputError(
            f"there is no {group} called {chosen!r}: choose one of {', '.join(paths)}, "
            f"or write {(folders[1] / chosen).as_posix()}.yaml in this folder"
        )
    found: dict[str | None, Any] = {}
    for name, path in paths.items():
        with path.open(encoding="utf-8-sig") as file:
            settings = OmegaConf.to_container(OmegaConf.load(file))
        if not isinstance(settings, dict):
            raise InputError(f"{path}: an experiment or a method is a mapping of settings")
        found[name] = {_NAME_KEYS[group]: name, **settings}
        ConfigStore.instance().store(name, found[name], group, "_global_")
    return found.get(chosen, {})


def chosen_parts(settings: Mapping[str, Any]) -> dict[Kind, str]:
    """The components that a file names, as in `override /captioner: lstm`."""
    entries = [entry for entry in settings.get("defaults", ()) if isinstance(entry, dict)]
    named = {key.rpartition("/")[2]: name for entry in entries for key, name in entry.items()}
    return {kind: named[kind] for kind in PARTS if kind in named}


def drop_foreign_options(group: str, chosen: Mapping[Kind, str]) -> None:
    """A file's options for a component do not bind another that is `chosen` in its place.

    An option that no component has stays, so that it is reported.
    """
    for stored in ConfigStore.instance().repo.get(group, {}).values():
        for kind, name in chosen.items():
            given = stored.node.get(kind)
            if isinstance(given, DictConfig) and name in PARTS[kind]:
                known = {key for part in PARTS[kind].values() for key in options(part)}
                for key in known.intersection(given) - options(PARTS[kind][name]).keys():
                    del given[key]
