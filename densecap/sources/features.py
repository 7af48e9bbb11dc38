"""The rows that every model is given, from feature files."""

import logging
from collections.abc import Sequence
from typing import Any

from densecap.data.batch import Inputs
from densecap.data.batches import Examples
from densecap.data.timeline import Clip
from densecap.features.streams import Streams
from densecap.models.parts import Decoding, Sizes
from densecap.registry import register
from densecap.sources import resemblance
from densecap.sources.fusion import Fusion
from densecap.sources.rows import Rows, StoredRows

log = logging.getLogger(__name__)


@register("features", "clip_l14")
@register("features", "i3d")
@register("features", "tsp")
@register("features", "tsn")
class Features:
    """The files of `data.features` or, for a named dataset, its published set of this name."""

    trains_on_files = True
    holds_captions = False
    is_resumed = False  # from the run's own checkpoint, so its scaling stands whatever is measured
    fusion: Fusion

    def fit(self, examples: Examples, streams: Streams, rows: int, start: Features | None) -> Rows:
        """Measure the training clips, and return their rows. `start` is a trained model's."""
        clips = [clip for clip in examples.clips if clip.video in streams]
        self.fusion = Fusion.measure(streams, clips, rows)
        other = start.fusion if start and not start.is_resumed else None
        if other and (difference := self._unlike(other, streams, clips)):
            log.warning(f"Fine-tuning on other features: {difference}")
        elif start and start.trains_on_files:
            self.fusion = start.fusion.continued_by(self.fusion)
        return StoredRows(streams, self.fusion, examples.clips)

    def predicting(self, inputs: Inputs, decoding: Decoding) -> tuple[Inputs, Decoding]:
        """What the model is to predict from, given rows from files that are on its device."""
        return inputs, decoding

    def state(self) -> dict[str, Any]:
        return self.fusion.state()

    def load_state(self, state: dict[str, Any], sizes: Sizes) -> None:
        self.fusion = Fusion.from_state(state, sizes.rows)

    def _unlike(self, old: Fusion, streams: Streams, clips: Sequence[Clip]) -> str | None:
        sample = clips[:: len(clips) // resemblance.VIDEOS + 1]
        return old.difference(self.fusion.specs) or resemblance.difference(
            old, [streams.read(clip.video) for clip in sample]
        )
