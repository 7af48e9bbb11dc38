"""Transcription through real Whisper, and the command's bookkeeping."""

import json
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from filelock import FileLock
from generated_video import write_video
from spoken_video import WHISPER, needs_espeak, say, soundtrack, write_sound, write_spoken_video

from densecap.annotations.transcripts import read_transcripts
from densecap.cli import main
from densecap.errors import InputError
from densecap.events import Event
from densecap.extract.audio import RATE
from densecap.extract.transcriber import Transcriber, _review
from densecap.extract.transcription import transcribe_to_file
from densecap.extract.voice import Sound
from densecap.extract.whisper import Heard
from densecap.extract.whisper_decoder import Decoder

SCRIPT = {
    2: "Good morning and welcome to the kitchen.",
    45: "Now we put the water on the table and wait for ten minutes.",
    100: "Please come back again next week.",
}


@pytest.fixture(scope="module")
def transcriber():
    return Transcriber(WHISPER, "cpu")


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    return write_spoken_video(tmp_path_factory.mktemp("talk") / "talk.mp4", SCRIPT, 105)


def words(text):
    return set(re.findall(r"\w+", text.lower()))


@needs_espeak
def test_speech_is_written_down_at_its_time(transcriber, talk):
    lines = transcriber.transcribe(talk)
    assert len(lines) == len(SCRIPT)
    for line, (start, text) in zip(lines, SCRIPT.items(), strict=True):
        assert line.start == pytest.approx(start, abs=0.4)
        assert line.end == pytest.approx(start + len(say(text)) / RATE, abs=1)
        assert len(words(line.sentence) & words(text)) >= 0.7 * len(words(text))
    assert re.fullmatch("[0-9a-f]{40}", transcriber.revision)


