"""Ids, annotation files, prediction files and repair."""

import csv
import io
import json
import subprocess
import sys
import unicodedata
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import densecap
from densecap.annotations import documents
from densecap.annotations.ids import canonical_id, match_ids
from densecap.annotations.predictions import parse_predictions, read_predictions, write_predictions
from densecap.annotations.readers import read_annotations, read_id_list, read_videos
from densecap.annotations.repair import repair
from densecap.errors import InputError
from densecap.events import Event, Video

CLEAN = {"é 1": Video(90.0, (Event(61.5, 68.04, "Un café, merci"), Event(0.0, 4.0, "Go")))}
HEADER = "video_id,start,end,sentence,duration\n"
CSV = HEADER + 'é 1,61.5,68.04,"Un café, merci",90\né 1,0,4,Go,90\n'
ROWS = [
    {"video_id": "é 1", "start": e.start, "end": e.end, "sentence": e.sentence, "duration": 90}
    for e in CLEAN["é 1"].events
]


@pytest.fixture
def save(tmp_path):
    def save(content, name="file.json"):
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


def video(spans, sentences, **more):
    return {"timestamps": spans, "sentences": sentences, **more}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("v_GGSY1Qvo990.MP4", "GGSY1Qvo990"),
        ("v_dkYNq8G9Y", "v_dkYNq8G9Y"),
        ("v_v_dkYNq8G9Y", "v_dkYNq8G9Y"),
        ("v_-AwyG1JcMp8", "-AwyG1JcMp8"),
        ("day 1/take.2.mov", "day 1/take.2"),
        (unicodedata.normalize("NFD", "café"), "café"),
    ],
)
def test_canonical_id(name, expected):
    assert canonical_id(name) == expected


def test_match_ids():
    wanted = ["v_GGSY1Qvo990", "v_dkYNq8G9Y", "a.mp4", "v_intro", "intro", "v_Abuse001_x264"]
    assert match_ids(wanted, ["GGSY1Qvo990", "a", "a.mp4", "intro", "Abuse001_x264"]) == {
        "v_GGSY1Qvo990": "GGSY1Qvo990",
        "a.mp4": "a.mp4",
        "intro": "intro",
        "v_Abuse001_x264": "Abuse001_x264",
    }
    with pytest.raises(InputError, match=r"a\.mp4, a\.avi"):
        match_ids(["a"], ["a.mp4", "a.avi"])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CSV),
        ("a.csv", CSV.replace("é 1,0", "e\u0301 1,0")),
        ("a.csv", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("a.csv", "[Draft] my video, events\n\n" + CSV + ",,,,\n\n" + HEADER),
        ("a.csv", CSV.replace("61.5,68.04", "1:01.5,00:01:08.04").replace(",90", ",01:30")),
        (
            "a.csv",
            "sep=;\nVideo ID;Start (s);END;Caption;Duration\n"
            "é 1;61,500;68,04;Un café, merci;90\né 1;0;4;Go;\n",
        ),
        (
            "a.txt",
            "id\ttext\tto\tfrom\tvideo\tduration\n"
            "7\tUn café, merci\t68.04\t61.5\té 1\t90\n8\tGo\t4\t0\té 1",
        ),
        ("a.jsonl", "\n\n".join(map(json.dumps, ROWS))),
        ("a.json", ROWS),
        (
            "a.json",
            {"é 1": video([["61.5", "1:08.04"], [0, 4]], ["Un café, merci", "Go"], Duration="90")},
        ),
        ("a.json", {"database": {"é 1": {"duration": 90, "annotations": ROWS}}}),
    ],
)
def test_every_form_gives_the_same_annotations(save, name, content):
    assert read_annotations(save(content, name)) == CLEAN


