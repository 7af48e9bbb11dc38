"""Noticing features of another kind where the files do not record what made them."""

import logging
from collections.abc import Sequence

import numpy as np

from densecap.features.store import Track
from densecap.inference.checkpoint import Checkpoint

log = logging.getLogger(__name__)

VIDEOS = 16  # enough to compare
_LEAST_WIDTH = 64  # in fewer channels, means agree or differ by chance
_LEAST_CORRELATION = 0.25
_MOST_RATIO = 4.0


def warn_if_unlike(model: Checkpoint, videos: Sequence[Sequence[Track]], source: object) -> None:
    """Compare some videos' tracks with the training features' statistics.

    Each extractor has its own pattern of channel means and its own size of values, and keeps
    both whatever it is shown. New kinds of video move them too, so this can only warn.
    """
    if model.bank:  # it has seen no features
        return
    fusion = model.fusion
    widths = [spec.width for spec in fusion.specs]
    trained = zip(fusion.mean.split(widths), fusion.scale.split(widths), strict=True)
    for stream, (mean, scale) in enumerate(trained):
        tracks = [tracks[stream].values for tracks in videos]
        rows = np.concatenate([values[:: len(values) // 32 + 1] for values in tracks], dtype=float)
        if difference := _difference(rows, mean.double().numpy(), float(scale.mean())):
            log.warning(
                f"{source}: stream {stream + 1} is unlike the training features ({difference}). "
                "If it comes from another extractor or normalisation, the results mean nothing."
            )


def _difference(rows: np.ndarray, mean: np.ndarray, spread: float) -> str | None:
    if len(mean) < _LEAST_WIDTH:
        return None
    ratio = np.sqrt(np.square(rows).mean() / (np.square(mean).mean() + spread**2))
    if not 1 / _MOST_RATIO < ratio < _MOST_RATIO:
        return f"its values are {ratio:.2g} times as large"
    # Centred features have no pattern to compare.
    if mean.std() > spread / 2:
        correlation = np.corrcoef(rows.mean(0), mean)[0, 1]
        if correlation < _LEAST_CORRELATION:
            return f"the correlation of their channel means is {correlation:.2f}"
    return None
