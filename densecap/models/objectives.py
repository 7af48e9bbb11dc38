"""What a captioner is trained to minimise."""

from densecap.data.batch import Captions, Spans
from densecap.models.parts import Captioner, Component, Encoded, Loss, Sizes
from densecap.registry import register


@register("objective", "supervised")
class Objective(Component):
    """The captioner's own loss on the true captions. Other objectives subclass this one."""

    capturable = True

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes

    def loss(self, captioner: Captioner, video: Encoded, spans: Spans, captions: Captions) -> Loss:
        return captioner.loss(video, spans, captions)
