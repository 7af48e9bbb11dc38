"""A result says where its events came from, which videos it lacks and what may mislead."""

import json
from dataclasses import replace

import pytest
from scoring_examples import PREDICTIONS, REFERENCES, numbers, one_video, random_predictions, save

from densecap.annotations.predictions import write_predictions
from densecap.cli import main
from densecap.errors import InputError
from densecap.events import Event, Origin, Results
from densecap.metrics.display import format_scores
from densecap.metrics.scoring import Evaluator, evaluate

TRUTH, DENSE = random_predictions(0), random_predictions(1)


def changed(predictions, change):
    return {video: [*map(change, events)] for video, events in predictions.items()}


def worded(predictions, form):
    return changed(predictions, lambda e: replace(e, sentence=form.format(e.sentence)))


ON_TRUE_SPANS = worded(TRUTH, "then {}")


@pytest.mark.parametrize(
    ("predictions", "events"),
    [
        (DENSE, "predicted"),
        (ON_TRUE_SPANS, "true"),
        (changed(ON_TRUE_SPANS, lambda e: replace(e, end=e.end + 0.04)), "true"),
        (changed(ON_TRUE_SPANS, lambda e: replace(e, end=e.end + 0.3)), "predicted"),
        (DENSE | {"video0": ON_TRUE_SPANS["video0"]}, "predicted"),
        (TRUTH, "predicted"),
        (Results(ON_TRUE_SPANS, Origin("predicted")), "predicted"),
        (Results(TRUTH, Origin("given")), "true"),
        (Results(DENSE, Origin("given")), "given"),
        (Results(DENSE, Origin("true")), "true"),
    ],
)
@pytest.mark.parametrize("protocol", ["anet2018", "paragraph"])
def test_the_result_says_where_the_events_came_from(predictions, events, protocol):
    scores = evaluate(predictions, TRUTH, protocol)
    assert scores["origin"]["events"] == events
    assert (f"|events:{events}|" in scores["signature"]) == (events != "predicted")
    (line,) = (line for line in format_scores(scores).splitlines() if line.startswith("Events:"))
    assert events in line
    assert numbers(scores) == numbers(evaluate(dict(predictions), TRUTH, protocol))


def test_events_are_not_judged_where_there_are_no_times():
    paragraphs = {video: events[0].sentence for video, events in TRUTH.items()}
    assert evaluate(ON_TRUE_SPANS, paragraphs, "paragraph")["origin"]["events"] is None
    assert evaluate(paragraphs, TRUTH, "paragraph")["origin"]["events"] is None
    clips = Results({video: events[:1] for video, events in TRUTH.items()}, Origin("true"))
    assert "events" not in evaluate(clips, TRUTH, "clip")["signature"]


def test_the_table_names_the_checkpoints_choice_and_pretrained_weights():
    origin = Origin(pretrained=("clip_b32",), selected_on="validation")
    text = format_scores(evaluate(Results(DENSE, origin), TRUTH))
    assert "Checkpoint: chosen on the validation videos, which flatters" in text
    assert "Pretrained: clip_b32" in text
    assert "Checkpoint" not in format_scores(evaluate(DENSE, TRUTH))


@pytest.mark.parametrize("protocol", ["anet2018", "vidchapters", "paragraph"])
def test_videos_without_features_are_counted_and_can_be_left_out(tmp_path, protocol):
    found = DENSE | {"video0": [], "video1": [], "video2": []}
    spelled = {f"{video}.mp4": events for video, events in found.items()}
    origin = Origin(without_features=("video0.mp4", "video1.mp4"))
    write_predictions(path := tmp_path / "p.json", Results(spelled, origin))
    whole, subset = (evaluate(path, TRUTH, protocol, subset) for subset in (False, True))
    seen = {video: found[video] for video in list(found)[2:]}
    assert numbers(whole) == numbers(evaluate(found, TRUTH, protocol))
    assert numbers(subset) == numbers(evaluate(seen, TRUTH, protocol, subset=True))
    assert whole["with_features"] == numbers(subset) | {"signature": subset["signature"]}
    assert "subset:6of8" in subset["signature"]
    assert whole["coverage"].items() >= {"percent": 75, "without_features": 2, "empty": 1}.items()
    assert "2 of 8 videos had no features (video0, video1)" in whole["warnings"][0]
    assert "features" not in str(subset["warnings"])
    text = " ".join(format_scores(whole).split())
    assert f"METEOR {whole['meteor']:.2f} {subset['meteor']:.2f}" in text
    assert "6 of 8 videos (75.0%)" in text
    assert "2 more had no features" in text


