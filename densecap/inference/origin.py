"""What a checkpoint and its inputs say about how predictions were made."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Literal

from densecap.events import Annotations, Origin
from densecap.features.store import FeatureSpec
from densecap.inference.checkpoint import Checkpoint
from densecap.inference.predictor import Given


def describe_origin(
    checkpoint: Checkpoint,
    specs: Sequence[FeatureSpec],
    videos: Annotations,
    given: Given | None,
    without_features: Sequence[str],
) -> Origin:
    """`specs` are those of the features that were read, and `given` has the ids of `videos`."""
    return Origin(
        _source_of(given, videos),
        tuple(without_features),
        pretrained_weights(checkpoint, specs),
        checkpoint.history.get("selected_on") or _selected_by_default(checkpoint),
    )


def pretrained_weights(
    checkpoint: Checkpoint, specs: Sequence[FeatureSpec] = ()
) -> tuple[str, ...]:
    """The names of the extractors, as far as they are recorded, and of pretrained components."""
    names = [*checkpoint.history.get("pretrained", ())]
    # The demo's features are generated, not extracted.
    names += [s.extractor for s in (*checkpoint.fusion.specs, *specs) if s.extractor != "demo"]
    names += checkpoint.sources.pretrained()
    published = (
        PurePath(name) for part in checkpoint.model.components() for name in part.pretrained()
    )
    names += [name.name if name.is_absolute() else name.as_posix() for name in published]
    return tuple(dict.fromkeys(str(name) for name in names if name))


def _source_of(given: Given | None, videos: Annotations) -> Literal["predicted", "true", "given"]:
    """Given events are the true ones if the annotations have them. A model's carry scores."""
    if given is None:
        return "predicted"
    for name, events in given.items():
        spans = [{(e.start, e.end) for e in each} for each in (events, videos[name].events)]
        if spans[0] != spans[1] or any(event.score is not None for event in events):
            return "given"
    return "true"


def _selected_by_default(checkpoint: Checkpoint) -> str | None:
    """A run that recorded no history chose on its holdout, or else on its validation videos."""
    if not (data := checkpoint.config.get("data")):
        return None
    if data.get("holdout"):
        return "holdout"
    return "validation" if data.get("val") and data.get("features") else "last epoch"
