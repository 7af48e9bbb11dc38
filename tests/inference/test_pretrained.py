"""Captions with no checkpoint."""

import json

import numpy as np
import pytest
import torch
import transformers
from generated_video import write_video
from PIL import Image, ImageDraw
from spoken_video import write_sound

from densecap import DenseCaptioner, Event, InputError, train
from densecap.cli import main
from densecap.extract.footage import Footage
from densecap.inference.listening import Listener
from densecap.models.vlm.sentences import consensus, say_the_same
from densecap.models.vlm.style import Style
from densecap.models.vlm.writer import Writer

SMALLEST = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
CPU, PLAIN = torch.device("cpu"), Style("", "", None)
LAYERS = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
LAYERS |= {"num_attention_heads": 2, "initializer_range": 0.3}


def picture(number):
    if number == 2:
        return Image.fromarray(
            np.random.default_rng(0).integers(256, size=(96, 128, 3), dtype="u1")
        )
    image = Image.new("RGB", (128, 96), ("white", "navy")[number])
    if number:
        ImageDraw.Draw(image).text((8, 30), "Chapter\ntwo", "yellow", font_size=22)
    else:
        ImageDraw.Draw(image).ellipse((34, 18, 94, 78), "red")
    return image


def film(path, *scenes, seconds=8, **options):
    frames = np.stack([picture(number) for number in scenes]).repeat(seconds, 0)
    return write_video(path, frames, 1, **options)


