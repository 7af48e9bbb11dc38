"""`evaluate` and its command, as users meet them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from scoring_examples import PREDICTIONS, REFERENCES, numbers, one_video, random_predictions, save

import densecap
from densecap.annotations.readers import parse_annotations
from densecap.cli import main
from densecap.errors import InputError
from densecap.events import Event
from densecap.files import cache_dir
from densecap.metrics.protocols import PROTOCOLS, choose_protocol
from densecap.metrics.scoring import Evaluator, evaluate

A, B = REFERENCES
TEXT_KEYS = {"meteor", "cider", "bleu_1", "bleu_2", "bleu_3", "bleu_4", "rouge_l"}


@pytest.fixture
def files(tmp_path):
    predictions = save(tmp_path / "predictions.json", {"results": PREDICTIONS})
    return [str(predictions), "--references", str(save(tmp_path / "val.json", REFERENCES))]


def test_command_prints_a_table_or_json(files, capsys):
    scores = densecap.evaluate(PREDICTIONS, REFERENCES)
    assert set(numbers(scores)) >= TEXT_KEYS | {"soda_c", "precision", "recall", "f1"}
    assert main(["evaluate", *files, "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == scores
    assert main(["evaluate", *files, "--protocol", "vidchapters"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "Recall 62.50 75.00 75.00 75.00 25.00" in lines
    assert "Start within 1 s 3 s 5 s 10 s 30 s 60 s" in lines
    assert "Coverage: 2 of 2 videos (100.0%), 4 events" in lines
    assert lines[-1].startswith("Signature: protocol:vidchapters|refs:1-")


def test_the_signature_tells_evaluations_apart():
    old, new = (evaluate(PREDICTIONS, REFERENCES, name) for name in ("anet2018", "anet2021"))
    assert old["meteor"] < new["meteor"]
    assert old["cider"] == new["cider"]
    assert old["signature"].endswith(f"densecap:{densecap.__version__}")
    moved = REFERENCES | {A: REFERENCES[A] | {"timestamps": [[0, 10], [10, 29]]}}
    reworded = REFERENCES | {A: REFERENCES[A] | {"sentences": ["One.", "Two."]}}
    results = [
        old,
        new,
        evaluate(PREDICTIONS, moved),
        evaluate(PREDICTIONS, reworded),
        evaluate(PREDICTIONS, REFERENCES, soda="merged"),
        evaluate({A: PREDICTIONS[A]}, REFERENCES, subset=True),
        evaluate({B: PREDICTIONS[B]}, REFERENCES, subset=True),
    ]
    assert len({result["signature"] for result in results}) == len(results)


def test_missing_videos_are_reported_and_a_subset_is_explicit(caplog):
    half = {A: PREDICTIONS[A], "unknown": PREDICTIONS[B]}
    whole, subset = evaluate(half, REFERENCES), evaluate(half, REFERENCES, subset=True)
    expected = {"percent": 50, "predicted": 1, "references": 2, "empty": 0, "ignored": 1}
    assert whole["coverage"] == subset["coverage"] == expected | {"events": 2}
    assert whole["meteor"] == pytest.approx(subset["meteor"] / 2)
    assert whole["soda_c"] == subset["soda_c"]
    assert f"1 of 2 videos have no predictions ({B})" in caplog.text
    assert "subset:1of2" in subset["signature"]
    assert subset["warnings"] == []
    assert evaluate(half, REFERENCES, "vidchapters")["cider"] == subset["cider"]
    assert evaluate(half, REFERENCES, "unicode")["soda_c_recall"] < 50
    assert Evaluator(REFERENCES).score(half).per_video()[B]["soda_c"] is None


def test_no_id_in_common_is_refused(files, capsys):
    save(Path(files[0]), {"clip_7": PREDICTIONS[A]})
    assert main(["evaluate", *files]) == 1
    out, error = capsys.readouterr()
    assert out == ""
    assert all(text in error for text in ("predictions.json", "val.json", "clip_7", A))


def test_other_tools_forms_score_the_same():
    other = {
        f"{name[2:]}.mp4": [{"segment": e["timestamp"], "caption": e["sentence"]} for e in events]
        for name, events in PREDICTIONS.items()
    }
    assert evaluate(other, REFERENCES) == evaluate(PREDICTIONS, REFERENCES)
    bare = {name[2:]: video for name, video in REFERENCES.items()}
    assert evaluate(other, [REFERENCES, bare]) == evaluate(PREDICTIONS, [REFERENCES, REFERENCES])


def test_a_database_file_is_scored_on_one_split(tmp_path):
    parts = {A: "validation", B: "training"}
    videos = {name: video | {"subset": parts[name]} for name, video in REFERENCES.items()}
    path = save(tmp_path / "all.json", {"database": videos})
    assert evaluate(PREDICTIONS, path) == evaluate(PREDICTIONS, {A: REFERENCES[A]})
    assert evaluate(PREDICTIONS, path, split="training") == evaluate(
        PREDICTIONS, {B: REFERENCES[B]}
    )


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_nothing_predicted_scores_zero(protocol):
    scores = evaluate({A: [], B: []}, REFERENCES, protocol, diversity=True)
    assert "meteor" in scores
    assert set(numbers(scores).values()) == {0}
    assert scores["coverage"]["empty"] == 2
    assert json.loads(json.dumps(scores, allow_nan=False)) == scores


def test_an_empty_list_or_sentence_matches_nothing():
    alone = evaluate({A: PREDICTIONS[A]}, REFERENCES, subset=True)
    for events in ([], [Event(5, 20, "")]):
        scores = evaluate(PREDICTIONS | {B: events}, REFERENCES)
        for name in [*TEXT_KEYS, "soda_c"]:
            assert scores[name] == pytest.approx(alone[name] / 2, abs=1e-9)


@pytest.mark.parametrize("space", ["\r", "\r\n", "\t", "\u2028", "\xa0"])
def test_line_breaks_are_spaces(space):
    broken = json.loads(
        json.dumps(PREDICTIONS).replace("man cuts", f"man{json.dumps(space)[1:-1]}cuts")
    )
    assert broken != PREDICTIONS
    assert evaluate(broken, REFERENCES) == evaluate(PREDICTIONS, REFERENCES)


@pytest.mark.parametrize("protocol", ["anet2018", "paragraph", "clip"])
def test_decomposed_accents_change_nothing(protocol):
    clean, other = (one_video((0, 9, s)) for s in ("Sauté the onion", "Saute\u0301 the\xa0onion"))
    assert evaluate(clean, other, protocol) == evaluate(clean, clean, protocol)


def test_a_perfect_lone_caption_has_no_cider():
    video = one_video((0, 10, "A man slices an onion."))
    scores = evaluate(video, video)
    assert scores["cider"] == 0
    assert scores["meteor"] == scores["rouge_l"] == 100


def test_duplicates_collapse_and_gaming_are_flagged():
    references = random_predictions(0)
    assert evaluate(random_predictions(1), references)["warnings"] == []
    (warning,) = evaluate(references | {"video0": references["video0"] * 2}, references)["warnings"]
    assert "duplicates of another in the same video (video0)" in warning
    (warning,) = evaluate({v: [Event(0, 5, "UNK unk.")] for v in references}, references)[
        "warnings"
    ]
    assert "collapsed: 8 of 8 are the same, 'unk unk'" in warning
    garbage = {"video0": [Event(90, 99, "abc123!@#")]}
    gamed = evaluate(garbage, references, subset=True)
    assert gamed["meteor"] == 100
    assert "inflates the scores" in gamed["warnings"][0]
    assert evaluate(garbage, references, "anet2021", subset=True)["meteor"] == 0


@pytest.mark.parametrize(
    ("reference", "near", "unrelated"),
    [
        ("一个男人在切洋葱。", "一个男人在切土豆", "两只狗跑过草地"),
        ("Мужчина режет лук.", "МУЖЧИНА режет хлеб", "Собака бежит"),
        ("आदमी प्याज काटता है।", "आदमी रोटी काटता है", "कुत्ता दौड़ा"),
    ],
)
def test_other_scripts_need_the_unicode_protocols(reference, near, unrelated):
    references = one_video((0, 10, reference))
    assert choose_protocol([parse_annotations(references)]) == "unicode"
    for name, protocol in PROTOCOLS.items():
        if protocol.english:
            with pytest.raises(InputError, match="use the protocol unicode"):
                evaluate(references, references, name)
            continue
        same, close, far = (
            evaluate(one_video((0, 10, text)), references, name)
            for text in (reference, near, unrelated)
        )
        for key in ("meteor", "rouge_l"):
            assert 100 == same[key] > close[key] > far[key] == 0


def test_a_named_protocol_scores_partly_foreign_references_and_the_default_does_not():
    def videos(second):
        return one_video((0, 10, "A man cuts onions."), (20, 30, second), (40, 50, "He eats."))

    mixed = videos("Мужчина режет лук")
    with pytest.raises(InputError, match=r"use the protocol unicode or.*name that protocol"):
        evaluate(videos("He fries."), mixed)
    scores = evaluate(videos("He fries."), mixed, "anet2018")
    assert scores["meteor"] == evaluate(videos("He fries."), videos(" "))["meteor"]
    assert "is for English" in scores["warnings"][0]


def test_accents_decide_the_protocol_only_when_they_are_common():
    def protocol(*sentences):
        return choose_protocol([parse_annotations(one_video(*((0, 1, s) for s in sentences)))])

    assert protocol("Sauté the onions — gently 😀", "Add salt.") == "anet2018"
    assert protocol(*["Il coupe un oignon à la main", "Il mange"] * 10) == "unicode"


def test_unicode_folds_equal_spellings_and_never_matches_nothing():
    references = one_video((0, 10, "Straße café ABC"), (20, 30, "..."))
    predictions = one_video((0, 10, "STRASSE cafe\u0301 ＡＢＣ"), (20, 30, "?"))
    assert evaluate(predictions, references, "unicode")["rouge_l"] == 50


def test_paragraphs_come_from_paragraph_files_or_dense_ones(tmp_path):
    paragraphs = {name: " ".join(video["sentences"]) for name, video in REFERENCES.items()}
    path = save(tmp_path / "paragraphs.json", paragraphs)
    scores = numbers(evaluate(PREDICTIONS, path, "paragraph"))
    assert set(scores) == TEXT_KEYS
    assert scores == numbers(evaluate(PREDICTIONS, REFERENCES, "paragraph"))
    assert evaluate(path, REFERENCES, "paragraph")["rouge_l"] == 100
    with pytest.raises(InputError, match=r"paragraphs\.json.*use the protocol paragraph"):
        evaluate(PREDICTIONS, path)


def test_clips_need_no_times(tmp_path):
    expected = numbers(evaluate({A: PREDICTIONS[A][:1], B: PREDICTIONS[B][:1]}, REFERENCES, "clip"))
    references = {name: video["sentences"] for name, video in REFERENCES.items()}
    captions = {name: events[0]["sentence"] for name, events in PREDICTIONS.items()}
    rows = [{"video_id": v, "caption": text} for v, texts in references.items() for text in texts]
    coco = [{"id": 7, "image_id": video, "caption": text} for video, text in captions.items()]
    splits = [
        {"video_id": v, "split": "validate" if v in references else "train"} for v in (A, B, "c")
    ]
    msrvtt = {"videos": splits, "sentences": [*rows, {"video_id": "c", "caption": "Not scored."}]}
    for annotations in (references, msrvtt, {"annotations": rows}):
        for predictions in (captions, coco):
            paths = save(tmp_path / "p.json", predictions), save(tmp_path / "r.json", annotations)
            assert numbers(evaluate(*paths, "clip")) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"protocol": "anet2017"}, "choose from anet2018"),
        ({"protocol": "clip"}, "one caption a video"),
        ({"protocol": "paragraph", "soda": "merged"}, "has no SODA_c"),
        ({"protocol": "paragraph", "average_recall": True}, "ignores times"),
        ({"protocol": "clip", "predictions": [{"video_id": A}]}, "item 1: it has no sentence"),
        ({"protocol": "paragraph", "references": {A: "Text.", B: " "}}, f"{B} has only empty"),
        ({"soda": "best"}, "choose from pdvc"),
        ({"references": []}, "no references"),
        ({"references": {A: []}}, "no captions"),
        ({"predictions": {}}, "no videos"),
        ({"predictions": {A: [Event(0, float("nan"), "a")]}}, f"video {A}"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        evaluate(**{"predictions": PREDICTIONS, "references": REFERENCES} | arguments)


def test_intervals_surround_the_score():
    scores = Evaluator(random_predictions(0, videos=60)).score(random_predictions(1, videos=60))
    meteor = scores.measures["meteor"]
    low, high = scores.intervals()["meteor"]
    assert low < meteor.value < high
    assert high - low == pytest.approx(2 * 1.96 * meteor.per_video.std() / 60**0.5, rel=0.1)


RUN = """
import locale, sys
from contextlib import suppress
from densecap.cli import main

