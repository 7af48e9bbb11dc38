"""The layouts of public feature sets: how arrays are named, and what they hold."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Self

from densecap.annotations.ids import without_extension
from densecap.errors import some


@dataclass(frozen=True)
class Preset:
    """`pattern` finds the `id`, and the `stream` if there are several, in an array's name."""

    summary: str
    pattern: str = r"(?P<id>.+)"
    widths: dict[str, int | None] = field(default_factory=lambda: {"": None})
    extractor: str | None = None
    step: float | None = None
    # Where the step is only nominal, spreading the rows over the video places them better.
    exact_step: bool = True
    id_in_folder: bool = False
    resize: str | None = None  # what scaled the frames, if that is known

    def choosing(self, key: str) -> Self:
        """For videos of several arrays, of which the one named `key` is wanted."""
        name = key.rpartition("/")[2]
        stream = name if name in self.widths or name in _I3D else ""
        ending = re.escape(key.removesuffix(stream)) + (f"(?P<stream>{stream})" if stream else "")
        return replace(
            self,
            summary=f"--key {key}",
            pattern=f"(?P<id>.+)[_/]{ending}",
            widths={stream: self.widths.get(stream)},
            id_in_folder=False,
        )

    def parse(self, name: str, folder: str = "") -> tuple[str, str] | None:
        """The video id and stream of an array, or None if it is no part of this layout."""
        path = f"{folder}/{name}" if self.id_in_folder else name
        if not (match := re.fullmatch(self.pattern, path, re.DOTALL)):
            return None
        return without_extension(match["id"]), match.groupdict().get("stream", "")


_I3D: dict[str, int | None] = {"rgb": 1024, "flow": 1024}

PRESETS = {
    "plain": Preset("one array a video, named by its id"),
    "clip_l14": Preset(
        "CLIP L/14 from CM2 or Vid2Seq: clipvitl14.pth or ID.mp4.npy",
        widths={"": 768},
        extractor="clip_l14",
        step=1.0,
        resize="ffmpeg",
    ),
    "clip_dibs": Preset("CLIP from DIBS: ID_clip.npy", r"(?P<id>.+)_clip", {"": 768}, "clip_dibs"),
    "tsp": Preset("TSP: HDF5 /ID", widths={"": 512}, extractor="tsp", step=16 / 15),
    "i3d_bmt": Preset(
        "I3D from BMT: ID_rgb.npy and ID_flow.npy",
        r"(?P<id>.+?)(?<!/i3d_features)[_/](?P<stream>rgb|flow)",
        _I3D,
        "i3d",
        2.56,
    ),
    "i3d_mdvc": Preset(
        "I3D from MDVC: HDF5 /ID/i3d_features/rgb and flow",
        r"(?P<id>.+)/i3d_features/(?P<stream>rgb|flow)",
        _I3D,
        "i3d",
        0.96,
    ),
    "vggish": Preset(
        "VGGish from BMT: ID.npy", r"(?P<id>.+?)(?:_vggish)?", {"": 128}, "vggish", 0.96
    ),
    "c3d": Preset(
        "C3D: HDF5 /ID/c3d_features or ID.npy", r"(?P<id>.+?)(?:/c3d_features)?", {"": 500}, "c3d"
    ),
    "tsn": Preset(
        "TSN: ID_resnet.npy and ID_bn.npy",
        r"(?P<id>.+)_(?P<stream>resnet|bn)",
        {"resnet": 2048, "bn": 1024},
        "tsn",
        0.5,
        exact_step=False,
    ),
    "resnet34_youcook2": Preset(
        "YouCook2's ResNet-34: ID/0001/resnet_34_feat_mscoco.csv",
        r"(?:.*/)?(?P<id>[^/]+)/0001/resnet_34_feat_mscoco",
        {"": 512},
        "resnet34_youcook2",
        id_in_folder=True,
    ),
}


def recognise(names: Collection[tuple[str, str]], timed: Collection[str]) -> Preset:
    """The naming that fits these (name, folder) pairs, of which the videos `timed` have timestamps.

    Names tell the ids and streams. They do not tell what made the features or at what rate, so
    the result records neither.
    """
    endings = {_ending(name, timed) for name, _ in names}
    if all(endings):
        streams = sorted(endings, key=lambda ending: (ending != "rgb", ending))
        named = len(streams) > 1 or streams[0] in _I3D
        group = f"({'?P<stream>' if named else '?:'}{'|'.join(streams)})"
        summary = f"video_features: {some([f'ID_{stream}' for stream in streams])}"
        return Preset(summary, f"(?P<id>.+?)[_/]{group}", dict.fromkeys(streams if named else [""]))
    for preset in PRESETS.values():
        parsed = [preset.parse(*name) for name in names]
        if preset.id_in_folder:
            fits = any(parsed)
        else:
            # Only an ending that every name has is taken for one: `ski_clip` may be an id.
            pairs = zip(parsed, names, strict=True)
            fits = all(found and found[0] != without_extension(name) for found, (name, _) in pairs)
        if fits:
            widths = dict.fromkeys(preset.widths)
            return Preset(preset.summary, preset.pattern, widths, id_in_folder=preset.id_in_folder)
    return PRESETS["plain"]


def _ending(name: str, videos: Collection[str]) -> str:
    """What follows a video's id in the name of one of its arrays, as `rgb` in `garden_rgb`."""
    for mark in reversed(list(re.finditer(r"[_/](?=\w+\Z)", name))):
        if name not in videos and name[: mark.start()] in videos:
            return name[mark.end() :]
    return ""
