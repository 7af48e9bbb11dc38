"""Events as YouTube's and FFmpeg's chapters."""

from pathlib import Path

import av

from densecap import Event
from densecap.subtitles import render

EVENTS = [
    Event(4, 30, "Chop <b>onions</b>", 0.5),
    Event(61, 70, "A doubtful one", 0.1),
    Event(65, 90, "a=b; #1\n[CHAPTER] \\", 0.9),
    Event(80, 85, ""),
    Event(3725.9, 3800, "Serve", 0.4),
]


def test_youtubes_start_at_zero_and_last_ten_seconds():
    assert render("youtube", EVENTS, Path("v.mp4")) == (
        "0:00 Chop ‹b›onions‹/b›\n1:05 a=b; #1 [CHAPTER] \\\n1:02:05 Serve\n"
    )
    assert render("youtube", [], Path("v.mp4")) == ""


def test_ffmpeg_reads_its_own_back(tmp_path):
    (path := tmp_path / "v.ffmetadata").write_text(render("ffmetadata", EVENTS, Path("v.mp4")))
    with av.open(path, format="ffmetadata") as container:
        found = [
            (c["start"], c["end"], c["metadata"]["title"].strip()) for c in container.chapters()
        ]
    assert found == [
        (4000, 61000, "Chop <b>onions</b>"),
        (61000, 65000, "A doubtful one"),
        (65000, 3725900, "a=b; #1 [CHAPTER] \\"),
        (3725900, 3800000, "Serve"),
    ]
