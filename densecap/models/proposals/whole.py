"""Single-clip captioning: every video is one event."""

from torch import Tensor

from densecap.data.batch import GroundTruth
from densecap.models.parts import Encoded, Proposals, Proposed, Sizes
from densecap.registry import register


@register("proposals", "whole")
class WholeClip(Proposals):
    """In training, each annotated span is cut out as a clip of its own."""

    finds_events = False
    capturable = True

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()

    def loss(self, video: Encoded, truth: GroundTruth) -> Tensor:
        return video.duration.new_zeros(())

    def propose(self, video: Encoded) -> Proposed:
        ones = video.duration.new_ones(len(video.duration), 1)
        return Proposed(ones[..., None] * ones.new_tensor([0, 1]), ones, ones.bool())
