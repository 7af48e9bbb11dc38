"""The report in headless Chromium, with the network off."""

import numpy as np
import pytest
from analysis_examples import PERFECT, PREDICTIONS, REFERENCES
from generated_video import write_video
from playwright.sync_api import expect

from densecap import Event
from densecap.analysis import tables
from densecap.analysis.report import write_report
from densecap.analysis.systems import analyse, analyse_together
from densecap.annotations.predictions import write_predictions
from densecap.annotations.transcripts import write_transcripts
from densecap.events import Origin, Results, Video

MARKUP = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'> {{ 1 }} <!--"


def shown(page):
    return page.locator("article h3").all_text_contents()


def test_two_systems_sorted_searched_and_played(page, tmp_path):
    (folder := tmp_path / "my videos #1").mkdir()
    write_video(folder / "kitchen.mp4", np.zeros((100, 16, 16, 3), np.uint8), 1)
    systems = analyse_together([PREDICTIONS, PERFECT], REFERENCES)
    page.goto(write_report(tmp_path / "out" / "r.html", *systems, [folder]).as_uri())
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 13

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

    page.select_option("#having", "")
    (folder := tmp_path / "videos").mkdir()
    write_video(folder / "abcdefghijk.mp4", np.zeros((3, 16, 16, 3), np.uint8), 1)
    page.set_input_files("#folder", folder)
    page.click("article header button")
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


def show(page, folder, *systems, references=REFERENCES, videos=()):
    analyses = analyse_together(systems, references)
    page.goto(write_report(folder / "r.html", *analyses, videos=videos).as_uri())


def many(count=60):
    """Predictions and references of videos that fare worse with their number."""
    references = {f"{n:02}": Video(100, (Event(0, 90, f"Scene {n}."),)) for n in range(count)}
    return {name: [Event(1, 90 - int(name), "A scene.")] for name in references}, references


def test_a_repeated_caption_opens_exactly_its_videos(page, tmp_path):
    said = ["A dog runs.", "a dog runs", "A dog runs. Then it sits.", "A cat.", "A DOG RUNS!"]
    references = {name: Video(9, (Event(0, 9, f"Dog {name} runs."),)) for name in "abcde"}
    ours = {name: [Event(0, 8, text)] for name, text in zip("abcde", said, strict=True)}
    theirs = {name: [Event(0, 1, "A dog runs.")] for name in "cd"}
    show(page, tmp_path, ours, theirs, references=references)
    for link, videos in zip(page.locator("#repeated a").all(), ["abe", "cd"], strict=True):
        page.fill("#search", "cat")
        page.select_option("#having", "missed")
        link.click()
        assert sorted(shown(page)) == list(videos)


def test_videos_with_no_predictions_come_first(page, tmp_path):
    predictions = {"kitchen": [Event(95, 100, "Xylophones.")], "park": PREDICTIONS["park"]}
    show(page, tmp_path, predictions)
    for score in ("SODA_c", "F1"):
        page.select_option("#sort", score)
        assert shown(page) == ["street", "kitchen", "park"]
    assert list(tables.videos(analyse(predictions, REFERENCES)).index) == shown(page)


def test_filters_and_cards_take_in_the_second_system(page, tmp_path):
    show(page, tmp_path, PERFECT, PREDICTIONS)
    for having, videos in (("missed 0", []), ("missed", ["kitchen", "street"])):
        page.select_option("#having", having)
        assert sorted(shown(page)) == videos
    page.select_option("#sort", "F1: second less first")
    expect(page.locator("article header").first).to_contain_text("F1100.00.0(−100.0)")
    assert page.locator("article .truth .tag").all_text_contents()[:2] == ["1.00", "0.00"]


def test_back_restores_the_controls_with_their_list(page, tmp_path):
    predictions, references = many()
    show(page, tmp_path, predictions, references=references)
    page.fill("#search", "scene 5")
    page.select_option("#direction", "-1")
    before = shown(page)
    page.click("nav a")
    page.goto("about:blank")
    page.go_back()
    assert [page.input_value("#search"), page.input_value("#direction")] == ["scene 5", "-1"]
    assert shown(page) == before and len(before) == 11


def test_sorting_goes_back_to_the_top(page, tmp_path):
    predictions, references = many()
    show(page, tmp_path, predictions, references=references)
    page.locator("article").nth(10).scroll_into_view_if_needed()
    page.select_option("#direction", "-1")
    controls, card = (page.locator(part).first.bounding_box() for part in ("#controls", "article"))
    assert controls["y"] + controls["height"] <= card["y"] < 300


def test_one_annotators_times_miss_nothing(page, tmp_path):
    other = {
        name: Video(v.duration, (Event(27, 29, f"A view of the {name}."),))
        for name, v in REFERENCES.items()
    }
    show(page, tmp_path, PERFECT, references=[other, REFERENCES])
    expect(page.locator(".card", has_text="F1").locator("b")).to_have_text("100.00")
    expect(page.locator("#diagnosis")).to_contain_text("and 0% are missed")
    assert page.locator("li.uncounted").count() == 3
    page.select_option("#having", "missed")
    assert shown(page) == []


