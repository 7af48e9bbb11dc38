"""Video language models' answers."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from densecap import Event, InputError, evaluate
from densecap.annotations.answers import parse_answer
from densecap.annotations.readers import parse_annotations
from densecap.cli import main

A, B = "A man boils 2 - 3 eggs for 5 - 6 minutes.", "He peels them at a 1:2 pace."
BOTH = [Event(3, 20, A), Event(65, 90, B)]
STYLES = [
    "3.0 - 20.0 seconds, {A}  65.0 - 90.0 seconds, {B}",
    "Sure:\r\n\r\n* **00:03 - 00:20:** {A}\r\n* **01:05 - 01:30:** {B}\r\nAnything else?",
    "\x1b[32m3\xa0-\xa020\u202fseconds,\t{A}\xa065 - 90\xa0seconds, {B}\x1b[0m",
    "1. [0:03–0:20] {A}\n2. [1:05–1:30] {B}",
    "From 3s to 20s, {A} Then, from 1 min 5 s to 1.5 minutes, {B}",
    "Event 1 (3-20s): {A}\nEvent 2 (65-90s): {B}",
    "**0:03-0:20**\n{A}\n\n**1:05-1:30**\n  - {B}",
    "00:00:03,000 --> 00:00:20,000\n{A}\n\n00:01:05,000 --> 00:01:30,000\n{B}",
    "<3 - 20 seconds> {A} <65 - 90 seconds> {B}",
    "The events:\n- {A} (0:03 - 0:20)\n- {B} (1:05 - 1:30)",
    "{A} [3s-20s] {B} [65s-90s]",
    "1. {A} From 3 seconds to 20 seconds.\n2. {B} From 65 seconds to 90 seconds.",
    "| # | Start (s) | End (s) | Description |\n|-|-|-|-|\n"
    "| 1 | 3 | 20 | {A} |\n| 2 | 65 | 90 | {B} |",
    "| Event | Time |\n|:--|--:|\n| {A} | 0:03 - 0:20 |\n| {B} | 1:05 - 1:30 |",
    "| When | What |\n|---|---|\n| 0:03-0:20 | {A} |\n| 1:05-1:30 | {B} |",
    "- **Start:** 0:03\n- **End:** 0:20\n- **Caption:** {A}\n\n"
    "Start: 65, End: 90, Description: {B}",
    "[{{'caption': '{A}', 'segment': [3, 20],}}, {{'caption': '{B}', 'segment': [65, 90]}}]",
    '{{"events": [{{"start": 0:03, "end": 0:20, "text": "{A}"}}, '
    '{{"start_ms": 65000, "end_ms": 90000, "text": "{B}"}}]}}',
    '{{"0:03-0:20": "{A}", "1:05-1:30": "{B}"}}',
    "<think>0:00 - 0:09: a guess.</think><answer>0:03 - 0:20: {A}\n1:05 - 1:30: {B}</answer>",
    "Maybe 0:00 - 0:09: a guess.\n\n**Final answer:**\n0:03 - 0:20: {A}\n1:05 - 1:30: {B}",
]


def events(answer, duration=120, unit=None):
    return parse_answer(answer, duration, unit).predictions[""]


@pytest.mark.parametrize("style", STYLES)
def test_each_style_gives_the_same_events(style):
    parsed = parse_answer(style.format(A=A, B=B), 120)
    assert (parsed.predictions[""], parsed.unread) == (BOTH, {})


def test_every_collected_answer_gives_its_events(real_data):
    lines = (real_data.parent / "layouts/video_llm/answers.jsonl").read_bytes().splitlines()
    assert len(lines) >= 14
    for row in map(json.loads, lines):
        unit = "bins:100" if "vtimellm" in row["style"] else None
        found = events(row["answer"], row["duration"], unit)
        assert found == [Event(**event) for event in row["events"]], row["style"]


def test_frame_indices_are_never_taken_for_seconds():
    answer = "From 00 to 14, a girl saddles a pony. From 15 to 99, she rides it."
    for doubtful in (answer, "Frames 10 - 250: a girl rides."):
        with pytest.raises(InputError, match="--time-unit bins:100"):
            events(doubtful)
    assert [(e.start, e.end) for e in events(answer, 200, "bins:100")] == [(0, 30), (30, 200)]
    assert [(e.start, e.end) for e in events(answer, 200, "s")] == [(0, 14), (15, 99)]
    assert events("Frames 10 - 250: a girl rides.", unit="frames:25") == [
        Event(0.4, 10, "a girl rides.")
    ]
    assert events("0:10 - 0:14: She rides.", unit="bins:100") == [Event(10, 14, "She rides.")]
    with pytest.raises(InputError, match="milliseconds"):
        events('[{"start": 3000, "end": 110000, "text": "She rides."}]')
    with pytest.raises(InputError, match="need the video's duration"):
        events("<time=0> <time=99> She rides.", None)


@pytest.mark.parametrize(
    ("answer", "count", "unread"),
    [
        ("3 - 20 seconds, boil.  30.0 - 4", 1, "30.0 - 4"),
        ('[{"start": 1, "end": 2, "text": "Boil."}, {"start": 4, "end', 1, '{"start": 4, "end'),
        ("0:03 - 0:20: Boil.\n0:50 - 0:40: Peel.", 1, "50 to 40 s ends before it starts: Peel."),
        ("0:03 - 0:20: Boil.\n\nHe peels them at about 0:50.", 1, "He peels them at about 0:50."),
        ("<think>0:03 - 0:20: Boil.", 0, "reasoning that was cut off before any answer"),
    ],
)
def test_what_cannot_be_read_is_listed(answer, count, unread):
    parsed = parse_answer(answer, 120)
    assert (len(parsed.predictions[""]), parsed.unread) == (count, {"": [unread]})


@given(
    st.lists(
        st.sampled_from(
            [*"0139:.-|{}[]\"',\n *", "from ", " to ", "s", "Eat", "<time=4>", "start", "text"]
        )
    )
)
def test_any_text_gives_ordered_events(pieces):
    assert all(0 <= e.start <= e.end and e.sentence for e in events("".join(pieces), unit="s"))


def test_the_command_keeps_refusals_and_counts_them(tmp_path, capsys):
    rows = {"v_a": STYLES[0].format(A=A, B=B), "b.mp4": "I can't see 8 - 10 frames.", "c": None}
    text = "\n".join(json.dumps({"video_id": name, "answer": rows[name]}) for name in rows)
    (answers := tmp_path / "a.jsonl").write_text(text)
    true = {"duration": 120, "timestamps": [[3, 20], [65, 90]], "sentences": [A, B]}
    (videos := tmp_path / "v.json").write_text(json.dumps(dict.fromkeys(["v_a", *"bcd"], true)))
    words = ["parse", str(answers), "--videos", str(videos), "--output", str(tmp_path / "p.json")]
    assert main(words) == 0
    printed = capsys.readouterr()
    assert "2 events from 3 answers; 2 gave none" in printed.out
    assert "empty predictions: b.mp4, c" in printed.err and "have no answer: d" in printed.err
    scores = evaluate(tmp_path / "p.json", videos)
    assert (scores["recall"], scores["coverage"]["empty"]) == (25, 2)
    answers.write_text(f"{text}\n{text}")
    assert main(words) == 1
    assert "line 4: video v_a was answered in line 1 too" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("layout", "name"), [("timechat", "predictions.json"), ("vtimellm", "predictions.jsonl")]
)
def test_a_projects_own_answers_and_references_are_scored(layout, name, real_data, tmp_path):
    folder, output = real_data.parent / "layouts" / layout, tmp_path / "p.json"
    unit = ["--time-unit", "bins:100"] * (layout == "vtimellm")
    words = [folder / name, "--videos", folder / "references.json", "--output", output, *unit]
    assert main(["parse", *map(str, words)]) == 0
    scores = evaluate(output, [folder / "references.json"])
    assert scores["f1"] == pytest.approx(100 if layout == "timechat" else 50)  # of one answer


def test_timechats_references_are_split_at_full_stops():
    row = {"image_id": "v.mp4", "duration": 9, "segments": [[0, 4], [5, 9]]}
    row["pure_cap"] = row["caption"] = "add 1.5 cups of rice. stir it"
    (video,) = parse_annotations({"annotations": [row]}).values()
    assert video.events == (Event(0, 4, "add 1.5 cups of rice"), Event(5, 9, "stir it"))
    with pytest.raises(InputError, match="2 timestamps but 1 sentences"):
        parse_annotations({"annotations": [row | {"pure_cap": "stir it"}]})
