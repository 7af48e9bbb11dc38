"""Whether a run can go on: with the same data, and not to an end that it has already passed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from densecap.config.schema import Config
from densecap.errors import InputError, some
from densecap.inference.checkpoint import Checkpoint, read_file
from densecap.training import folder as folders
from densecap.training.preparation import prepare
from densecap.training.record import NO_FEATURES, VALIDATION, Entry, Record
from densecap.training.splits import Splits


def refuse_going_back(folder: Path, config: Config) -> None:
    last = folder / folders.LAST
    if not last.is_file():
        if (folder / folders.METRICS).is_file():
            raise InputError(
                f"{last} is gone, so resuming would train the finished run again from its start: "
                f"restore it, or start a new run with init_from={folder / folders.BEST}"
            )
        return
    state = read_file(last)
    for key, done in (("max_epochs", state["epoch"] + 1), ("max_steps", state["global_step"])):
        if isinstance(limit := config.trainer.get(key), int) and 0 <= limit < done:
            raise InputError(
                f"trainer.{key}={limit}: {folder} has already trained for {done:,} "
                f"{key.removeprefix('max_')}. Give at least that many, or start a new run"
            )


def refuse_other_data(
    folder: Path, config: Config, splits: Splits, record: Record, last: Checkpoint | None
) -> None:
    """Files may have moved or been reformatted, but must hold what the run began with."""
    before = folders.read_provenance(folder)
    if "videos" in before:
        changes = _changes(before, config, record)
    else:
        changes = _changes_without_record(before, config, splits)
        if last and not changes:
            changes = _changes_of_model(last, config, splits)
    if changes:
        raise InputError(
            f"the data has changed since {folder} began: {'; '.join(changes)}. Restore it (and "
            "give its paths, if it has moved), or start a new run with "
            f"init_from={folder / folders.LAST}"
        )


def _changes(before: Mapping[str, Any], config: Config, record: Record) -> list[str]:
    data, changes = config.data, []
    for role, now in record.items():
        was = {name: Entry(*video) for name, video in before["videos"][role].items()}
        both = [name for name in now if name in was]
        # Validation videos may be extracted later, unless their scores choose the checkpoint.
        late = role == VALIDATION != config.select_on
        known = [name for name in both if not (late and was[name].features == NO_FEATURES)]
        annotations = some(data.val) if role == VALIDATION else data.train
        features = some(data.features)
        kinds = {
            f"are new in {annotations} or {features}": [name for name in now if name not in was],
            f"are gone from {annotations} or {features}": [n for n in was if n not in now],
            f"have other events in {annotations}": [
                name for name in both if now[name].events != was[name].events
            ],
            "have another duration": [n for n in known if now[n].duration != was[n].duration],
            f"have other features in {features}": [
                name for name in known if now[name].features != was[name].features
            ],
        }
        changes += [f"{role} videos {what} ({some(ids)})" for what, ids in kinds.items() if ids]
    if before["given_events"] != folders.given_events_hash(config):
        changes.append(f"data.events={data.events} is another file")
    for name, digest in folders.source_hashes(config).items():
        if before.get("sources", {}).get(name) != digest:
            changes.append(f"{config.sources[name]['path']} is another file")
    return changes


def _changes_without_record(before: Mapping[str, Any], config: Config, splits: Splits) -> list[str]:
    """Older folders have their annotation files' hashes, and their videos without features."""
    hashes, changes = folders.annotation_hashes(config), []
    if other := [p for p in hashes if hashes[p] not in before.get("annotations", hashes).values()]:
        changes.append(f"{some(other)} is not one of its files")
    for role, was in before.get("videos_without_features", {}).items():
        now = splits.missing.get(role, [])
        late = role == VALIDATION != config.select_on
        if names := sorted({*now} - {*was} if late else {*now} ^ {*was}):
            changes.append(f"{role} videos have gained or lost their features ({some(names)})")
    return changes


def _changes_of_model(last: Checkpoint, config: Config, splits: Splits) -> list[str]:
    """Where there is no record, the same data gives the same sizes, words and statistics."""
    # A fine-tuned model has the words and statistics of another's data.
    today, _ = prepare(config, splits, last if config.init_from else None)
    was, now = last.model.sizes, today.model.sizes
    if (was.captions, was.mean_events) != (now.captions, now.mean_events):
        return [f"it had {was.captions:,} training events, and now has {now.captions:,}"]
    if last.tokenizer.state() != today.tokenizer.state():
        return ["the training captions give another vocabulary"]
    shift = (today.fusion.mean - last.fusion.mean) / last.fusion.scale
    if shift.abs().max() > 1e-4 or not torch.allclose(today.fusion.scale, last.fusion.scale, 1e-4):
        return [f"the training features in {some(config.data.features)} have other statistics"]
    return []