def test_no_subset_is_left_when_no_video_had_features():
    nothing = Results({video: [] for video in TRUTH}, Origin(without_features=tuple(TRUTH)))
    assert evaluate(nothing, TRUTH)["coverage"]["percent"] == 0
    with pytest.raises(InputError, match="none of its videos had features"):
        evaluate(nothing, TRUTH, subset=True)


@pytest.mark.parametrize("text", ["None", "N/A", "...", "<placeholder>", "The caption goes here."])
@pytest.mark.parametrize("protocol", ["anet2018", "paragraph"])
def test_placeholder_references_are_refused(text, protocol):
    with pytest.raises(InputError, match=r"references 2: every caption is a placeholder"):
        Evaluator([TRUTH, {video: [Event(0, 1, text)] for video in TRUTH}], protocol)
    with pytest.raises(InputError, match="every caption is a placeholder"):
        evaluate(DENSE, worded(TRUTH, text), protocol)


def test_true_times_with_placeholder_captions_still_score_proposals():
    assert evaluate(worded(TRUTH, ""), worded(TRUTH, "None"))["f1"] == 100


def test_placeholder_times_are_refused_and_some_placeholder_captions_named():
    with pytest.raises(InputError, match="none of its events has a length"):
        evaluate(DENSE, changed(TRUTH, lambda e: replace(e, start=0, end=0)))
    partly = TRUTH | {f"test{n}": [Event(0, 1, "None")] for n in range(10)}
    assert "placeholders such as 'none'" in evaluate(DENSE, partly)["warnings"][0]


@pytest.mark.parametrize(
    ("form", "named"),
    [
        ("<start> {} <end>", "<start>, <end>"),
        ("{} <eos> <pad> <pad>", "<pad>, <eos>"),
        ("[CLS] {} [SEP]", "[CLS], [SEP]"),
        ("{}</s>", "</s>"),
        ("{}<|im_end|>", "<|im_end|>"),
        ("startseq {} endseq", "startseq, endseq"),
        ("{} jump ##ing", "##"),
    ],
)
def test_a_models_markers_are_named(form, named):
    (ours,) = evaluate(worded(DENSE, form), TRUTH)["warnings"]
    (theirs,) = evaluate(DENSE, worded(TRUTH, form))["warnings"]
    assert f"markers ({named})" in ours
    assert f"markers ({named})" in theirs
    assert theirs.startswith("In references 1")


@pytest.mark.parametrize("form", ["{} [laughs]", "{} if 1 < 2 > 0", "a Canon EOS {}", "#1 {}"])
def test_brackets_and_signs_are_no_markers(form):
    assert evaluate(worded(DENSE, form), TRUTH)["warnings"] == []


@pytest.mark.parametrize("protocol", ["anet2018", "clip", "paragraph", "unicode_clip"])
def test_captions_of_another_length_are_blamed_on_ciders_penalty(protocol):
    short = {"a": [Event(0, 9, "a man cuts onions")], "b": [Event(0, 8, "two dogs run around")]}
    long = worded(short, "{}" + " and so on" * 10)
    (warning,) = evaluate(long, short, protocol)["warnings"]
    assert "34.0 words on average, and the references 4.0. CIDEr's length penalty" in warning
    (warning,) = evaluate(short, long, protocol)["warnings"]
    assert "4.0 words on average, and the references 34.0" in warning
    assert evaluate(worded(short, "{} and so on"), short, protocol)["warnings"] == []


def test_scenics_soda_is_said_to_differ_past_ten_predictions():
    def scored(count, **options):
        story = one_video(*((10 * n, 10 * n + 8, f"add spice number {n}") for n in range(count)))
        return evaluate(story, story, **options)

    for scores in (scored(11, protocol="scenic"), scored(11, soda="scenic")):
        assert scores["soda_c"] == pytest.approx(100)
        assert "SODA_c differs from that of Scenic, TimeChat" in scores["warnings"][0]
    assert scored(10, protocol="scenic")["warnings"] == scored(11)["warnings"] == []


def test_escapes_in_ids_and_origins_do_not_reach_the_terminal(tmp_path, capsys):
    escape = "\x1b]0;title\x07"
    references = save(tmp_path / "r.json", REFERENCES | {escape: next(iter(REFERENCES.values()))})
    origin = {"events": "true", "without_features": [], "pretrained": [escape]}
    document = {"results": PREDICTIONS, "densecap": origin | {"selected_on": escape}}
    files = [str(save(tmp_path / f"{escape}.json", document)), "--references", str(references)]
    for command in (["evaluate"], ["compare"], ["compare", "--format", "csv"]):
        assert main([*command, *files]) == 0
        out, error = capsys.readouterr()
        assert "title" in out
        assert "1 of 3 videos have no predictions" in error
        assert not {"\x1b", "\x07"} & {*out, *error}
    assert main(["evaluate", *files, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["origin"]["pretrained"] == [escape]
