"""The checkpoint of a model that needs no training."""

from collections.abc import Mapping
from typing import Any

from densecap.data.tokenizer import Words
from densecap.features.streams import Streams
from densecap.inference.checkpoint import Checkpoint
from densecap.models import Sizes
from densecap.models.model import build_model
from densecap.models.vlm import SPOKEN_LINES, VIDEOS
from densecap.sources.fusion import Fusion
from densecap.sources.sources import Sources

_NO_WINDOW = 1e9  # seconds


def pretrained_checkpoint(proposals: Mapping[str, Any], options: Mapping[str, Any]) -> Checkpoint:
    """`model=vlm` with these options."""
    sources = Sources({"name": "clip_l14"}, [{"name": VIDEOS}, {"name": SPOKEN_LINES}], blind=False)
    sources.features.fusion = Fusion.measure(Streams([]), [], 1)
    sizes = Sizes(1, 1, 0.0, 0, 1, 1, 1.0, 1, Words.build([], 1), sources.widths)
    model = build_model(
        {"model": {**options, "name": "vlm"}, "proposals": {"name": "changes", **proposals}}, sizes
    )
    return Checkpoint(model, sources, {"name": "greedy"}, _NO_WINDOW, {})
