"""Frame numbers, rows under a key, subsets, spreadsheets' damage and extra fields."""

import json
import pickle

import pytest

from densecap.annotations.predictions import read_predictions
from densecap.annotations.readers import USUAL_SPLIT, read_annotations, read_events, read_videos
from densecap.annotations.repair import repair
from densecap.errors import InputError
from densecap.events import Event, Video

EVENTS = {
    "pond": (Event(0, 4, "Ducks swim."), Event(6, 9, "One dives.")),
    "barn": (Event(2, 8, "Hay."),),
}
TEN_SECONDS = {name: Video(10, events) for name, events in EVENTS.items()}
UNKNOWN_LENGTH = {name: Video(None, events) for name, events in EVENTS.items()}


@pytest.fixture
def save(tmp_path):
    def save(content, name="file.json"):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


def by_video(scale=1, **more):
    return {
        name: {
            "timestamps": [[scale * e.start, scale * e.end] for e in events],
            "sentences": [e.sentence for e in events],
            **more,
        }
        for name, events in EVENTS.items()
    }


def rows(column="video_id", scale=1, start="start", end="end", **more):
    return [
        {column: name, start: scale * e.start, end: scale * e.end, "caption": e.sentence, **more}
        for name, events in EVENTS.items()
        for e in events
    ]


def table(records):
    return "\n".join(",".join(map(str, line)) for line in [records[0], *map(dict.values, records)])


@pytest.mark.parametrize(
    "content",
    [
        by_video(25, fps=25, num_frames=250),
        by_video(25, fps="50/2", duration=10),
        by_video(25, fps=25, num_frames=250, duration=250),
        by_video(1, fps=25, num_frames=250, duration=10),
        rows(scale=30, frame_rate=30, total_frames=300),
        table(rows(scale=30, fps=30, duration=10)),
        table(rows(scale=30, start="start_frame", end="end_frame", fps=30, duration=10)),
    ],
)
def test_frame_numbers_beside_a_rate_become_seconds(save, content):
    assert read_annotations(save(content, "file.txt")) == TEN_SECONDS


def test_seconds_beside_a_rate_stay_seconds(save):
    assert read_annotations(save(by_video(fps=25, num_frames=250))) == UNKNOWN_LENGTH
    assert read_annotations(save(by_video(fps=25))) == UNKNOWN_LENGTH
    assert read_annotations(save(by_video(fps=None, frames=["1.jpg"]))) == UNKNOWN_LENGTH


def test_frame_numbers_need_a_rate(save):
    content = by_video(25, fps=25, num_frames=250)
    del content["barn"]["fps"]
    with pytest.raises(InputError, match="barn has no 'fps'"):
        read_annotations(save(content))
    with pytest.raises(InputError, match=r"item 1: .*give the video's 'fps'"):
        read_annotations(save(rows(start="start_frame", end="end_frame")))


@pytest.mark.parametrize(
    "content",
    [
        {"annotations": rows("image_id", id=0)},
        {"info": {"year": 1}, "images": [{"id": "pond"}], "annotations": rows("image_id")},
        {"version": "1", "results": rows()},
        {"my labels": rows("filename")},
        {"data": rows("id")},
        {"videos": [{"video_id": name, **video} for name, video in by_video().items()]},
        {"annotations": by_video()},
        {"pond": rows()[:2], "barn": rows()[2:]},
        {"pond": [row | {"id": n} for n, row in enumerate(rows("id")[:2])], "barn": rows("id")[2:]},
    ],
)
def test_rows_under_a_key_belong_to_the_videos_that_they_name(save, content):
    assert read_annotations(save(content)) == UNKNOWN_LENGTH
    assert read_annotations(save(content), clips=True) == UNKNOWN_LENGTH
    assert read_predictions(save(content)) == {name: list(e) for name, e in EVENTS.items()}
    assert list(read_videos(save(content))) == list(EVENTS)


def test_rows_take_their_subset_and_duration_from_around_them(save):
    path = save({"train": rows()[:2], "val": rows()[2:]})
    assert list(read_annotations(path, "training")) == ["pond"]
    videos = [{"id": "pond", "split": "val"}, {"id": "barn", "duration": 10, "split": "test"}]
    path = save({"videos": videos, "annotations": rows()})
    assert read_annotations(path, "testing") == {"barn": TEN_SECONDS["barn"]}


def test_rows_that_cannot_be_placed_are_refused(save):
    with pytest.raises(InputError, match="'first' holds rows of the videos pond, barn"):
        read_annotations(save({"first": rows(), "second": rows()}))
    with pytest.raises(InputError, match="annotations, item 1: expected a video id"):
        read_annotations(save({"annotations": rows("movie")}))


