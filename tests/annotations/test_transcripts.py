"""Transcripts in the layouts that tools write."""

import json
import pickle
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from densecap.annotations.transcripts import (
    match_transcripts,
    read_transcript,
    read_transcripts,
    write_transcripts,
)
from densecap.annotations.transcripts.names import id_from_name
from densecap.annotations.transcripts.subtitles import subtitle_lines
from densecap.cli import main
from densecap.errors import InputError
from densecap.events import Event

LINES = [(1.0, 3.5, '"Sand it, R&D says'), (3.5, 6.0, "Again."), (6.0, 8.0, "Again.")]
EVENTS = [Event(*line) for line in LINES]
ROWS = [{"start": start, "end": end, "text": f" {text}"} for start, end, text in LINES]
LISTS = {key: [row[key] for row in ROWS] for key in ("start", "end", "text")}
MS = [(round(start * 1000), round(end * 1000), text) for start, end, text in LINES]
# Each line stays on the screen under the next, and the last under a sound label.
SHOWN = [(1.0, 6.0, LINES[0][2]), (3.5, 8.0, "Again."), (6.0, 9.0, "Again."), (8.0, 9.0, "[Music]")]


def clock(seconds, mark="."):
    return f"00:{int(seconds // 60):02}:{seconds % 60:06.3f}".replace(".", mark)


def vtt(cues):
    return "WEBVTT\n\n" + "".join(f"{clock(a)} --> {clock(b)}\n{text}\n\n" for a, b, text in cues)


def srt(cues):
    blocks = (f"{clock(a, ',')} --> {clock(b, ',')}\n{text}\n\n" for a, b, text in cues)
    return "".join(f"{number}\n{block}" for number, block in enumerate(blocks, 1))


def rolling(lines, blank=" \n", between="\n"):
    """YouTube's automatic captions: a line is shown as new, alone for 10 ms, and above the next."""
    cues, above = [], blank
    for start, end, text in lines:
        timed = text.replace(" ", f"<{clock(start)}><c> </c>")
        cues += [(start, end - 0.01, above + timed), (end - 0.01, end, f"{text}\n{blank}"[:-1])]
        above = text + between
    return cues


def highlighted(opening, closing):
    cues = []
    for start, end, text in LINES:
        words = text.split()
        times = np.linspace(start, end, len(words) + 1)
        for index, word in enumerate(words):
            marked = " ".join([*words[:index], opening + word + closing, *words[index + 1 :]])
            if index:  # a pause before the word
                cues.append((times[index], times[index] + 0.02, text))
            cues.append((times[index] + 0.02 * bool(index), times[index + 1], marked))
    return cues


def table(header, row, lines=MS):
    return "\n".join([header, *(row(*line) for line in lines)]) + "\n"


def quoted(text, quote='""'):
    return '"' + text.replace('"', quote) + '"'


