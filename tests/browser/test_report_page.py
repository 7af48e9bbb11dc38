"""The report in headless Chromium, with the network off."""

import shutil

import numpy as np
import pytest
from analysis_examples import PERFECT, PREDICTIONS, REFERENCES
from generated_video import write_video
from playwright.sync_api import expect, sync_playwright

from densecap import Event
from densecap.analysis.report import write_report
from densecap.analysis.systems import analyse, analyse_together
from densecap.events import Video

MARKUP = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'> {{ 1 }} <!--"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program).new_context(offline=True)


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("requestfailed", lambda r: r.url.startswith("http") and faults.append(r.url))
    yield page
    page.close()
    assert faults == []


def shown(page):
    return page.locator("article h3").all_text_contents()


def test_two_systems_sorted_searched_and_played(page, tmp_path):
    (folder := tmp_path / "my videos #1").mkdir()
    write_video(folder / "kitchen.mp4", np.zeros((100, 16, 16, 3), np.uint8), 1)
    systems = analyse_together([PREDICTIONS, PERFECT], REFERENCES)
    page.goto(write_report(tmp_path / "out" / "r.html", *systems, [folder]).as_uri())
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4

    assert shown(page) == ["street", "kitchen", "park"]
    page.select_option("#direction", "-1")
    assert shown(page) == ["park", "kitchen", "street"]
    page.select_option("#sort", "F1: second less first")
    assert shown(page) == ["street", "kitchen", "park"]
    page.select_option("#having", "missed")
    assert shown(page) == ["street", "kitchen"]
    page.fill("#search", " FRIES it")
    assert shown(page) == ["kitchen"]

    tags = page.locator("article .system0 .tag").all_text_contents()
    assert tags == ["0.80", "1.00", "0.40", "0.00"]
    bar, track = page.locator(".truth .bar").nth(1), page.locator(".track").first.bounding_box()
    box = bar.bounding_box()
    assert (box["x"] - track["x"]) / track["width"] == pytest.approx(0.2, abs=0.005)
    assert box["width"] / track["width"] == pytest.approx(0.2, abs=0.005)
    bar.click()
    assert page.locator("li.lit .sentence").all_text_contents() == ["He fries it in a pan."] * 3
    page.wait_for_function(
        "(v = document.querySelector('video')).readyState && v.currentTime >= 20"
    )
    assert page.evaluate("v.duration") == 100


def test_markup_stays_text_and_a_folder_can_be_chosen(page, tmp_path):
    analysis = analyse({MARKUP: [Event(0, 1, MARKUP)] * 2, "v_abcdefghijk": []})
    page.goto(write_report(tmp_path / "r.html", analysis).as_uri())
    page.click("#repeated a")
    assert shown(page) == [MARKUP]
    assert page.locator(".sentence").all_text_contents() == [MARKUP] * 2
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]

    page.fill("#search", "")
    (folder := tmp_path / "videos").mkdir()
    write_video(folder / "abcdefghijk.mp4", np.zeros((3, 16, 16, 3), np.uint8), 1)
    page.set_input_files("#folder", folder)
    page.click("article button")
    page.wait_for_function("document.querySelector('video').duration === 3")


def test_5000_videos_are_drawn_a_page_at_a_time(page, tmp_path):
    references = {f"{n:04}": Video(9, (Event(0, 9, f"Scene {n} of a film."),)) for n in range(5000)}
    predictions = {name: [Event(0, 8, "Scene of a film.")] for name in references}
    page.goto(write_report(tmp_path / "r.html", analyse(predictions, references)).as_uri())
    expect(page.locator("#matching")).to_have_text("5,000 of 5,000")
    assert len(shown(page)) == 20
    page.click("#more")
    assert len(set(shown(page))) == 40
    page.fill("#search", "scene 4999")
    assert shown(page) == ["4999"]
