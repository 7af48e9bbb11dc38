import json
import os
import re
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote_to_bytes, urljoin, urlsplit

import av
import numpy as np
import pytest
import srt
import webvtt
from awkward_text import AWKWARD
from hypothesis import given
from hypothesis import strategies as st

from densecap.annotations.predictions import parse_predictions
from densecap.errors import InputError
from densecap.events import Event
from densecap.subtitles import FORMATS, render
from densecap.subtitles.cues import WORD_JOINER, one_line

VIDEO = Path("clip.mp4")
sentences = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=8), max_size=3).map("".join)
events = st.lists(
    st.builds(
        lambda start, length, sentence: Event(start, start + length, sentence),
        st.floats(0, 90000),
        st.floats(0, 500),
        sentences.filter(lambda sentence: WORD_JOINER not in sentence),
    ),
    max_size=6,
)


def assert_cues(cues, events):
    ordered = sorted(events, key=lambda event: (event.start, event.end))
    spoken = [event for event in ordered if one_line(event.sentence)]
    assert [text for _, _, text in cues] == [one_line(event.sentence) for event in spoken]
    for (start, end, _), event in zip(cues, spoken, strict=True):
        assert start < end
        assert (start, end) == pytest.approx((event.start, event.end), abs=0.0016)


def test_ordinary_files():
    two = [Event(3599.9996, 3725.5, "He  sits.\n"), Event(0, 1.25, "A man runs.", 0.5)]
    assert render("vtt", two, VIDEO, None) == (
        "WEBVTT\n\n00:00:00.000 --> 00:00:01.250\nA man runs.\n\n"
        "01:00:00.000 --> 01:02:05.500\nHe sits.\n"
    )
    assert render("srt", two, VIDEO, None) == (
        "1\n00:00:00,000 --> 00:00:01,250\nA man runs.\n\n"
        "2\n01:00:00,000 --> 01:02:05,500\nHe sits.\n\n"
    )
    assert parse_predictions(json.loads(render("json", two, VIDEO, None))) == {"clip": two[::-1]}
    with pytest.raises(InputError, match=", ".join(FORMATS)):
        render("doc", two, VIDEO, None)


@given(events)
def test_webvtt_reads_back(events):
    def seconds(stamp):
        return np.dot(stamp.to_tuple(), [3600, 60, 1, 0.001])

    cues = webvtt.from_string(render("vtt", events, VIDEO, None))
    assert_cues([(seconds(c.start_time), seconds(c.end_time), c.text) for c in cues], events)


@given(events)
def test_srt_reads_back(events):
    cues = [
        (cue.start.total_seconds(), cue.end.total_seconds(), cue.content.replace(WORD_JOINER, ""))
        for cue in srt.parse(render("srt", events, VIDEO, None))
    ]
    assert_cues(cues, events)


@given(events)
def test_json_keeps_sentences_exactly(events):
    records = json.loads(render("json", events, VIDEO, None))["results"]["clip"]
    assert sorted((*record["timestamp"], record["sentence"]) for record in records) == sorted(
        (event.start, event.end, event.sentence) for event in events
    )


@pytest.mark.parametrize("format", ["vtt", "srt"])
def test_ffmpeg_shows_markup_as_text(tmp_path, format):
    awkward = [Event(n, n + 1, sentence) for n, sentence in enumerate(AWKWARD)]
    path = tmp_path / f"a.{format}"
    path.write_text(render(format, awkward, VIDEO, path), encoding="utf-8")
    with av.open(str(path)) as container:
        lines = [cue.ass.decode() for p in container.demux() if p.size for cue in p.decode()]
    # FFmpeg turns cues into ASS, with escapes of its own for braces and backslashes.
    shown = [line.split(",", 8)[8].replace("\\{{}", "{").replace(WORD_JOINER, "") for line in lines]
    assert shown == [one_line(sentence) for sentence in AWKWARD]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements = []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.elements.append({"tag": tag, "text": "", **dict(attrs)})

    def handle_data(self, data):
        if self.elements:
            self.elements[-1]["text"] += data

    def all(self, tag):
        return [element for element in self.elements if element["tag"] == tag]


@given(events)
def test_sentences_add_no_markup_to_the_page(events):
    page = Page(render("html", events, VIDEO, None))
    plain = Page(render("html", [Event(e.start, e.end, "x") for e in events], VIDEO, None))
    assert [(e["tag"], list(e)) for e in page.elements] == [
        (e["tag"], list(e)) for e in plain.elements
    ]
    shown = [span["text"] for span in page.all("span")]
    assert sorted(shown) == sorted(one_line(event.sentence) for event in events)


@pytest.mark.parametrize("name", ["a b#1?.mp4", "javascript:x.mp4", '"><b>%20é.mp4', "\udce9.mp4"])
@pytest.mark.parametrize("folder", [".", "pages/deep"])
def test_the_page_links_to_its_video_and_nothing_else(tmp_path, name, folder):
    output = tmp_path / folder / "page.html"
    text = render("html", [], tmp_path / name, output)
    [source] = [element["src"] for element in Page(text).elements if "src" in element]
    target = urlsplit(urljoin(output.as_uri(), source))
    assert unquote_to_bytes(target.path) == os.fsencode(tmp_path / name)
    assert str(tmp_path).encode() not in text.encode() and "http" not in text
    assert "No events" in text


def test_overlapping_events_get_lanes_of_their_own():
    spans = [Event(0, 5), Event(1, 2), Event(1.5, 3), Event(2, 4), Event(5, 6)]
    assert re.findall(r"grid-row:(\d)", render("html", spans, VIDEO, None)) == list("12321")
