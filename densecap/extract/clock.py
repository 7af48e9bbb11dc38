"""Breaks in a video's timestamps, told apart from the pauses of a variable frame rate."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from densecap.errors import InputError

_JITTER = 0.25  # seconds by which sloppy timestamps may step back
_LEAST_JUMP = 10.0  # seconds; as in FFmpeg
_LEAST_FRAMES_SKIPPED = 50
# Where the container promises an unbroken clock, only a gap that dwarfs the pictures is in doubt.
_LEAST_DOUBTFUL, _DWARFS = 120.0, 10
_CLOSE = "`ffmpeg -i IN -an -vf setpts=N/FRAME_RATE/TB OUT.mp4`"


@dataclass(frozen=True)
class Packets:
    """A picture's packets in decoding order, with times in seconds."""

    shown_at: np.ndarray
    decoded_at: np.ndarray
    keys: np.ndarray
    torn: np.ndarray  # the container's own count of packets breaks here
    sound: np.ndarray  # when each packet of sound is played


def shifts_to_join(packets: Packets, joinable: bool) -> np.ndarray:
    """Seconds to add to each packet's time, so that joined recordings follow one another.

    Only a `joinable` container, such as MPEG-TS, may restart its clock. Any other break is refused.
    """
    shown_at, shifts = packets.shown_at, np.zeros(len(packets.shown_at))
    clock = np.sort(shown_at)
    if joinable and not np.isnan(packets.decoded_at).any():
        clock = packets.decoded_at
    else:
        joinable = False
        _refuse_reset(shown_at, packets.keys)
    steps = np.diff(clock)
    if not (steps > 0).any():
        return shifts
    usual = np.median(steps[steps > 0])
    long = steps > max(_LEAST_JUMP, _LEAST_FRAMES_SKIPPED * usual)
    pictures = steps[~long].clip(min=0).sum()
    joins = [*np.flatnonzero(steps < -_JITTER)]
    for before in np.flatnonzero(long):
        start, end = clock[before : before + 2]
        if (abs(packets.sound - (start + end) / 2) < (end - start) / 4).any():
            continue  # the sound goes on, so the picture stands still
        if joinable and packets.torn[max(0, before - 2) : before + 2].any():
            joins.append(before)
        elif (joinable and packets.keys[before + 1]) or (
            end - start > max(_LEAST_DOUBTFUL, _DWARFS * pictures)
        ):
            raise InputError(
                f"its timestamps jump by {end - start:,.0f} s, at {start - clock[0]:,.0f} s. If "
                f"recordings were joined there, close the gap with {_CLOSE}; if the picture "
                "stands still, fill it with `ffmpeg -i IN -vf fps=25 OUT.mp4`"
            )
    parts = np.split(np.arange(len(shifts)), sorted(before + 1 for before in joins))
    for earlier, part in pairwise(parts):
        end = (shown_at[earlier] + shifts[earlier]).max() + usual
        shifts[part] = end - shown_at[part].min()
    return shifts


def _refuse_reset(shown_at: np.ndarray, keys: np.ndarray) -> None:
    """Frames are stored out of order, but a keyframe is shown after all that are stored before."""
    reached = np.maximum.accumulate(shown_at)
    if len(resets := np.flatnonzero(keys & (shown_at < reached - _JITTER))):
        raise InputError(
            f"its timestamps start again at {reached[resets[0]] - shown_at.min():,.0f} s, as when "
            f"recordings are joined: give the parts separately, or renumber it with {_CLOSE}"
        )
