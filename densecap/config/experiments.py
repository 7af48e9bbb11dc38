"""The YAML files that a config can name: the package's, and those in ./experiments."""

from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf

from densecap.errors import InputError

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
