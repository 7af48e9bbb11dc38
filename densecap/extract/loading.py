"""An extractor from its name, or from the record of what made a feature file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from densecap.errors import InputError
from densecap.extract.clip import clip_backbone
from densecap.extract.extractor import Extractor, Sampling
from densecap.extract.i3d import i3d_backbone
from densecap.extract.weights import CLIP, I3D, RAFT, Clip, Published, sha256
from densecap.features.tracks import FeatureSpec
from densecap.files import PathLike
from densecap.hardware import choose_device

PUBLIC = "public"
I3D_FPS, I3D_STACK = 25, 64
MAX_FPS = 240
STACKS = range(9, 257)  # I3D halves time three times and needs two steps to be left


def load_extractor(
    name: str,
    *,
    fps: float | None = None,
    stack: int | None = None,
    resize: str = "pil",
    weights: PathLike | None = None,
    raft_weights: PathLike | None = None,
    device: str | None = None,
) -> Extractor:
    """Load `clip_b32`, `clip_b16`, `clip_l14`, `i3d`, `i3d_flow` or a model that timm lists.

    `fps` frames are taken a second: 1 by default, or 25 for I3D, which makes one row of each
    `stack` of them (64). Weights are downloaded unless their files are given. Frames are
    resized by `pil`, or by `ffmpeg` as they were for the published CLIP L/14 features.
    """
    name = _known(name)
    files = _weights(name, weights, raft_weights)
    return _build(name, _sampling(name, fps, stack), resize, files, device)


def extractor_for(
    spec: FeatureSpec,
    *,
    weights: PathLike | None = None,
    raft_weights: PathLike | None = None,
    device: str | None = None,
) -> Extractor:
    """Rebuild the extractor that made features with this spec.

    A spec may come from a stranger's file. It only chooses among known models and rates, and its
    hashes are only compared: nothing in it is ever imported, opened or fetched.
    """
    if spec.extractor is None:
        raise InputError("the features do not record what made them: name it with --extractor")
    name = _known(spec.extractor)
    given = _weights(name, weights, raft_weights)
    for key, file in given.items():
        if key in spec.settings:
            file.check(spec.settings[key], f"--{key.replace('_', '-')}")

    step = spec.step
    if step is not None and not (isinstance(step, int | float) and 0 < step < 1e6):
        raise InputError(f"the features' step, {step!r}, is not a number of seconds")
    fps, stack = spec.settings.get("fps"), spec.settings.get("stack")
    if fps is None and step is not None:  # imported features; the public I3D sets are at 25 fps
        fps, stack = (I3D_FPS, round(step * I3D_FPS)) if name in I3D else (1 / step, None)
    extractor = _build(name, _sampling(name, fps, stack), spec.resize, given, device)
    if extractor.spec.width != spec.width:
        raise InputError(
            f"{name} makes rows of width {extractor.spec.width}, so it is not what made features "
            f"of width {spec.width}"
        )
    return extractor


@dataclass(frozen=True)
class _Weights:
    """The user's file, if any, and the public one that is used otherwise (timm finds its own)."""

    path: Path | None
    public: Clip | Published | None

    def __post_init__(self) -> None:
        if self.path is not None and not self.path.is_file():
            raise InputError(f"{self.path}: there is no such file of weights")

    def identity(self) -> str:
        if self.path is None or (self.public and self.public.matches(self.path)):
            return PUBLIC
        return f"sha256:{sha256(self.path)}"

    def check(self, recorded: object, option: str) -> None:
        if recorded == self.identity():
            return
        if recorded == PUBLIC:
            raise InputError(
                f"the features were made with the public weights, not {self.path}: "
                f"leave out {option}"
            )
        raise InputError(
            f"the features were made with weights from a file ({recorded}), not "
            f"{self.path or 'the public ones'}: give that file with {option}"
        )

    def file(self) -> Path:
        if self.path is not None:
            return self.path
        assert self.public is not None
        return self.public.download()


def _known(name: str) -> str:
    if name in (*CLIP, *I3D):
        return name
    from densecap.extract.images import catalogue_name  # timm takes seconds to import

    if listed := catalogue_name(str(name)):
        return listed
    raise InputError(
        f"cannot extract {name!r} features: the extractors are {', '.join([*CLIP, *I3D])} and the "
        "models of timm.list_models(), such as resnet50.a1_in1k"
    )


def _sampling(name: str, fps: object, stack: object) -> Sampling:
    if fps is None:
        fps = I3D_FPS if name in I3D else 1
    if not isinstance(fps, int | float) or not 0 < fps <= MAX_FPS:
        raise InputError(f"fps must be above 0 and at most {MAX_FPS}, not {fps!r}")
    if name not in I3D:
        if stack is not None:
            raise InputError(f"{name} sees one frame at a time: --stack is for I3D")
        return Sampling(float(fps))
    if stack is None:
        stack = I3D_STACK
    if not isinstance(stack, int) or stack not in STACKS:
        raise InputError(f"I3D takes stacks of {STACKS[0]} to {STACKS[-1]} frames, not {stack!r}")
    return Sampling(float(fps), stack, extra=int(name == "i3d_flow"))


def _weights(name: str, own: PathLike | None, raft: PathLike | None) -> dict[str, _Weights]:
    files = {"weights": _Weights(Path(own) if own else None, CLIP.get(name) or I3D.get(name))}
    if name == "i3d_flow":
        files["raft_weights"] = _Weights(Path(raft) if raft else None, RAFT)
    elif raft is not None:
        raise InputError(f"{name} uses no optical flow: --raft-weights is for i3d_flow")
    return files


def _build(
    name: str,
    sampling: Sampling,
    resize: str,
    files: Mapping[str, _Weights],
    device_name: str | None,
) -> Extractor:
    if resize != "pil" and not (resize == "ffmpeg" and name in CLIP):
        raise InputError(f"frames are resized by pil, or for CLIP by ffmpeg, not by {resize!r}")
    device = choose_device(device_name)
    settings: dict[str, object] = {key: file.identity() for key, file in files.items()}
    settings["fps"] = sampling.fps
    if name in CLIP:
        backbone = clip_backbone(name, files["weights"].file(), device)
    elif name in I3D:
        settings["stack"] = sampling.stack
        raft = files["raft_weights"].file() if "raft_weights" in files else None
        backbone = i3d_backbone(files["weights"].file(), raft, device)
    else:
        from densecap.extract.images import timm_backbone

        backbone = timm_backbone(name, files["weights"].path, device)
    spec = FeatureSpec(backbone.width, name, sampling.step, settings).resized_by(resize)
    backbone = replace(backbone, framing=replace(backbone.framing, by_ffmpeg=resize == "ffmpeg"))
    return Extractor(spec, backbone, sampling, device)
