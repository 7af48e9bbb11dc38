"""Rebuilding the extractors that made a model's training features."""

from collections.abc import Sequence
from dataclasses import replace

from densecap.errors import InputError
from densecap.extract.extractor import Extractor
from densecap.extract.loading import extractor_for
from densecap.extract.weights import CLIP, I3D
from densecap.files import PathLike
from densecap.sources.fusion import Fusion


def extractors_for(
    fusion: Fusion,
    names: Sequence[str],
    fps: float | None,
    weights: Sequence[PathLike],
    raft_weights: PathLike | None,
    device: str | None,
) -> list[Extractor]:
    """One extractor a stream. `names` and `fps` fill in what the checkpoint does not record."""
    specs = fusion.specs
    for option, values in (("--extractor", names), ("--weights", weights)):
        if values and len(values) != len(specs):
            raise InputError(f"the model reads {len(specs)} streams: give {option} once for each")
    if fps is not None and not fps > 0:
        raise InputError("--fps must be above 0")
    if names:
        specs = [replace(spec, extractor=name) for spec, name in zip(specs, names, strict=True)]
    if fps:
        specs = [replace(spec, step=1 / fps) for spec in specs]
    specs = [new.resized_by(old.resize) for new, old in zip(specs, fusion.specs, strict=True)]
    fusion.check(specs, "--extractor and --fps")
    if not all(spec.extractor for spec in specs):
        raise InputError(
            "the checkpoint does not record what made its training features: name the extractor "
            "with --extractor (such as clip_b32, clip_l14 or i3d), and its rate with --fps"
        )
    for spec, profile in zip(specs, fusion.profiles, strict=False):
        if profile.centred and spec.extractor in (*CLIP, *I3D):
            raise InputError(
                f"the model's {spec.extractor} features were centred or standardised before "
                "training, and the checkpoint cannot tell by how much: train on them as they were "
                "extracted, or treat new features likewise and use `densecap predict`"
            )
    extractors = [
        extractor_for(
            spec,
            weights=weights[stream] if weights else None,
            raft_weights=raft_weights if spec.extractor == "i3d_flow" else None,
            device=device,
        )
        for stream, spec in enumerate(specs)
    ]
    fusion.check([extractor.spec for extractor in extractors], "the extractor")
    return extractors
