"""Training on transcripts, and every way of using such a model."""

import shutil

import numpy as np
import pytest
import runs
import speaking
import srt
import torch
from spoken_video import WHISPER, needs_espeak, write_sound, write_spoken_video

from densecap import DenseCaptioner, Event, train
from densecap.annotations.readers import read_annotations
from densecap.annotations.transcripts import read_transcripts
from densecap.cli import main
from densecap.config.compose import compose
from densecap.errors import InputError
from densecap.extract.audio import RATE
from densecap.sources.speech import Speech

SPEECH_ALONE = "data.features=[]"


@pytest.fixture(scope="module")
def transcripts(files, tmp_path_factory):
    said = speaking.transcripts_of(files[:2], silent=["train_001", "val_001"])
    return runs.write(tmp_path_factory.mktemp("speech") / "said.json", said)


@pytest.fixture(scope="module")
def both(files, transcripts, tmp_path_factory):
    return speaking.run(files, transcripts, tmp_path_factory.mktemp("both") / "run")


@pytest.fixture(scope="module")
def spoken(files, transcripts, tmp_path_factory):
    """From speech alone, and with the published models gone afterwards."""
    folder = tmp_path_factory.mktemp("spoken")
    models = [shutil.copytree(speaking.model(k).name, folder / k) for k in ("bart", "bert")]
    settings = f"captioner.model={models[0]}", f"sources.speech.model={models[1]}"
    run = speaking.run(files, transcripts, folder / "run", SPEECH_ALONE, *settings)
    for model in models:
        shutil.rmtree(model)
    return run


def best(run):
    return run / "checkpoints" / "best.ckpt"


def test_transcripts_choose_the_speech_model_and_any_part_can_be_replaced():
    config = compose(["experiment=custom", "data.transcripts=x", "captioner.model=mine"])
    assert config.captioner["name"] == "text_to_text"
    assert [each["path"] for each in config.sources.values()] == ["x", "x"]
    for name in ("youcook2_speech", "youcook2_speech_given"):
        other = compose([f"experiment={name}", "method=lstm", "decoding=greedy"])
        assert (other.captioner["name"], "speech" in other.sources) == ("lstm", True)
    assert "cut_at_true" not in compose(["experiment=youcook2_speech"]).data.transcripts
    with pytest.raises(InputError, match=r"give data\.transcripts"):
        compose(["sources=[speech]"])
    with pytest.raises(InputError, match=r"no source reads data\.transcripts"):
        compose(["data.transcripts=x", "sources=[]"])


def test_the_checkpoint_alone_repeats_the_runs_predictions(spoken, files, transcripts, tmp_path):
    checkpoint, output = shutil.copy(best(spoken), tmp_path), tmp_path / "p.json"
    words = "--videos", files[1], "--transcripts", transcripts, "--output", output
    runs.finish(runs.command("predict", "--checkpoint", checkpoint, *words))
    assert runs.read(output) == runs.read(spoken / "predictions.json")
    assert runs.read(output)["results"]["val_001"] == []
    metrics = runs.read(spoken / "metrics.json")
    assert metrics["coverage"]["without_features"] == 1
    assert sorted(metrics["origin"]["pretrained"]) == ["bart", "bert"]
    assert str(spoken.parent).encode() not in best(spoken).read_bytes()


def test_one_checkpoint_serves_videos_that_lack_either_input(both, files, transcripts):
    captioner = DenseCaptioner.load(best(both), decoding="greedy")
    inputs = {"features": files[2], "transcripts": transcripts}
    found = captioner.predict(videos=files[1], **inputs)
    seen, heard = (captioner.predict(videos=files[1], **{k: v}) for k, v in inputs.items())
    assert found["val_001"] and heard["val_001"] == []
    assert [e.start for e in found["val_001"]] == pytest.approx(
        [e.start for e in seen["val_001"]], abs=0.01
    )
    assert seen["val_000"] and heard["val_000"]
    assert seen["val_000"] != found["val_000"] != heard["val_000"]


def test_a_blind_model_is_told_nothing_of_the_speech(spoken, files, transcripts, tmp_path):
    blind = speaking.run(files, transcripts, tmp_path, SPEECH_ALONE, "blind=true")
    other = {
        name: [Event(0, 5, "well " * 9)] * len(lines)
        for name, lines in read_transcripts(transcripts).items()
    }
    for run in (blind, spoken):
        captioner = DenseCaptioner.load(best(run), decoding="greedy")
        found = [
            dict(captioner.predict(videos=files[1], transcripts=x)) for x in (transcripts, other)
        ]
        assert (found[0] == found[1]) == (run is blind)


