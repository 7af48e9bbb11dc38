"""A benchmark's files under `data.root`, downloaded and imported if they are missing."""

import logging
import shlex
import shutil
from pathlib import Path

from densecap.annotations.readers import read_annotations
from densecap.datasets.catalogue import DATASETS, Dataset, FeatureSet
from densecap.download import download, only_writer
from densecap.errors import InputError, some
from densecap.features.importing.importer import import_features, stream_path
from densecap.features.importing.presets import PRESETS
from densecap.features.importing.sources import opened

log = logging.getLogger(__name__)

_UNWRITABLE = (
    "choose a data.root that can be written to, or give data.train, data.val and data.features"
)


def annotation_files(dataset: str, root: Path) -> tuple[Path, list[Path]]:
    """The training file and the validation files."""
    known, folder = _dataset(dataset), Path(root) / dataset
    for remote in (known.train, *known.validation):
        path = folder / remote.name
        if not path.exists():
            with only_writer(path, _UNWRITABLE):
                try:
                    download(remote, folder, read_annotations)
                except InputError as error:
                    raise InputError(
                        f"{error}.\nYou can also save {remote.url} from a browser as {path}"
                    ) from None
    return folder / known.train.name, [folder / remote.name for remote in known.validation]


def feature_files(dataset: str, features: str, root: Path) -> list[Path]:
    """One feature file for each stream of a public feature set."""
    available = _dataset(dataset).features
    if features not in available:
        raise InputError(
            f"there are no public {features} features for {dataset}: choose "
            f"features={'|'.join(available)}, or give your own with data.features=F.h5"
        )
    source, output = available[features], Path(root) / dataset / f"{features}.h5"
    files = [stream_path(output, stream) for stream in PRESETS[source.preset].widths]
    if missing := [file for file in files if not file.exists()]:
        with only_writer(missing[0], _UNWRITABLE):
            # Another run may have made them while this one waited.
            if missing := [file for file in files if not file.exists()]:
                _fetch_features(source, output, missing)
    return files


def _dataset(name: str) -> Dataset:
    if name not in DATASETS:
        raise InputError(
            f"the dataset {name} cannot be downloaded (only {some(DATASETS)} can): "
            "give data.train, data.val and data.features"
        )
    return DATASETS[name]


def _fetch_features(source: FeatureSet, output: Path, missing: list[Path]) -> None:
    folder = output.parent / "downloads"
    names = [remote.name for remote in source.files]
    try:
        paths = [download(remote, folder, _check_structure) for remote in source.files]
    except InputError as error:
        command = ["densecap", "features", "import", *names, "--preset", source.preset]
        raise InputError(
            f"{error}.\nYou can also get {' and '.join(names)} from {source.page} in a browser, "
            f"then run:\n  {shlex.join([*command, '--output', str(output)])}"
        ) from None
    staging = folder / "importing"
    shutil.rmtree(staging, ignore_errors=True)
    try:
        import_features(paths, staging / output.name, source.preset)
        for file in missing:
            if not (staging / file.name).exists():
                raise InputError(f"{some(list(map(str, paths)))}: there is no {file.stem} in it")
            (staging / file.name).replace(file)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    log.info("Imported %s. The folder %s can now be deleted.", some(names), folder)


def _check_structure(path: Path) -> None:
    with opened(path, path.parent) as entries:
        if not sum(1 for _ in entries):
            raise InputError("there are no arrays in it")
