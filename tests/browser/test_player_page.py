"""The page and the subtitles that `caption` writes, as Chromium shows them."""

import numpy as np
import pytest
from awkward_text import AWKWARD
from generated_video import write_video
from playwright.sync_api import expect

from densecap.events import Event
from densecap.subtitles import render
from densecap.subtitles.cues import one_line

MARKED_UP = [Event(n, n + 1, sentence) for n, sentence in enumerate(AWKWARD)]
SIZES = [(1280, 720), (390, 664), (844, 390)]
OVERFLOW = """(({ scrollWidth, scrollHeight }) => [scrollWidth - innerWidth,
    scrollHeight - innerHeight])(document.documentElement)"""


@pytest.fixture
def video(tmp_path):
    return write_video(tmp_path / "a <b> #1.mp4", np.zeros((12, 48, 64, 3), np.uint8), 1)


def show(page, video, events, address=None):
    """Open the page, with a video that stays where it is put."""
    path = video.with_name("page.html")
    path.write_text(render("html", events, video, path), encoding="utf-8")
    page.goto(f"{address}/page.html" if address else path.as_uri())
    page.wait_for_function("video.readyState || video.error")
    page.evaluate("video.playbackRate = 0")


def test_webvtt_shows_each_sentence_as_it_was_written(page, video):
    show(page, video, [])
    shown = page.evaluate(
        """async (text) => {
            const track = video.appendChild(document.createElement("track"));
            track.src = URL.createObjectURL(new Blob([text], { type: "text/vtt" }));
            track.track.mode = "showing";
            await new Promise((done) => (track.onload = track.onerror = done));
            return [...track.track.cues].map((cue) => cue.getCueAsHTML().textContent);
        }""",
        render("vtt", MARKED_UP, video),
    )
    assert shown == list(map(one_line, AWKWARD))


def test_bars_and_the_timeline_seek(page, video):
    show(page, video, MARKED_UP)
    assert page.title() == video.name
    expect(page.locator("#missing")).to_be_hidden()
    bars, box = page.locator("#timeline button"), page.locator("#timeline").bounding_box()
    bars.nth(2).click()
    assert page.evaluate("video.currentTime") == 2
    assert page.text_content("li .active span") == AWKWARD[2]
    assert bars.nth(6).bounding_box()["x"] == pytest.approx(box["x"] + box["width"] / 2, abs=1)
    page.mouse.click(box["x"] + 0.75 * box["width"], box["y"] + 4)
    assert page.evaluate("video.currentTime") == pytest.approx(9, abs=0.1)
    cues = page.evaluate("[...captions.cues].map((cue) => cue.getCueAsHTML().textContent)")
    assert cues == list(map(one_line, AWKWARD))


def test_the_keyboard_plays_an_event(page, video):
    show(page, video, MARKED_UP)
    page.focus("li button")
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.evaluate("[video.currentTime, video.paused]") == [3, False]


def test_events_outside_the_video_stay_on_the_timeline(page, video):
    page.set_viewport_size({"width": 390, "height": 664})
    show(page, video, [Event(-5, 3, "Early."), Event(6, 30, "Long."), Event(50, 70, "Late.")])
    assert page.evaluate(OVERFLOW) == [0, 0]
    line = page.locator("#timeline").bounding_box()
    boxes = [bar.bounding_box() for bar in page.locator("#timeline button").all()]
    ends = [[box["x"], box["x"] + box["width"]] for box in boxes]
    shares = (np.array(ends) - line["x"]) / line["width"]
    np.testing.assert_allclose(shares, [[0, 0.25], [0.5, 1], [1, 1]], atol=0.02)
    page.click("li .late")
    assert page.evaluate("[video.currentTime, video.paused]") == [12, True]


@pytest.mark.parametrize("count", [10, 60])
def test_overlapping_events_leave_the_video_in_sight(page, video, count):
    show(page, video, [Event(n / count, 11, f"Thing {n} happens.") for n in range(count)])
    for width, height in SIZES:
        page.set_viewport_size({"width": width, "height": height})
        for number in (count - 1, count // 2):
            page.locator("#timeline button").nth(number).click()
            expect(page.locator("li").nth(number)).to_be_in_viewport(ratio=0.9)
            expect(page.locator("video")).to_be_in_viewport(ratio=1)
            assert page.evaluate(OVERFLOW) == [0, 0]
    cued = "[...captions.cues].filter((c) => c.startTime <= video.currentTime + 0.001)"
    texts = page.evaluate(f"{cued}.map((cue) => cue.text)")
    assert len(texts) == 2 and f"Thing {count // 2} happens." in texts


def test_a_server_that_cannot_seek_is_named(page, video, plain_server):
    show(page, video, MARKED_UP, plain_server)
    expect(page.locator("#missing")).to_contain_text("cannot seek")
    page.set_input_files("#missing input", video)
    page.wait_for_function("video.src.startsWith('blob') && video.readyState")
    expect(page.locator("#missing")).to_be_hidden()


def test_a_video_that_has_moved_is_asked_for(page, tmp_path):
    show(page, tmp_path / "gone.mp4", MARKED_UP)
    expect(page.locator("#missing")).to_contain_text("has moved")