LAYOUTS = {
    "ours.json": {"talk": ROWS},
    "whisper.json": {"text": "...", "segments": [r | {"id": i} for i, r in enumerate(ROWS)]},
    "whisperx.json": {"segments": ROWS, "word_segments": [{"word": "Sand", "start": 1, "end": 2}]},
    "segments.json": [row | {"id": index} for index, row in enumerate(ROWS)],
    "rows.jsonl": "\n".join(json.dumps(row | {"video_id": "talk"}) for row in ROWS),
    "pipeline.json": {"text": "", "chunks": [{"timestamp": x[:2], "text": x[2]} for x in LINES]},
    "api.json": [{"text": text, "start": a, "duration": b - a} for a, b, text in SHOWN],
    "api_command.json": [[{"text": text, "start": a, "duration": b - a} for a, b, text in SHOWN]],
    "howto100m.json": {
        "talk": {
            "start": [line[0] for line in SHOWN] + [9],
            "end": [line[1] for line in SHOWN] + [10],
            "text": [line[2] for line in SHOWN] + [float("nan")],
        }
    },
    "youtube.json3": {
        "wireMagic": "pb3",
        "events": [
            {"tStartMs": 0, "dDurationMs": 9000, "id": 1},
            {"tStartMs": 2000, "aAppend": 1, "segs": [{"utf8": "\n"}]},
            *(
                {"tStartMs": a * 1000, "dDurationMs": (b - a) * 1000, "segs": [{"utf8": text}]}
                for a, b, text in SHOWN
            ),
        ],
    },
    "cpp.json": {
        "model": {"type": "base"},
        "transcription": [{"offsets": {"from": a, "to": b}, "text": text} for a, b, text in MS],
    },
    "cpp.csv": table("start,end,text", lambda a, b, text: f"{a},{b},{quoted(text)}"),
    "cpp_escapes.csv": table(
        "start,end,speaker,text", lambda a, b, text: f"{a},{b},0," + quoted(text, '\\"')
    ),
    "cpp.txt": table(
        "whisper_init: loading\n", lambda a, b, text: f"[{clock(a)} --> {clock(b)}]   {text}", LINES
    )
    + "\nwhisper_print_timings: 1 ms",
    "faster.txt": table("", lambda a, b, text: f"[{a:.2f}s -> {b:.2f}s] {text}", LINES),
    "whisper.tsv": table("start\tend\ttext", lambda a, b, text: f"{a}\t{b}\t{text}"),
    "seconds.csv": table(
        "Video ID;Start (s);End (s);Text",
        lambda a, b, text: f"talk;{a};{b};".replace(".", ",") + quoted(text),
        LINES,
    ),
    "named_unit.csv": table("start_ms,end_ms,text", lambda a, b, text: f"{a},{b},{quoted(text)}"),
    "marked.srt": "\ufeff"
    + srt(
        [
            (0, 1, "(door slams)"),
            (1, 3.5, '{\\an8}- "Sand <i>it</i>,\n<font color="red">R&D</font> says'),
            (3.5, 6, "[SPEAKER_00]: Again."),
            (6, 8, ">> Again. [laughs]"),
            (8, 9, "♪ ♪"),
        ]
    ).replace("\n", "\r\n"),
    "marked.vtt": "WEBVTT\n\nSTYLE\n::cue { color: red }\n\nNOTE a draft\n\nfirst\n"
    '00:01.000 --> 00:03.500 line:0\n<v Ann>"Sand&nbsp;it,\nR&amp;D says\n\n'
    "00:03.500 --> 00:06.000\n<i>Again.</i>\n\n00:06.000 --> 00:08.000\n<i>Again.</i>",
    "scrolling.srt": srt(SHOWN),
    "scrolling.sbv": "".join(f"{clock(a)[1:]},{clock(b)[1:]}\n{text}\n\n" for a, b, text in SHOWN),
    "auto.vtt": vtt(rolling(LINES)),
    "auto.srt": srt(rolling(LINES)),
    "auto_no_blanks.srt": srt(rolling(LINES, blank="")),
    "auto_joined.srt": srt(rolling(LINES, blank="", between=" ")),
    "auto_no_instants.srt": srt(rolling(LINES, blank="")[::2]),
    "underlined.vtt": vtt(highlighted("<u>", "</u>")),
    "underlined.srt": srt(highlighted("<u>", "</u>")),
    "coloured.srt": srt(highlighted('<font color="#00ff00">', "</font>")),
    "growing.srt": srt(
        [
            (1, 2, '"Sand'),
            (2, 2.5, '"Sand it,'),
            (2.5, 3, '"Sand it, R&D'),
            (3, *LINES[0][1:]),
            *LINES[1:],
        ]
    ),
    "all.pkl": pickle.dumps(defaultdict(list, talk=LISTS)),
    "one.pkl": pickle.dumps(LISTS | {"start": list(np.float32(LISTS["start"]))}),
    **{
        f"arrays{protocol}.pickle": pickle.dumps(
            {"talk": {key: np.array(values) for key, values in LISTS.items()}}, protocol
        )
        for protocol in (2, 4, 5)
    },
}


def save(path, content):
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_lines(name, tmp_path):
    found = read_transcripts(save(tmp_path / f"talk{Path(name).suffix}", LAYOUTS[name]))
    assert list(found) == ["talk"]
    assert [(x.start, round(x.end, 1), x.sentence) for x in found["talk"]] == LINES
    assert read_transcript(save(tmp_path / "download", LAYOUTS[name]), "talk") == found["talk"]