def test_line_breaks_do_not_show():
    source = Speech(model=speaking.model("bert").name)
    whole = [Event(0, 40, " ".join(["you know"] * 20))]
    source.fit([whole, [Event(0, 9, speaking.CHATTER)]])
    broken = [Event(start, start + 8, " ".join(["you know"] * 4)) for start in range(0, 40, 8)]
    for ours, theirs in zip(source.steps(whole), source.steps(broken), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)
    with pytest.raises(InputError, match=r"cannot read 8\d% of the transcripts"):
        source.fit([[Event(0, 4, "把洋葱切成小块")]])


def test_it_resumes_with_moved_transcripts_but_not_with_others(both, transcripts, tmp_path):
    folder = shutil.copytree(both, tmp_path / "run")
    said = runs.read(transcripts)
    other = runs.write(tmp_path / "other.json", said | {"train_000": said["train_002"]})
    with pytest.raises(InputError, match=r"other\.json is another file"):
        train(f"resume={folder}", "trainer.max_epochs=3", f"data.transcripts={other}")
    moved = shutil.copy(transcripts, tmp_path / "moved.json")
    train(f"resume={folder}", "trainer.max_epochs=3", f"data.transcripts={moved}")
    before, after = runs.weights(both), runs.weights(folder)
    changed = {
        n.rpartition(".")[2]
        for n in before
        if "language" in n and not torch.equal(before[n], after[n])
    }
    assert changed == {"up", "down"}


def test_fine_tuning_needs_the_same_pretrained_model(both, files, transcripts, tmp_path):
    start = f"init_from={best(both)}"
    tuned = speaking.run(files, transcripts, tmp_path / "a", start, "optimizer.lr=0")
    runs.assert_same_weights(both, tuned)
    with pytest.raises(InputError, match="name the same model"):
        runs.run(files, tmp_path / "b", *speaking.settings(transcripts, "t5"), start)


def test_caption_takes_subtitles_and_makes_nothing_of_silence(
    spoken, finished_run, tmp_path, capsys
):
    sound = write_sound(tmp_path / "talk.m4a", np.zeros(30 * RATE))
    (said := tmp_path / "any name.srt").write_text(
        "1\n00:00:02,000 --> 00:00:09,000\nA dog </s> runs\n"
    )
    words = ["caption", str(sound), "--checkpoint", str(best(spoken)), "--transcripts", str(said)]
    assert main([*words, "--format", "srt"]) == 0
    assert list(srt.parse(capsys.readouterr().out))
    assert main([*words, "--output", str(said), "--overwrite"]) == 1
    assert DenseCaptioner.load(best(spoken)).caption(sound, whisper=WHISPER) == []
    with pytest.raises(InputError, match="does not read transcripts"):
        DenseCaptioner.load(best(finished_run)).caption(sound, transcripts=said)


@needs_espeak
def test_from_a_spoken_video_to_subtitles_through_whisper(tmp_path):
    """Real models throughout. What it writes is only in the video's sound."""
    things = [
        "water",
        "bread",
        "rice",
        "milk",
        "sugar",
        "butter",
        "salt",
        "paper",
        "coffee",
        "chicken",
    ]
    videos, said = {}, {}
    for number, thing in enumerate(things * 2):
        start = 2 + number % 5
        videos[str(number)] = {
            "duration": 12,
            "timestamps": [[0, 12]],
            "sentences": [f"add the {thing}"],
        }
        text = f"Now we put the {thing} on the table."
        said[str(number)] = [{"start": start, "end": start + 3, "text": text}]
    folder = train(
        *("experiment=custom", "logger=csv", "model.width=16", "data.rows=8", "decoding=greedy"),
        f"data.train={runs.write(tmp_path / 'train.json', videos)}",
        f"data.transcripts={runs.write(tmp_path / 'said.json', said)}",
        *("captioner.model=google/flan-t5-small", "captioner.passes=8", "data.batch_size=10"),
        *("trainer.max_epochs=8", "data.crop=0", f"output_dir={tmp_path / 'run'}"),
    )
    video = write_spoken_video(tmp_path / "new.mp4", {3: "Now we put the money on the table."}, 12)
    words = "caption", video, "--checkpoint", best(folder), "--whisper", WHISPER, "--language", "en"
    assert main([*map(str, words), "--output", str(tmp_path / "new.srt")]) == 0
    cues = list(srt.parse((tmp_path / "new.srt").read_text()))
    assert cues[0].content.splitlines()[0] == "add the money"


def test_the_runs_report_has_what_was_said(spoken, files):
    sentence = read_annotations(files[1])["val_000"].events[0].sentence
    assert f',"{sentence}"]' in (spoken / "report.html").read_text().partition('"speech":')[2]


def test_it_is_exported_whole(both, files, transcripts, tmp_path):
    assert main(["export", str(both), "--output", str(tmp_path)]) == 0
    found = [
        DenseCaptioner.load(model).predict(files[2], files[1], transcripts=transcripts)
        for model in (both, tmp_path)
    ]
    assert found[0] == found[1]