def test_json_lines_with_one_row(save):
    path = save({"video_id": "a", "start": "0", "end": "4", "sentence": "Go"}, "a.jsonl")
    assert read_annotations(path) == {"a": Video(None, (Event(0, 4, "Go"),))}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '{"a": [], "a": []}', "'a' is given twice"),
        ("a.json", {"v_GGSY1Qvo990": [], "GGSY1Qvo990.mp4": []}, "twice .*v_GGSY1Qvo990"),
        (
            "a.json",
            {"a": video([[0, 1], [1, 2]], ["x"])},
            "video a: .*2 timestamps but 1 sentences",
        ),
        ("a.json", {"a": video([[0, float("nan")]], ["x"])}, "video a: the end is nan"),
        ("a.json", {"a": video([[0, 10**400]], ["x"])}, "video a: the end is"),
        ("a.json", {"a": video([[0, True]], ["x"])}, "the end is True"),
        ("a.json", {"a": video([[0, 1]], ["\ud800"])}, "half of a Unicode"),
        ("a.json", {"a": video([[0, 1]], ["x " * 1001])}, "limit of 1,000 words"),
        ("a.json", {"a": video([[0, 1]] * 10_001, ["x"] * 10_001)}, "limit of 10,000"),
        ("a.json", {"a": {"duration": 3}}, "video a: it has no events"),
        ("a.json", '{"a":\n{"timestamps": [[0, 1]', "line 2.*ends too early"),
        ("a.json", "[" * 200_000, "nested"),
        ("a.json", " \n", "empty"),
        ("a.json", {}, "no videos"),
        ("a.jsonl", json.dumps(ROWS[0]) + "\n{oops}\n", "line 2"),
        ("a.csv", CSV.encode("cp1252"), "line 2 is not UTF-8"),
        ("a.csv", HEADER + "a,0,4,one, two,9\n", "line 2 has more cells"),
        ("a.csv", HEADER + 'a,0,4,"open,9\na,4,5,x,9\n', "line 2 is not valid CSV"),
        ("a.csv", HEADER + 'a,0,4,"two\nlines",9\n,4,5,x,9\n', "line 4: expected a video id"),
        ("a.csv", HEADER + "a,0,,x,9\n", "line 2: the end is missing"),
        ("a.csv", HEADER + 'a,0,"1,234",x,\n', "line 2: the end 1,234 is ambiguous"),
        ("a.csv", "video;start;end;text\na;0,5;1.234;x\n", "1.234 is ambiguous"),
        ("a.csv", HEADER + "a,0,4,x,4\na,4,9,y,5\n", "line 3: video a lasts 5 s here and 4"),
        ("a.csv", HEADER + "a,10,14,x,4\nb,4,9,y,5\n", "end minus start"),
        (
            "a.csv",
            HEADER + "".join(f"a,0{m}:10:00,0{m}:40:00,x,\n" for m in range(3)),
            "spreadsheet",
        ),
        ("a.csv", "video,start (ms),end (ms),text\na,0,4000,x\n", "no times"),
        ("a.csv", "video,start,end,end,text\na,0,4,5,x\n", "'end' is given twice"),
        ("a.csv", "video,start,end\na,0,4\n", "no sentence"),
        ("a.csv", "a,0,4,x\n", "header"),
        ("a.csv", CSV + "Total,61.5,72.04,,180\n", "line 4: .*row of totals"),
    ],
    ids=lambda value: str(value)[:30].encode("ascii", "ignore").decode(),
)
def test_mistakes_are_named(save, name, content, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_annotations(save(content, name))


def test_missing_and_oversized_files(save, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"gone\.json: cannot read"):
        read_annotations(tmp_path / "gone.json")
    monkeypatch.setattr(documents, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="over the limit"):
        read_annotations(save(ROWS))


def test_each_role_takes_its_subset(save):
    events = [{"segment": [0, 1], "sentence": "x"}]
    subsets = {"a": "training", "b": "val", "c": "testing"}
    database = {name: {"subset": subset, "annotations": events} for name, subset in subsets.items()}
    del database["c"]["annotations"]
    path = save({"database": database})
    assert list(read_annotations(path, "training")) == ["a"]
    assert list(read_annotations(path, "validation")) == ["b"]
    assert list(read_videos(path, "testing")) == ["c"]
    with pytest.raises(InputError, match="no video is in the subset 'training'"):
        read_annotations(save({"database": {"b": database["b"]}}), "training")


@pytest.mark.parametrize(
    ("name", "content", "duration"),
    [
        ("a.json", ["a", "b c"], None),
        ("a.txt", "a\r\n\r\nb c\r\n", None),
        ("a.csv", "video_id\na\nb c\n", None),
        ("a.csv", "video,duration\na,5\nb c,5\n", 5),
        ("a.json", {"a": {"duration": 5}, "b c": 5}, 5),
        ("a.json", {"a": "5", "b c": "0:05"}, 5),
        ("a.json", {"info": {}, "videos": [{"video_id": "a"}, {"video_id": "b c"}]}, None),
    ],
)
def test_videos_need_no_captions(save, name, content, duration):
    assert read_videos(save(content, name)) == {"a": Video(duration), "b c": Video(duration)}


@pytest.mark.parametrize(("text", "message"), [("a\na\n", "twice"), ("a,0,4,x\n", "header")])
def test_mistakes_in_a_list_of_ids(save, text, message):
    with pytest.raises(InputError, match=message):
        read_videos(save(text, "a.txt"))


CAPTIONS = {"-a_b_5_15": ["a man, running", "he runs"], "c_0_9": ["a dog"]}
PAIRS = [(name, text) for name, texts in CAPTIONS.items() for text in texts]
MSVD_TABLE = """VideoID,Start,End,WorkerID,Source,AnnotationTime,Language,Description
-a_b,5,15,1,clean,20,English,"a man, running"

-a_b,5,15,2,unverified,9,Slovene,moški teče
-a_b,5,15,3,clean,20,English,he runs
c,0,9,4,clean,20,English,
c,0,9,4,clean,20,English,a dog
"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", CAPTIONS),
        ("a.json", {"annotations": [{"id": 1, "image_id": v, "caption": t} for v, t in PAIRS]}),
        (
            "a.json",
            [
                {"video_id": name, "start time": 137.7, "end time": 149.4, "caption": texts}
                for name, texts in CAPTIONS.items()
            ],
        ),
        ("a.jsonl", "\n".join(json.dumps({"id": v, "captions": t}) for v, t in CAPTIONS.items())),
        ("a.csv", "video_id;caption\n" + "\n".join(map(";".join, PAIRS))),
        ("a.csv", MSVD_TABLE),
        ("a.txt", "# Each line: an id, a description\n\n" + "\r\n".join(map(" ".join, PAIRS))),
    ],
)
def test_every_form_of_clips_gives_the_same_captions(save, name, content):
    path = save(content, name)
    clips = read_annotations(path, "training", clips=True)
    assert [(name, e.sentence) for name, clip in clips.items() for e in clip.events] == PAIRS
    assert read_videos(path) == dict.fromkeys(CAPTIONS, Video(None))
    assert read_id_list(path) is None
    with pytest.raises(InputError, match=r"no times.*proposals=whole"):
        read_annotations(path)


@pytest.mark.parametrize("times", ["", "0,4,"])
def test_a_table_gives_each_role_its_rows(save, times, caplog):
    header = f"video,{times and 'start,end,'}text,Split\n"
    path = save(header + f"a,{times}x,train\nb,{times}x,Val\nc,{times}x,test\n", "a.csv")
    assert list(read_annotations(path, "training", clips=True)) == ["a"]
    assert list(read_annotations(path, "validation", clips=True)) == ["b"]
    assert list(read_videos(path, "test")) == ["c"]
    assert not caplog.text
    read_videos(save(header + f"a,{times}x,train\nb,{times}x,trian\n", "a.csv"), "training")
    assert "not 'trian'" in caplog.text


@pytest.mark.parametrize(
    "document",
    [
        {"version": "1", "results": {"a": [{"sentence": "x", "timestamp": [1, 2], "score": 0.5}]}},
        {"a": [{"caption": "x", "segment": ["1", "2"], "proposal_score": "0.5"}]},
        {"a": [{"caption": "x", "segment": np.array([1, 2], "f4"), "score": np.float32(0.5)}]},
        [{"video_id": "a", "start": 1, "end": 2, "text": "x", "confidence": 0.5}],
        {"a": [Event(1, 2, "x", 0.5)]},
    ],
)
def test_other_tools_predictions(document):
    assert parse_predictions(document) == {"a": [Event(1, 2, "x", 0.5)]}


def test_proposals_and_empty_lists():
    parsed = parse_predictions({"results": {"a": [{"segment": [5, 4]}], "b": []}})
    assert parsed == {"a": [Event(5, 4)], "b": []}


def test_a_submission_has_what_the_official_scripts_demand(tmp_path):
    write_predictions(tmp_path / "p.json", {"a": [Event(np.float32(1), 2, "x")]})
    assert json.loads((tmp_path / "p.json").read_text()) == {
        "version": "VERSION 1.0",
        "densecap": {"version": densecap.__version__},
        "external_data": {"used": False, "details": ""},
        "results": {"a": [{"sentence": "x", "timestamp": [1, 2]}]},
    }


def test_impossible_segments_are_repaired_with_counts_but_read_as_given(save):
    spans = [[8, 10.01], [0, 0], [5, 4], [11, 12], [1, 2], [2, 3]]
    sentences = [" late\nend ", "x", "x", "x", "early", " "]
    file = {"a": video(spans, sentences, duration=10), "b": video([[0, 0]], ["x"], duration=10)}
    videos = read_annotations(save(file))
    assert [[event.start, event.end] for event in videos["a"].events] == spans
    repaired, counts = repair(videos)
    assert repaired == {"a": Video(10, (Event(1, 2, "early"), Event(8, 10, "late end")))}
    assert counts == {
        "events clipped to the video": 1,
        "events of zero length dropped": 2,
        "reversed events dropped": 1,
        "events outside the video dropped": 1,
        "events with no sentence dropped": 1,
        "videos with no usable event dropped": 1,
    }


def test_the_real_files(real_data):
    videos = read_annotations(real_data / "activitynet/train.json")
    assert len(videos) == 10_009
    assert sorted(repair(videos)[1].values()) == [2, 2, 261]
    database = real_data / "youcook2/youcookii_annotations_trainval.json"
    converted = read_annotations(real_data / "youcook2/yc2_val.json")
    assert read_annotations(database, "validation") == {
        canonical_id(name): video for name, video in converted.items()
    }


def test_the_readers_import_nothing_slow():
    code = "import sys; from densecap.annotations import readers, predictions; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "h5py", "torch", "pandas"} & set(modules)


times = st.integers(-100, 10**6).map(lambda hundredths: hundredths / 100)
words = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\r")).map(str.strip)
events = st.lists(st.builds(Event, times, times, words), min_size=1, max_size=4)
some_videos = st.lists(
    st.tuples(words.filter(bool), events),
    min_size=1,
    max_size=3,
    unique_by=lambda v: canonical_id(v[0]),
).map(dict)


@given(videos=some_videos, delimiter=st.sampled_from(",;\t"))
def test_any_events_survive_csv_and_a_submission_file(tmp_path_factory, videos, delimiter):
    folder, text = tmp_path_factory.mktemp("forms"), io.StringIO()
    rows = [(name, e.start, e.end, e.sentence) for name in videos for e in videos[name]]
    csv.writer(text, delimiter=delimiter).writerows([("video", "start", "end", "text"), *rows])
    (folder / "a.csv").write_bytes(text.getvalue().encode())
    write_predictions(folder / "p.json", videos)
    assert read_predictions(folder / "a.csv") == read_predictions(folder / "p.json") == videos


keys = st.sampled_from(
    [
        "results",
        "database",
        "a",
        "id",
        "timestamps",
        "sentences",
        "timestamp",
        "annotations",
        "duration",
        "subset",
        "start",
        "end",
        "text",
        "videos",
    ]
)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("a1:,.", max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
)


@given(text=json_values.map(json.dumps) | st.text('a1:,.;"\n').map(HEADER.__add__))
def test_any_file_is_read_or_refused_by_name(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("any") / "file"
    path.write_text(text)
    read_clips = partial(read_annotations, subset="training", clips=True)
    for read in (read_annotations, read_videos, read_predictions, read_id_list, read_clips):
        try:
            assert isinstance(read(path), dict | list | None)
        except InputError as error:
            assert str(error).startswith(str(path))


@given(events=events, duration=st.floats(0.1, 1e4))
def test_repaired_events_are_possible_and_need_no_more_repair(events, duration):
    repaired, _ = repair({"a": Video(duration, tuple(events))})
    assert all(0 <= e.start < e.end <= duration for v in repaired.values() for e in v.events)
    assert repair(repaired) == (repaired, {})


def test_a_prefixed_id_as_long_as_a_youtube_id_still_matches():
    assert match_ids(["video7010"], ["v_video7010"]) == {"video7010": "v_video7010"}
    both = ["dkYNq8G9Y", "v_v_dkYNq8G9Y"]
    assert match_ids(["v_dkYNq8G9Y"], both) == {"v_dkYNq8G9Y": "v_v_dkYNq8G9Y"}
