"""The layouts of public feature sets: how arrays are named, and what they hold."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from densecap.annotations.ids import without_extension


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
    ),
    "clip_dibs": Preset("CLIP from DIBS: ID_clip.npy", r"(?P<id>.+)_clip", {"": 768}, "clip_dibs"),
    "tsp": Preset("TSP: HDF5 /ID", widths={"": 512}, extractor="tsp", step=16 / 15),
    "i3d_bmt": Preset(
        "I3D from BMT: ID_rgb.npy and ID_flow.npy",
        r"(?P<id>.+)_(?P<stream>rgb|flow)",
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


def recognise(names: Collection[tuple[str, str]]) -> Preset:
    """The naming that fits these (name, folder) pairs.

    Names tell the ids and streams. They do not tell what made the features or at what rate, so
    the result records neither.
    """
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