@pytest.mark.parametrize(
    "content",
    [{"database": by_video(subset="training")}, by_video(split="train"), rows(split="train")],
)
def test_a_subset_that_the_file_lacks_is_refused(save, content):
    path = save(content)
    for subset in ("test", "validation"):
        with pytest.raises(InputError, match=r"no video is in the subset .*the file has training"):
            read_annotations(path, subset)
    assert read_annotations(path, "train") == read_annotations(path, USUAL_SPLIT) == UNKNOWN_LENGTH


def test_a_file_without_subsets_serves_any(save):
    assert read_annotations(save(by_video()), "test") == UNKNOWN_LENGTH
    assert read_annotations(save(by_video(split=3)), "training") == UNKNOWN_LENGTH


@pytest.mark.parametrize(
    "error",
    [
        *("#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#N/A", "#NUM!", "#NULL!", "#SPILL!", "#ERROR!"),
        *("#¿NOMBRE?", "#¡VALOR!", "#NOM?", "#WERT!", "#NV", "#ИМЯ?", "#Н/Д", "Err:509", "######"),
    ],
)
@pytest.mark.parametrize("column", ["video_id", "start", "caption", "duration", "score", "split"])
def test_a_spreadsheets_error_value_is_refused(save, error, column):
    records = rows(duration=10, score=1, split="val")
    records[2][column] = error
    with pytest.raises(InputError, match=r"a\.csv: line 4: .* is .*a spreadsheet's error value"):
        read_annotations(save(table(records), "a.csv"), "validation")


@pytest.mark.parametrize("name", ["1.23E+11", "4,5E+15", "1E+12", "#TÊN?"])
def test_an_id_that_a_spreadsheet_has_changed_is_refused(save, name):
    with pytest.raises(InputError, match=r"line 2: the video id .*spreadsheet"):
        read_annotations(save(f"video;start;end;text\n{name};0;1;x\n", "a.csv"))
    with pytest.raises(InputError, match="spreadsheet"):
        read_videos(save(f"pond\n{name}\n", "ids.txt"))


def test_text_that_only_resembles_an_error_is_read(save):
    path = save("video,start,end,text,notes\n#12,0,1,#GOAL!,#N/A\n1E11,0,1,#1 fan,\n", "a.csv")
    assert [v.events[0].sentence for v in read_annotations(path).values()] == ["#GOAL!", "#1 fan"]


@pytest.mark.parametrize("blank", [" ", None, [], 7, float("nan")])
def test_sentences_are_not_read_where_only_times_are_needed(save, blank):
    times = {name: [Event(e.start, e.end) for e in events] for name, events in EVENTS.items()}
    for content in (by_video(sentences=blank), rows(caption=blank)):
        assert read_events(save(content)) == times
        assert {name: list(v.events) for name, v in read_videos(save(content)).items()} == times


def test_extra_fields_are_kept_on_request_and_follow_their_events(save):
    pond = {"timestamps": [[6, 9], [5, 5], [0, 4]], "sentences": ["b", "none", "a"], "duration": 10}
    barn = {"timestamps": [[0, 4], [5, 8]], "sentences": ["c", "d"], "duration": 10}
    more = {"speakers": ["Bo", "Cy", "Al"], "size": [640, 480], "topic": "birds"}
    path = save({"pond": pond | more, "barn": barn | {"speakers": ["Di", "Ed"], "size": [64, 48]}})
    assert read_annotations(path)["pond"].extra == {}
    videos = pickle.loads(pickle.dumps(repair(read_annotations(path, extra=True))[0]))
    assert videos["pond"].extra == more
    assert [(e.sentence, e.extra) for video in videos.values() for e in video.events] == [
        (text, {"speakers": name})
        for text, name in zip("abcd", ["Al", "Bo", "Di", "Ed"], strict=True)
    ]


@pytest.mark.parametrize(
    "content",
    [
        table(rows(verb="swim")),
        "\n".join(map(json.dumps, rows(verb="swim"))),
        {"annotations": rows(verb="swim")},
        {"database": {"pond": {"annotations": [{"segment": [0, 1], "text": "x", "verb": "swim"}]}}},
        table([{"video_id": "pond", "caption": "x", "verb": "swim"}]),
        {"pond": [{"caption": "x", "verb": "swim"}]},
    ],
)
def test_an_events_own_extra_fields_are_kept(save, content):
    videos = read_annotations(save(content, "file.txt"), clips=True, extra=True)
    assert videos["pond"].events[0].extra == {"verb": "swim"}