@given(st.lists(st.sampled_from(["yes", "yes yes", "and so on", "so on"]), min_size=1, max_size=8))
def test_rolling_captions_give_each_line_as_often_as_it_was_said(texts):
    lines = [(2 * index, 2 * index + 2, text) for index, text in enumerate(texts)]
    for text, kind in [(vtt(rolling(lines)), "vtt"), (srt(rolling(lines, blank="")), "srt")]:
        assert [line[2] for line in subtitle_lines(text, kind)] == texts
    assert subtitle_lines(srt(lines), "srt") == lines


def test_two_speakers_may_overlap(tmp_path):
    lines = [(0, 4, "As I was saying"), (3, 5, "Sorry?"), (6, 7, "Never mind.")]
    assert read_transcript(save(tmp_path / "a.srt", srt(lines)), "a") == [Event(*x) for x in lines]


def test_whole_seconds_in_a_table_are_not_taken_for_milliseconds(tmp_path):
    path = save(tmp_path / "a.tsv", "start\tend\ttext\n3600\t3604\tAn hour has gone by.\n")
    assert read_transcript(path, "a") == [Event(3600, 3604, "An hour has gone by.")]


@pytest.mark.parametrize(
    "text", ["x </s> <time=5> y", "set a[0] to [1, 2]", "if a < b > c", "你好"]
)
def test_text_that_looks_like_markup_is_kept(text, tmp_path):
    transcripts = {"a": [Event(0, 2, text)], "silent": []}
    write_transcripts(tmp_path / "x.json", transcripts)
    assert read_transcripts(tmp_path / "x.json") == transcripts
    assert (
        read_transcript(save(tmp_path / "a.srt", srt([(0, 2, "a < b")])), "a")[0].sentence
        == "a < b"
    )


def test_lines_are_sorted(tmp_path):
    assert read_transcript(save(tmp_path / "a.json", ROWS[::-1]), "a") == EVENTS


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.srt", ""), ("a.vtt", "WEBVTT\n"), ("a.tsv", "start\tend\ttext\n"), ("a.json", [])],
)
def test_a_silent_video_has_no_lines(name, content, tmp_path):
    assert read_transcripts(save(tmp_path / name, content)) == {"a": []}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"a": [{"start": a, "end": b, "text": text} for a, b, text in MS]}, "video a.*millisec"),
        ([{"start": a / 10, "end": b / 10, "text": text} for a, b, text in MS * 2], "another unit"),
        ([{"start": i / 50, "end": (i + 1) / 50, "text": "word " * 9} for i in range(50)], "unit"),
        ({"a": {"duration": 9, "timestamps": [[0, 1]], "sentences": ["x"]}}, "an annotation file"),
        ({"version": "1", "results": {}}, "a prediction file"),
        ({"metadata": {}, "results": {"channels": []}}, "Deepgram"),
        ({"body": [{"from": 0, "to": 1, "content": "x"}]}, "keys from, to, content"),
        ({"a": LISTS | {"end": [1]}}, "3 starts, 1 ends"),
        ([{"start": 9, "end": 2, "text": "x"}], "before its start"),
        ([{"start": float("nan"), "end": 2.0, "text": "x"}], "the start is nan"),
        ([ROWS[0], {"start": 1, "text": "x"}], "lacks"),
        ([ROWS[0] | {"id": "x"}, ROWS[1] | {"id": "y"}], "lines or videos"),
        ("[Script Info]\nTitle: x", "SubStation"),
        ('<?xml version="1.0"?><tt xmlns="http://www.w3.org/ns/ttml"/>', "TTML"),
        ("[00:12.00]la la", "LRC"),
        ("Just the words.", "text with no times"),
        ("video_id,start,end,sentence\na,0,1,x", "no header of start, end and text"),
        ("start,end,text\n0,1.5,one, two", "line 2 is not a valid row"),
        (srt(LINES).replace("00:00:03,500 -->", "00:00:3 ,5 -->"), "line 5 starts no cue"),
        ("[0:01 --> 0:02] a\nb\n[0:02 --> 0:03] c", "line 2: it has no times"),
        (pickle.dumps(LISTS)[:-9], "damaged"),
    ],
)
def test_anything_else_is_refused_by_name(content, message, tmp_path):
    with pytest.raises(InputError, match=f"talk.txt: .*{message}"):
        read_transcripts(save(tmp_path / "talk.txt", content))


