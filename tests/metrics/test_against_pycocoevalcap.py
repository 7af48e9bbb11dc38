"""Differential tests on generated text, with pycocoevalcap's scorers and jars as the oracle."""

import random
import shutil
import subprocess
from importlib.resources import files

import numpy as np
import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS
from scoring_examples import as_references, random_predictions

from densecap.events import Event
from densecap.metrics import meteor
from densecap.metrics.scoring import evaluate
from densecap.metrics.temporal import tiou_matrix
from densecap.metrics.text import prepare_ascii, prepare_coco

needs_java = pytest.mark.skipif(not shutil.which("java"), reason="the oracle needs java")

PROSE = """
    a an the The A He She man men woman women child children people person is are was were be seen
    shown shows appears speaks talking talks to camera in on into of front then and as while
    added adding adds paste evening runs running ran cuts cutting slices sliced large big bigger
    little small a_lot_of many number_of several in_front_of before begins_to starts such_as
    Additionally, Overall, **Step_1:** Here's video's doesn't can't cannot won't they're I'd gonna
"""
ODD = """
    "quoted" 'single' ``old'' (aside) [note] {x} <unk> </s> <|end|> <a_href="x"> &amp; R&B AT&T's
    1,000 3.5 .5 -5 1/2 1_1/2 2-3 10:30 3pm 3.5-inch 50% $5.99 #1 #tag @user 12/25/2020 '90s 5'10"
    (555)_555-1234 https://a.com/b?c=d&e=f www.site.org me@mail.com clip.jpg U.S. e.g. a.m. Dr. etc.
    No._5 Plan_B. vs. tbsp. jack-o-lantern and/or rock'n'roll o'clock y'all dogs' C++ :) :-( ^_^
    café naïve “curly” ‘curly’ it’s don’t — – … 350°F ½ € £ 😀 🎉 ❤️ → • привет 中文 ||| a--b ...
"""
PUNCTUATION = [*".,,.!?;:)'\"-*", "...", "?!", '."', "'s"]


def sentences(seed, count, odd, longest=14):
    rng = random.Random(seed)
    prose, others = ([word.replace("_", " ") for word in text.split()] for text in (PROSE, ODD))

    def word():
        text = rng.choice(others if rng.random() < odd else prose)
        text = text.upper() if rng.random() < odd / 10 else text
        return text + rng.choice(PUNCTUATION) if rng.random() < odd / 2 else text

    def sentence():
        words = [word() for _ in range(rng.randint(1, longest))]
        return rng.choice([" "] * 9 + ["" if odd > 0.4 else " "]).join(words)

    return [sentence() for _ in range(count)]


@needs_java
def test_tokeniser():
    raw = sentences(0, 5000, odd=0.5)
    blanked = ["".join(c if c.isascii() else " " for c in sentence) for sentence in raw]
    # pycocoevalcap's wrapper writes inside site-packages, so the jar is called directly.
    jar = files("pycocoevalcap.tokenizer") / "stanford-corenlp-3.4.1.jar"
    command = ["java", "-Dfile.encoding=UTF-8", "-cp", jar, "edu.stanford.nlp.process.PTBTokenizer"]
    lines = subprocess.run(
        [*command, "-preserveLines", "-lowerCase"],
        input="".join(f"{sentence}\nA line\n" for sentence in raw + blanked),
        capture_output=True,
        encoding="utf-8",
        check=True,
    ).stdout.split("\n")[:-1:2]
    expected = [" ".join(t for t in line.split(" ") if t not in PUNCTUATIONS) for line in lines]
    assert [*map(prepare_coco, raw), *map(prepare_ascii, raw)] == expected


@pytest.fixture(scope="module")
def java_meteor():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAVA_TOOL_OPTIONS", "-Dfile.encoding=UTF-8 -Duser.language=en")
        return Meteor()


@needs_java
@pytest.mark.parametrize(
    ("count", "odd", "longest"), [(1500, 0.05, 14), (1500, 0.5, 14), (40, 0.02, 200)]
)
def test_meteor_statistics(java_meteor, count, odd, longest):
    texts = ["", *map(prepare_coco, sentences(1, count - 1, odd, longest))]
    hypotheses = np.arange(count)
    references = np.where(hypotheses % 50 == 1, hypotheses, (hypotheses + 1) % count)
    found = meteor.Aligner(texts).statistics(hypotheses, references)
    for row, h, r in zip(found.tolist(), hypotheses, references, strict=True):
        expected = [float(n) for n in java_meteor._stat(texts[h], [texts[r]]).split()]
        assert row == expected, (texts[h], texts[r])


def clips(seed):
    """The clip protocol's scores, and the same text as pycocoevalcap's scorers take it."""
    rng = random.Random(seed)
    texts = [text for text in sentences(seed, 900, odd=0.15) if text.isascii()]
    references = {str(n): rng.sample(texts, rng.randint(1, 5)) for n in range(80)}
    hypotheses = {
        name: [rng.choice(["", row[0], f"{row[-1]} {rng.choice(texts)}", rng.choice(texts)])]
        for name, row in references.items()
    }
    events = {name: [Event(0, 1, text) for text in row] for name, row in references.items()}
    scores = evaluate({name: row[0] for name, row in hypotheses.items()}, events, "clip")
    sides = (references, hypotheses)
    return scores, [{k: list(map(prepare_coco, v)) for k, v in side.items()} for side in sides]


def ngram_scores(references, hypotheses):
    bleus, _ = Bleu(4).compute_score(references, hypotheses, verbose=0)
    return {f"bleu_{n}": value for n, value in enumerate(bleus, 1)} | {
        "cider": Cider().compute_score(references, hypotheses)[0],
        "rouge_l": Rouge().compute_score(references, hypotheses)[0],
    }


@pytest.mark.parametrize("seed", range(3))
def test_clip_protocol(seed):
    scores, corpus = clips(seed)
    for name, expected in ngram_scores(*corpus).items():
        assert scores[name] == pytest.approx(100 * expected, abs=1e-9), name


@needs_java
def test_corpus_meteor_with_several_references(java_meteor):
    scores, corpus = clips(0)
    assert scores["meteor"] == pytest.approx(100 * java_meteor.compute_score(*corpus)[0], abs=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_dense_pairing(seed):
    """Each video and threshold is a corpus of every overlapping pair, from all files."""
    predictions = random_predictions(seed, fewest=0)
    annotations = [random_predictions(seed + 100), random_predictions(seed + 200, videos=5)]
    scores = evaluate(predictions, list(map(as_references, annotations)))["per_threshold"]
    for level, threshold in enumerate(scores["tiou"]):
        results = []
        for video, predicted in predictions.items():
            events = [event for file in annotations for event in file.get(video, [])]
            items = []
            for prediction, row in zip(predicted, tiou_matrix(predicted, events), strict=True):
                texts = [events[i].sentence for i in np.flatnonzero(row >= threshold)]
                items += [([text], [prediction.sentence]) for text in texts or ["abc123!@#"]]
            if items:
                results.append(
                    ngram_scores(*(dict(enumerate(s)) for s in zip(*items, strict=True)))
                )
        for name in results[0]:
            expected = 100 * sum(result[name] for result in results) / len(predictions)
            assert scores[name][level] == pytest.approx(expected, abs=1e-9), name