def test_silence_noise_and_music_give_no_lines(transcriber, tmp_path):
    time = np.arange(RATE // 2) / RATE
    notes = [220 * 2 ** (step / 12) for step in (0, 4, 7, 12, 9, 5, 2, 7) * 3]
    music = [sum(np.sin(6.283 * k * note * time) / k for k in (1, 2, 3)) for note in notes]
    noise = np.random.default_rng(0).normal(0, 0.1, 5 * RATE)
    samples = np.concatenate([np.zeros(5 * RATE), noise, *(0.3 * np.exp(-4 * time) * music)])
    assert transcriber.transcribe(write_sound(tmp_path / "a.m4a", samples)) == []


@needs_espeak
def test_the_language_is_detected(transcriber, tmp_path):
    text = "Buenos días a todos. Hoy vamos a preparar una comida muy buena para la familia."
    path = write_sound(tmp_path / "a.m4a", soundtrack({0: text}, 8, voice="es"))
    heard = words(" ".join(line.sentence for line in transcriber.transcribe(path)))
    assert len(heard & words(text)) >= 5


@torch.inference_mode()
def test_the_decoder_agrees_with_transformers_as_rows_leave():
    from transformers import WhisperConfig, WhisperForConditionalGeneration

    torch.manual_seed(0)
    sizes = {"d_model": 24, "encoder_layers": 1, "decoder_layers": 2, "init_std": 0.3}
    heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
    model = WhisperForConditionalGeneration(WhisperConfig(**sizes, **heads)).eval()
    encoded, tokens = torch.randn(4, 9, 24), torch.randint(100, (4, 4))
    expected = model(encoder_outputs=(encoded,), decoder_input_ids=tokens).logits
    decoder, rows = Decoder(model, encoded), [0, 1, 2, 3]
    for step, leaving in enumerate([[], [0, 2], [1], []]):
        assert torch.allclose(decoder.step(tokens[rows, step]), expected[rows, step], atol=1e-4)
        rows = [rows[place] for place in decoder.drop(leaving)]
    assert rows == [3]


def sound(*runs):
    """Alternate seconds of voice and of none."""
    voice = np.concatenate([np.full(round(s / 0.032), 1.0 - i % 2) for i, s in enumerate(runs)])
    return Sound(0, np.zeros((len(voice), 2), np.float32), voice)


def test_a_loop_is_heard_again_in_halves():
    kept, again = _review(sound(9, 1, 10), Heard([(0, 20, "and so " * 90)], False, 0))
    assert kept == []
    assert [round(part.end) for part in again] == [9, 20]


def test_speech_after_an_early_stop_is_heard_again():
    kept, (rest,) = _review(sound(4, 2, 4), Heard([(0, 5, "Hello.")], True, 0))
    assert [(round(line.end), line.sentence) for line in kept] == [(4, "Hello.")]
    assert (round(rest.start), round(rest.end)) == (6, 10)


def test_words_with_no_voice_under_them_are_dropped():
    lines = [(0, 2, "Hello."), (3, 7, "Thanks for watching!"), (8, 10, "[Music]")]
    kept, _ = _review(sound(2, 6, 2), Heard(lines, True, 0))
    assert [line.sentence for line in kept] == ["Hello."]
    assert _review(sound(0.2, 3), Heard([(0, 2, "Thank you.")], True, 0.7)) == ([], [])


@pytest.mark.parametrize("fault", ["language", "kind", "folder"])
def test_a_wrong_model_or_language_is_refused(fault, tmp_path):
    if fault == "kind":
        (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    message = {"language": "Elvish", "kind": "not Whisper", "folder": "cannot load"}[fault]
    with pytest.raises(InputError, match=message):
        Transcriber(WHISPER if fault == "language" else str(tmp_path), "cpu", "Elvish")


@needs_espeak
def test_the_command_adds_what_is_missing_and_passes_over_a_bad_file(talk, tmp_path, capsys):
    folder, output = tmp_path / "videos", tmp_path / "speech.json"
    folder.mkdir()
    shutil.copy(talk, folder / "edited.mp4")
    write_sound(folder / "voice.wav", say(SCRIPT[100]), codec="pcm_s16le")
    write_video(folder / "mute.mp4", np.zeros((2, 32, 32, 3), np.uint8), 1)
    (folder / "bad.mp4").write_text("not a video")
    edited = [{"start": 1, "end": 2, "text": "[Ann] Mine.", "speaker": "Ann"}]
    output.write_text(json.dumps({"edited": edited}))
    assert main(["transcribe", str(folder), "--output", str(output), "--model", WHISPER]) == 1
    printed, found = capsys.readouterr(), json.loads(output.read_text())
    assert "2 transcribed, 1 already there, 1 failed" in printed.out
    assert "bad.mp4: damaged" in printed.err
    assert (found["edited"], found["mute"]) == (edited, [])
    assert "week" in found["voice"][0]["text"]


@needs_espeak
def test_an_interrupted_recording_goes_on_where_it_stopped(
    transcriber, talk, tmp_path, monkeypatch
):
    output, hear, calls = tmp_path / "x.json", transcriber.whisper.hear, []

    def interrupted(windows, votes):
        calls.append(len(windows))
        if len(calls) == 3:
            raise KeyboardInterrupt
        return hear(windows, votes)

    monkeypatch.setattr(transcriber, "batch_size", 1)
    monkeypatch.setattr(transcriber.whisper, "hear", interrupted)
    videos = {"quiet": write_sound(tmp_path / "quiet.m4a", np.zeros(RATE)), "talk": talk}
    with pytest.raises(KeyboardInterrupt):
        transcribe_to_file(lambda: transcriber, videos, output)
    assert read_transcripts(output) == {"quiet": []}
    assert transcribe_to_file(lambda: transcriber, videos, output).extracted == ["talk"]
    assert [round(line.start) for line in read_transcripts(output)["talk"]] == list(SCRIPT)
    assert calls == [1] * 4
    assert not list(tmp_path.glob(".*.journal"))


def scripted(name="model", stop=False):
    """A transcriber that hears its own name at 1 s and at 2 s."""

    def stream(audio, after):
        for time in (1, 2):
            if stop and time == 2:
                raise KeyboardInterrupt
            if time > after:
                yield time, [Event(time - 1, time, name)]

    return lambda: SimpleNamespace(name=name, language=None, stream=stream)


@pytest.fixture
def recording(tmp_path):
    return {"a": write_sound(tmp_path / "a.m4a", np.zeros(2 * RATE))}


def test_another_model_does_not_continue_half_a_transcript(recording, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        transcribe_to_file(scripted("old", stop=True), recording, tmp_path / "x.json")
    transcribe_to_file(scripted("new"), recording, tmp_path / "x.json")
    assert [line.sentence for line in read_transcripts(tmp_path / "x.json")["a"]] == ["new"] * 2


def test_work_survives_a_process_that_never_wrote_its_output(recording, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("densecap.extract.transcription.write_rows", lambda *_: exit(1))
        transcribe_to_file(scripted(), recording, tmp_path / "x.json")
    with (tmp_path / ".x.json.journal").open("a") as journal:
        journal.write('\n{"work": "cut sh')
    assert transcribe_to_file(pytest.fail, recording, tmp_path / "x.json").kept == ["a"]
    assert len(read_transcripts(tmp_path / "x.json")["a"]) == 2


def test_a_new_recording_with_an_old_name_is_not_taken_for_done(recording, tmp_path):
    transcribe_to_file(scripted(), recording, tmp_path / "x.json")
    write_sound(recording["a"], np.zeros(3 * RATE))
    assert (
        "different file"
        in transcribe_to_file(scripted(), recording, tmp_path / "x.json").failed["a"]
    )


@pytest.mark.parametrize("content", ['{"a": {"sentences": []}}', "notes", '{"text": "Hello."}'])
def test_an_output_of_another_kind_is_left_alone(content, recording, tmp_path):
    (output := tmp_path / "x.json").write_text(content)
    with pytest.raises(InputError, match="choose another output"):
        transcribe_to_file(pytest.fail, recording, output)
    assert output.read_text() == content


def test_two_commands_do_not_write_one_output(recording, tmp_path):
    with FileLock(tmp_path / ".x.json.lock"), pytest.raises(InputError, match="another command"):
        transcribe_to_file(pytest.fail, recording, tmp_path / "x.json")