def test_videos_that_only_the_other_system_has_are_explained(page, tmp_path):
    show(page, tmp_path, {"park": PERFECT["park"]}, {v: PERFECT[v] for v in ("park", "street")})
    told = page.locator("#about .system0")
    expect(told).to_contain_text("2 of 3 videos have no predictions")
    expect(told).to_contain_text("SODA_c is lower than when it is scored alone")


def test_the_ceiling_on_wording_is_said_to_be_out_of_reach(page, tmp_path):
    show(page, tmp_path, PREDICTIONS)
    expect(page.locator("#diagnosis dl")).to_contain_text("cannot be reached, even by a person")


def test_videos_without_features_are_named(page, tmp_path):
    show(page, tmp_path, Results(PREDICTIONS, Origin(without_features=("street",))))
    seen = analyse({v: PREDICTIONS[v] for v in ("kitchen", "park")}, REFERENCES, subset=True)
    meteor = tables.scores(seen).score["METEOR"]
    expect(page.locator(".card").first).to_contain_text(f"{meteor:.2f} on the videos with features")
    page.select_option("#having", "unseen")
    assert shown(page) == ["street"]
    expect(page.locator("article")).to_contain_text("had no features")


@pytest.fixture
def kitchen(tmp_path):
    return write_video(tmp_path / "kitchen.mp4", np.zeros((100, 16, 16, 3), np.uint8), 1)


@pytest.mark.parametrize("width", [1280, 390])
def test_the_player_opens_in_sight_and_moves_nothing(page, tmp_path, kitchen, width):
    page.set_viewport_size({"width": width, "height": 700})
    show(page, tmp_path, PREDICTIONS, videos=[kitchen])
    page.select_option("#having", "playable")
    assert shown(page) == ["kitchen"]
    for event in (page.locator(".system0 li button").last, page.locator(".bar").last):
        event.evaluate("node => node.scrollIntoView({ block: 'end' })")
        before = event.bounding_box()
        event.click()
        expect(page.locator("video")).to_be_in_viewport(ratio=1)
        assert event.bounding_box() == before
        centre = [before["x"] + before["width"] / 2, before["y"] + before["height"] / 2]
        assert event.evaluate("(n, at) => n.contains(document.elementFromPoint(...at))", centre)
        page.keyboard.press("Escape")


def test_the_keyboard_reaches_and_plays_events(page, tmp_path, kitchen):
    show(page, tmp_path, PREDICTIONS, videos=[kitchen])
    page.select_option("#having", "playable")
    page.focus("article header button")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.locator("li.lit .sentence").all_text_contents() == ["He fries it in a pan."] * 2
    page.wait_for_function(
        "(v = document.querySelector('video')).readyState && v.currentTime >= 20"
    )
    expect(page.locator("#player output")).to_be_hidden()


def test_a_server_that_cannot_seek_is_named(page, tmp_path, kitchen, plain_server):
    write_report(tmp_path / "r.html", analyse(PREDICTIONS, REFERENCES), videos=[kitchen])
    page.goto(f"{plain_server}/r.html")
    page.locator(".playable .bar").nth(1).click()
    expect(page.locator("#player output")).to_contain_text("cannot seek")


def test_a_phone_gets_readable_charts_and_no_sideways_scrolling(page, tmp_path):
    page.set_viewport_size({"width": 390, "height": 700})
    odd = [Event(40, 900, "Long" * 40), Event(800, 3, "Long" * 40)]
    paths = [tmp_path / f"{'a_long_name' * 6}{n}.json" for n in range(2)]
    for path, predictions in zip(paths, (PREDICTIONS | {"street": odd}, PERFECT), strict=True):
        write_predictions(path, predictions)
    show(page, tmp_path, *paths)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.evaluate("(t = document.querySelector('details')).scrollWidth - t.clientWidth") == 0
    assert min(page.evaluate("[...document.images].map((i) => i.width / i.naturalWidth)")) >= 1


def test_what_was_said_stands_under_each_event(page, tmp_path):
    lines = {"v": [Event(0, 4, "one two three four"), Event(20, 22, "<img src=x> five")]}
    write_transcripts(said := tmp_path / "said.json", lines)
    analysis = analyse(
        {"v": [Event(2, 10, "First."), Event(12, 15, "Quiet."), Event(18, 30, "Last.")]}
    )
    page.goto(write_report(tmp_path / "r.html", analysis, transcripts=said).as_uri())
    assert page.locator("article li .said").all_text_contents() == [
        "three four",
        "<img src=x> five",
    ]
    assert page.evaluate("document.images.length") == 0
