"""What a few videos show about how a whole stream is stored."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from densecap.errors import InputError
from densecap.features.padding import Padding, find_padding
from densecap.features.store import FeatureStore, Track

_VIDEOS = 48
_MOST_VALUES = 1 << 24  # read for the survey


def survey(store: FeatureStore) -> Padding | None:
    """Refuse a stream that is stored as (width, rows), and find its padding."""
    names = store.ids[:: len(store.ids) // _VIDEOS + 1]
    shapes: dict[str, tuple[int, ...]] = {}
    tracks: list[Track] = []
    for name in names:
        with suppress(InputError):  # a faulty video is refused if it is used
            shapes[name] = store.shape(name)
            if sum(track.values.size for track in tracks) < _MOST_VALUES:
                tracks.append(store.read(name))
    shapes = {name: shape for name, shape in shapes.items() if len(shape) == 2}
    timed = any(track.times is not None for track in tracks)
    if not timed and _is_transposed(list(shapes.values()), [track.values for track in tracks]):
        name, shape = next(iter(shapes.items()))
        raise InputError(
            f"{store.path}: its features seem to be stored as (width, rows), as video {name}'s "
            f"{shape}: turn them with `densecap features import FILE --transpose --output F.h5`"
        )
    if timed and len(set(shapes.values())) > 1:
        return None
    padding = find_padding([track.values for track in tracks])
    return None if timed and padding and padding.repeats else padding


def _is_transposed(shapes: Sequence[tuple[int, ...]], sample: Sequence[np.ndarray]) -> bool:
    firsts, seconds = {shape[0] for shape in shapes}, [shape[1] for shape in shapes]
    if len(firsts) != 1:
        return False
    if len(set(seconds)) > 1:  # and not for one odd video
        return len(shapes) > 2 and 2 * max(map(seconds.count, seconds)) <= len(seconds)
    # Where all have one shape, only the values tell: a channel changes less from one moment to
    # the next than it differs from the next channel.
    (first,) = firsts
    if not sample or first < 256 or (first % 128 and first != 500):
        return False
    if seconds[0] == 1:
        return True
    down, across = (
        sum(np.abs(np.diff(values.astype(np.float64), axis=axis)).mean() for values in sample)
        for axis in (0, 1)
    )
    return bool(first > seconds[0] and across < 0.8 * down)