def saved(folder, model, processor):
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def smolvlm(tmp_path_factory):
    """With few and random weights."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(SMALLEST)
    config.vision_config.update(LAYERS)
    config.text_config.update(LAYERS | {"num_key_value_heads": 1, "head_dim": 16})
    model = transformers.AutoModelForImageTextToText.from_config(config)
    processor = transformers.AutoProcessor.from_pretrained(SMALLEST)
    return saved(tmp_path_factory.mktemp("smolvlm"), model, processor)


@pytest.fixture(scope="module")
def captioner(smolvlm):
    return DenseCaptioner.load(captioner=smolvlm, embedder=EMBEDDER, words=4, samples=2)


def spans(events):
    return [(event.start, event.end) for event in events]


def answering(monkeypatch, *sentences):
    """Have each event in turn get one of these. Returns what the model was told was said."""
    heard, turns = [], iter(sentences)

    def write(self, asked, samples):
        heard.extend(said for _, said in asked[::2])
        return [[sentence] for _, sentence in zip(asked[::2], turns, strict=False) for _ in "12"]

    monkeypatch.setattr(Writer, "write", write)
    return heard


def test_a_real_model_says_what_it_sees(tmp_path, capsys):
    video = film(tmp_path / "v.mp4", 0)
    assert main(["caption", str(video), "--captioner", SMALLEST, "--frames", "1"]) == 0
    (event,) = json.loads(capsys.readouterr().out)["results"]["v"]
    assert event["timestamp"] == [0, 8]
    assert "red" in event["sentence"] and len(event["sentence"].split()) < 20


def test_branches_write_what_transformers_does(smolvlm, monkeypatch):
    monkeypatch.setattr("densecap.models.vlm.writer.has_bf16", lambda _: False)
    monkeypatch.setattr("densecap.models.vlm.writer.parallel_workers", lambda _: 2)
    writer = Writer(smolvlm, CPU, Style("", "", 9))
    asked = [(picture(0), ""), (picture(1), "a few words"), (picture(2), "<image> " * 9)]
    ours, writer.is_smol = writer.write(asked, 3), False
    assert ours == writer.write(asked, 3)
    assert len({sentence for each in ours for sentence in each}) > 5


def test_other_kinds_of_model(tmp_path):
    words = transformers.AutoTokenizer.from_pretrained(EMBEDDER)
    size = {"height": 32, "width": 32}
    vision = LAYERS | {"image_size": 32, "patch_size": 16}
    config = transformers.BlipConfig(text_config=LAYERS, vision_config=vision)
    processor = transformers.BlipProcessor(transformers.BlipImageProcessor(size=size), words)
    blip = saved(tmp_path / "blip", transformers.BlipForConditionalGeneration(config), processor)
    with pytest.raises(InputError, match="takes no instructions"):
        Writer(blip, CPU, Style("Who?", "", None))

    chat = transformers.AutoProcessor.from_pretrained(SMALLEST)
    config = transformers.LlavaConfig(
        vision_config=vision | {"model_type": "clip_vision_model"},
        text_config=LAYERS | {"model_type": "llama", "vocab_size": len(chat.tokenizer)},
        image_token_index=chat.image_token_id,
    )
    processor = transformers.LlavaProcessor(
        transformers.CLIPImageProcessor(size=size, crop_size=size),
        chat.tokenizer,
        patch_size=16,
        chat_template=chat.chat_template,
    )
    llava = saved(tmp_path / "llava", transformers.LlavaForConditionalGeneration(config), processor)
    for folder in (blip, llava):
        written = Writer(folder, CPU, PLAIN).write([(picture(0), ""), (picture(1), "hello")], 2)
        assert len(written) == 2 and all(each and all(each) for each in written)
    with pytest.raises(InputError, match="does not read pictures"):
        Writer(EMBEDDER, CPU, PLAIN)


def test_events_follow_the_picture_and_merge_when_they_say_the_same(
    captioner, tmp_path, monkeypatch
):
    video = film(tmp_path / "v.mp4", 0, 1, 2)
    answering(monkeypatch, "A dot.", "A title.", "Noise.")
    assert spans(captioner.caption(video)) == [(0, 8), (8, 16), (16, 24)]
    answering(monkeypatch, "A dot.", "The dot", "Noise.")
    assert spans(captioner.caption(video)) == [(0, 16), (16, 24)]
    answering(monkeypatch, "A dot.", "A dot.")
    assert spans(captioner.caption(video, events=[Event(0, 9), Event(2, 4)])) == [(0, 9), (2, 4)]


def test_a_change_of_topic_is_an_event(captioner, tmp_path, monkeypatch):
    cooking = [
        "chop the onions",
        "fry the onions in oil",
        "add garlic to the pan",
        "stir the sauce",
    ]
    cycling = ["take off the wheel", "pump up the bicycle tyre", "oil the chain", "test the brakes"]
    said = [*cooking * 3, *cycling * 3]
    lines = [Event(4 * number, 4 * number + 3, text) for number, text in enumerate(said)]
    heard = answering(monkeypatch, "One.", "Two.", "Three.")
    found = captioner.caption(film(tmp_path / "v.mp4", 0, seconds=96), transcripts={"v": lines})
    assert spans(found) == [(0, 48), (48, 96)]
    assert heard == [" ".join(cooking * 3), " ".join(cycling * 3)]


def test_black_and_one_frame_videos(captioner, tmp_path):
    black = write_video(tmp_path / "black.mp4", np.zeros((9, 32, 32, 3), np.uint8), 1)
    (event,) = captioner.caption(black)
    assert (event.start, event.end, event.sentence) == (0, 9, "The screen is blank.")
    (event,) = captioner.caption(write_video(tmp_path / "one.mp4", np.stack([picture(0)]), 25))
    assert (event.start, event.end) == (0, 0.04) and 0 < len(event.sentence.split()) <= 4


def test_a_phones_video_is_seen_upright(tmp_path):
    footage = Footage(film(tmp_path / "v.mp4", 0, rotation=90), 0, 8)
    assert [each.size for each in footage.pictures(np.array([0.5]))] == [(96, 128)]


def test_a_broken_video_does_not_stop_its_group(captioner, tmp_path, monkeypatch):
    paths = [film(tmp_path / f"{name}.mp4", 0) for name in "abcd"]
    paths[1].write_text("no video")
    pictures = Footage.pictures

    def failing(footage, *arguments):
        if footage.path.stem == "c":
            raise InputError("it is damaged")
        return pictures(footage, *arguments)

    monkeypatch.setattr(Footage, "pictures", failing)
    found = {path.stem: type(events) for path, events in captioner.caption_all(paths)}
    assert found == {"a": list, "b": InputError, "c": InputError, "d": list}


def test_it_is_a_baseline_on_a_folder_of_videos(smolvlm, tmp_path, monkeypatch):
    (folder := tmp_path / "videos").mkdir()
    monkeypatch.chdir(tmp_path)
    for name in ("train", "val"):
        film(folder / f"{name}_video.mp4", 0, 2)
        rows = f"{name}_video,0,8,a red dot\n{name}_video,8,16,some noise\n"
        (tmp_path / f"{name}.csv").write_text("video_id,start,end,sentence\n" + rows)

    def predicted(*words):
        answering(monkeypatch, "a red dot", "some noise")
        model = ["--captioner", smolvlm, "--source", f"videos={folder}", "--videos", "val.csv"]
        assert main(["predict", *model, *words, "--output", "p.json"]) == 0
        found = json.loads((tmp_path / "p.json").read_text())["results"]["val_video"]
        return [event["timestamp"] for event in found]

    (tmp_path / "given.csv").write_text("video_id,start,end\nval_video,1,5\n")
    assert predicted() == [[0, 8], [8, 16]]
    assert predicted("--events", "given.csv") == [[1, 5]]

    answering(monkeypatch, "a red dot", "some noise")
    data = "data.train=train.csv", "data.val=val.csv", f"sources.videos.path={folder}"
    run = train(
        "experiment=custom", "method=vlm", f"model.captioner={smolvlm}", *data, "logger=csv"
    )
    assert json.loads((run / "metrics.json").read_text())["f1"] == pytest.approx(100, abs=0.01)

    answering(monkeypatch, "found", "too", "other", "words")
    words = [folder / "val_video.mp4", "--checkpoint", run, "--captioner", smolvlm]
    assert main(["caption", *map(str, words), "--output", "v.srt"]) == 0
    assert (tmp_path / "v.srt").read_text().split()[4::5] == ["other", "words"]

    (tmp_path / "ms.json").write_text(json.dumps({"val_video": 16000}))
    with pytest.raises(InputError, match="another duration than their files"):
        DenseCaptioner().predict(videos="ms.json", sources={"videos": folder})


@pytest.mark.parametrize(
    ("answer", "words", "kept"),
    [
        (" A man runs. He falls.", None, ("A man runs.", True)),
        ("Mr. Li adds 1.5 cups\nof", None, ("Mr. Li adds 1.5 cups", True)),
        ("一个人在跑步。他", None, ("一个人在跑步。", True)),
        ("A man runs far away.", 3, ("A man runs", False)),
        ("A man runs. He falls", 3, ("A man runs.", True)),
    ],
)
def test_one_sentence_is_kept(answer, words, kept):
    assert Style("", "", words).sentence(answer) == kept


def test_the_question_follows_the_options():
    asked = Style("Which tool is used?", "German", 5).question("")
    assert asked == "Which tool is used? Answer in at most 5 words. Answer in German."


def test_the_sentences_that_fit_the_pictures_have_more_votes():
    sentences = ["A cat sleeps.", "A cat sleeps.", "A dog runs."]
    assert consensus(sentences, np.zeros(3)) == "A cat sleeps."
    assert consensus(sentences, np.array([0.2, 0.2, 0.3])) == "A dog runs."
    assert say_the_same("A woman is cutting onions.", "A woman is cutting onions in a kitchen.")
    assert not say_the_same("A woman is cutting onions.", "A woman is cutting garlic.")


def test_the_command_refuses_a_missing_file_first_and_can_go_without_speech(
    smolvlm, tmp_path, monkeypatch, capsys
):
    assert main(["caption", str(tmp_path / "typo.mp4"), "--captioner", str(tmp_path)]) == 1
    assert "typo.mp4: there is no such file" in capsys.readouterr().err
    monkeypatch.setattr(Listener, "transcriber", property(lambda _: pytest.fail("transcribed")))
    video = write_sound(tmp_path / "v.mp4", np.ones(64_000) / 9, np.stack([picture(0)] * 4))
    answering(monkeypatch, "A dot.")
    assert main(["caption", str(video), "--captioner", smolvlm, "--no-speech"]) == 0
    assert "A dot." in capsys.readouterr().out