def test_a_pickle_runs_no_code(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    with pytest.raises(InputError, match=r"would run _?io\.open"):
        read_transcripts(save(tmp_path / "a.pkl", pickle.dumps({"a": Touch()})))
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    ("name", "video"),
    [
        ("Joints [Part 1] [abc-1].en-orig.vtt", "abc-1"),
        ("Joints [dQw4w9WgXcQ].json", "dQw4w9WgXcQ"),
        ("Joints [draft].srt", "Joints [draft]"),
        ("talk.pt-BR.srt", "talk"),
        ("talk.wav.json", "talk"),
        ("talk.mp4.en.srt", "talk"),
        ("lecture.1.2.srt", "lecture.1.2"),
        ("my.cat.srt", "my.cat"),
    ],
)
def test_a_file_is_named_for_its_video(name, video):
    assert id_from_name(Path(name)) == video


def test_transcripts_are_matched_to_ids_as_others_spell_them():
    transcripts = {"dQw4w9WgXcQ": EVENTS, "77": [], "Glue [88]": EVENTS[:1], "A [HD]": EVENTS}
    videos = ["v_dQw4w9WgXcQ", "Joints [77]", "88", "B [HD]", "other"]
    expected = {"v_dQw4w9WgXcQ": EVENTS, "Joints [77]": [], "88": EVENTS[:1]}
    assert match_transcripts(videos, transcripts) == expected


def test_a_file_that_names_other_videos_is_not_this_ones(tmp_path):
    with pytest.raises(InputError, match="no transcript of video b, only of a"):
        read_transcript(save(tmp_path / "b.json", {"a": ROWS}), "b")


def test_a_folder_may_hold_each_format_of_a_video_and_other_files(tmp_path):
    (tmp_path / "more").mkdir()
    for name, content in {
        "a.json": LAYOUTS["whisper.json"],
        "a.srt": srt(LINES),
        "a.txt": "Only words.",
        "a.ass": "[Script Info]",
        "a.info.json": {"formats": []},
        "a.mp4": b"\0",
        "._a.srt": b"\0",
        "README.txt": "Our talks.",
        "more/B [b].en.vtt": "WEBVTT",
    }.items():
        save(tmp_path / name, content)
    assert read_transcripts(tmp_path) == {"a": EVENTS, "b": []}
    save(tmp_path / "c.ass", "[Script Info]")
    with pytest.raises(InputError, match=r"c\.ass.*SubStation"):
        read_transcripts(tmp_path)


def test_two_different_transcripts_of_a_video_are_refused(tmp_path):
    save(tmp_path / "a.en.srt", srt(LINES))
    save(tmp_path / "a.de.srt", srt([(1, 2, "Noch einmal.")]))
    with pytest.raises(InputError, match=r"a\.de\.srt and .*a\.en\.srt have different"):
        read_transcripts(tmp_path)


def test_reading_needs_no_torch():
    code = "import sys, densecap.annotations.transcripts; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_command_converts_and_replaces_only_its_own_output(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("DENSECAP_CACHE", str(tmp_path / "cache"))
    source, output = save(tmp_path / "a.srt", srt(LINES[1:2])), tmp_path / "x.json"
    command = ["transcripts", str(source), "--output", str(output)]
    assert main(command) == main(command) == 0
    assert json.loads(output.read_text()) == {"a": [{"start": 3.5, "end": 6, "text": "Again."}]}
    assert "1 videos (0 silent), 1 lines" in capsys.readouterr().out
    output.write_text("mine")
    assert main(command) == 1
    assert main(["transcripts", str(tmp_path), "--output", str(source), "--overwrite"]) == 1
    assert (output.read_text(), source.read_text()) == ("mine", srt(LINES[1:2]))