with suppress(locale.Error):
    locale.setlocale(locale.LC_ALL, "")
status = main(sys.argv[1:])
assert not {"torch", "snowballstemmer"} & set(sys.modules)
sys.exit(status)
"""


def test_no_java_no_torch_an_italian_locale_and_no_write_to_the_install(files, tmp_path):
    expected = evaluate(PREDICTIONS, REFERENCES)
    site = tmp_path / "site"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(densecap.__file__).parent, site / "densecap", ignore=ignore)
    # A fresh cache, so that compiling has to write somewhere. Only the slow index is reused.
    (tmp_path / "cache").mkdir()
    for index in cache_dir().glob("meteor-*"):
        (tmp_path / "cache" / index.name).symlink_to(index)
    settings = {"PATH": "", "LC_ALL": "it_IT.UTF-8", "DENSECAP_CACHE": str(tmp_path / "cache")}
    before = sorted(site.rglob("*"))
    result = subprocess.run(
        [sys.executable, "-B", "-c", RUN, "evaluate", *files, "--json"],
        env=os.environ | settings,
        cwd=site,
        capture_output=True,
        check=True,
    )
    assert json.loads(result.stdout) == expected
    assert result.stderr.count(b"Compiling") == 1
    assert sorted(site.rglob("*")) == before
    assert list(tmp_path.glob("cache/numba/**/*.nbc"))


def test_true_events_score_as_the_same_clips_would_alone():
    true = ["cut the red onion", "fry it in a pan", "add some salt", "serve with rice"]
    written = ["cut the onion", "fry it in oil", "add salt", ""]
    spans = [[0, 5], [7, 9], [1, 4], [6, 8]]
    references = {
        v: {"duration": 10, "timestamps": spans[n : n + 2], "sentences": true[n : n + 2]}
        for v, n in (("a", 0), ("b", 2))
    }
    events = [
        {"timestamp": span, "sentence": text} for span, text in zip(spans, written, strict=True)
    ]
    whole = evaluate({"a": events[1::-1], "b": events[2:3]}, references, "clip")
    apart = evaluate(
        dict(zip("wxy", written, strict=False)), dict(zip("wxyz", true, strict=True)), "clip"
    )
    for name in ("cider", "meteor", "bleu_2", "rouge_l"):
        assert whole[name] == pytest.approx(apart[name]) and whole[name] > 0
    assert "events:true" in whole["signature"] and "events:" not in apart["signature"]


def test_true_events_with_one_span_may_each_have_their_own_caption():
    true = ["soak the gram", "cook the dal", "heat ghee in a pan"]
    written = ["soak the dal", "cook the gram", "heat ghee"]
    spans = [[0, 5], [0, 5], [7, 9]]
    references = {"a": {"duration": 10, "timestamps": spans, "sentences": true}}
    events = [Event(*span, text) for span, text in zip(spans, written, strict=True)]
    whole = evaluate({"a": events}, references, "clip")
    apart = evaluate(
        dict(zip("xyz", written, strict=True)),
        {"x": true[:2], "y": true[:2], "z": true[2:]},
        "clip",
    )
    for name in ("cider", "meteor", "bleu_2", "rouge_l"):
        assert whole[name] == pytest.approx(apart[name]) and whole[name] > 0
    with pytest.raises(InputError, match=r"\[0, 5\] is neither"):
        evaluate({"a": [*events, Event(0, 5, "a third try")]}, references, "clip")
