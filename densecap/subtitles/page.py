"""One HTML file with the player, a timeline and the sentences. It loads nothing but the video."""

import os
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from urllib.parse import quote

from densecap.events import Event
from densecap.subtitles.cues import one_line


def page(events: Sequence[Event], video: Path, folder: Path) -> str:
    """`events` are in order of their starts; `folder` is where the page will be saved."""
    bars, rows = [], []
    for number, (event, lane) in enumerate(zip(events, _lanes(events), strict=True), start=1):
        sentence = escape(one_line(event.sentence))
        span = f"{_clock(event.start)} – {_clock(event.end)}"
        start, end = f"{event.start:.3f}", f"{event.end:.3f}"
        score = "" if event.score is None else f"{event.score:.2f}"
        bars.append(
            f'<button tabindex="-1" style="--start:{start};--end:{end};grid-row:{lane + 1}" '
            f'title="{span} {sentence}">{number}</button>'
        )
        rows.append(
            f'<li><button data-start="{start}" data-end="{end}"><b>{number}</b><time>{span}</time>'
            f'<span dir="auto">{sentence}</span><small title="Score">{score}</small></button></li>'
        )
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=_asset("page.js"),
        name=escape(one_line(video.name)),
        source=link(video, folder),
        duration=f"{max([0.001, *(event.end for event in events)]):.3f}",
        bars="\n".join(bars),
        rows="\n".join(rows) or "<li>No events were found.</li>",
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def link(video: Path, folder: Path) -> str:
    """A relative URL, so that the page and its video can be moved or shared together."""
    video = video.parent.resolve() / video.name
    try:
        relative = os.path.relpath(video, folder.resolve())
    except ValueError:  # on another Windows drive
        return video.as_uri()
    return quote(os.fsencode(Path(relative).as_posix()))


def _lanes(events: Sequence[Event]) -> list[int]:
    """Put each event in the first lane of the timeline that is free when it starts."""
    ends: dict[int, float] = {}
    lanes = []
    for event in events:
        lane = next((lane for lane, end in ends.items() if end <= event.start), len(ends))
        ends[lane] = event.end
        lanes.append(lane)
    return lanes


def _clock(seconds: float) -> str:
    minutes, whole = divmod(max(0, round(seconds)), 60)
    return (
        f"{minutes}:{whole:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{whole:02}"
    )
