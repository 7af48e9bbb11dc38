"""From a run's arguments to its config, whether it is new, fine-tuned or resumed."""

import glob
import os
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from densecap.config.compose import as_list, compose, load
from densecap.config.overrides import key_of, value_of
from densecap.config.schema import Config
from densecap.errors import InputError, some
from densecap.inference.checkpoint import Checkpoint
from densecap.training import folder as folders
from densecap.training.splits import is_id_file
from densecap.training.transfer import architecture

_FILES = ("train", "val", "features", "transcripts", "events", "exclude")
_MAY_CHANGE = {f"data.{name}" for name in (*_FILES, "root", "memory_gb", "workers")}


def settings(overrides: Sequence[str]) -> tuple[Config, Path | None]:
    """The config of a run, and its folder if that is known yet."""
    resume = value_of("resume", overrides)
    if resume is None:
        config = compose(overrides)
        folder = folders.planned_folder(config)
        requeued = int(os.environ.get("SLURM_RESTART_COUNT", 0)) > 0
        if not (requeued and folder and (folder / folders.CONFIG).is_file()):
            return config, folder
        resume, overrides = folder, [f"plugins={config.plugins}"]
    folder = Path(str(resume)).expanduser().absolute()
    if not (folder / folders.CONFIG).is_file():
        raise InputError(f"resume={resume}: that is not a run folder; it has no {folders.CONFIG}")
    for override in overrides:
        key = key_of(override)
        is_path = key in _MAY_CHANGE or fnmatchcase(key, "sources.*.path")
        if not is_path and key.partition(".")[0] not in ("resume", "plugins", "trainer"):
            raise InputError(
                f"{override}: a resumed run keeps its settings, except trainer.* and where its "
                f"data is. To change others, start a new run with init_from={folder / folders.LAST}"
            )
    config = replace(load(folder / folders.CONFIG, overrides), resume=str(folder))
    _find_moved_files(config, set(map(key_of, overrides)))
    return config, folder


def fine_tuning(config: Config, overrides: Sequence[str], start: Checkpoint) -> Config:
    """The trained model's width and part options become defaults, so any that is set wins."""
    return compose(overrides, architecture(config, start.model))


def _find_moved_files(config: Config, given: set[str]) -> None:
    """A new `data.root` moves every file that is found under it by the end of its old path."""
    data, root = config.data, Path(config.data.root).expanduser()

    def moved(path: str) -> str:
        parts = Path(path).parts
        endings = (str(root.joinpath(*parts[first:])) for first in range(1, len(parts)))
        return next(filter(_exists, [*endings, str(root / path)]), path)

    for name, source in config.sources.items():
        if "data.root" in given and f"sources.{name}.path" not in given:
            source["path"] = moved(source["path"])
    for name in _FILES:
        paths = as_list(value := getattr(data, name))
        files = [path for path in paths if name != "exclude" or is_id_file(path)]
        if "data.root" in given and f"data.{name}" not in given:
            new = {path: moved(path) for path in files}
            paths, files = [new.get(path, path) for path in paths], list(new.values())
            setattr(data, name, paths if isinstance(value, list) else next(iter(paths), None))
        if gone := [path for path in files if not _exists(path)]:
            raise InputError(
                f"{config.resume} reads {some(gone)}, which is not there. If the data has moved, "
                f"add data.root=FOLDER or data.{name}=PATH"
            )


def _exists(path: str) -> bool:
    file = Path(path).expanduser()
    return file.exists() or bool(glob.glob(str(file)))  # noqa: PTH207 (shards may be a pattern)
