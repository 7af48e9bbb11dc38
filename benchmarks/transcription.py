"""Time `Transcriber` beside the transformers pipeline, on the same model and the same speech.

    python benchmarks/transcription.py CLIPS TEXTS --minutes 4 --model openai/whisper-tiny

CLIPS is a folder of English audio files. TEXTS has a line `NAME words` or `NAME: words` for each,
as in LibriSpeech, Kaldi, and Debian's asterisk-core-sounds-en. The clips are joined into one
recording. Loading and a warm-up are not timed. Only densecap's time includes reading the file.
"""

import argparse
import gzip
import tempfile
import time
import wave
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jiwer
import numpy as np
import torch
from transformers import logging, pipeline

from densecap.extract.audio import RATE, AudioFile
from densecap.extract.transcriber import Transcriber
from densecap.hardware import choose_device

PIPELINES: dict[str, dict[str, Any]] = {
    "plain": {},  # one window after another, with 5 beams
    "greedy": {"generate_kwargs": {"num_beams": 1}},
    "batched": {"generate_kwargs": {"num_beams": 1}, "chunk_length_s": 30, "batch_size": 16},
}


def recording(clips: Path, texts: Path, minutes: float, skip: int) -> tuple[np.ndarray, str]:
    """Whole sentences, with half a second after each, and their words."""
    data = gzip.decompress(texts.read_bytes()) if texts.suffix == ".gz" else texts.read_bytes()
    paths = {path.stem: path for path in clips.iterdir()}
    rows = [line.partition(" ")[::2] for line in data.decode().splitlines()]
    # Brackets mark sounds and remarks, which are not said.
    rows = [(name.rstrip(":"), text) for name, text in rows if not set(text) & set("[(<")]
    rows = [(name, text) for name, text in rows if name in paths and len(text.split()) >= 6]
    parts: list[np.ndarray] = []
    words = []
    for name, text in rows[skip:]:
        if sum(map(len, parts)) >= minutes * 60 * RATE:
            break
        parts += [*AudioFile(paths[name]).blocks(RATE), np.zeros(RATE // 2, np.float32)]
        words.append(text)
    return np.concatenate(parts), " ".join(words)


def ours(transcriber: Transcriber, path: Path) -> str:
    return " ".join(line.sentence for line in transcriber.transcribe(path))


def theirs(recogniser: Any, samples: np.ndarray, options: dict[str, Any]) -> str:
    return recogniser(samples, return_timestamps=True, **options)["text"]


def save(path: Path, samples: np.ndarray) -> Path:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples * 32768).astype("<i2").tobytes())
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("clips", type=Path)
    parser.add_argument("texts", type=Path)
    parser.add_argument("--minutes", type=float, default=4)
    parser.add_argument("--skip", type=int, default=0, help="sentences to pass over")
    parser.add_argument("--model", default="openai/whisper-tiny")
    parser.add_argument("--device")
    parser.add_argument("--pipelines", nargs="*", choices=PIPELINES, default=list(PIPELINES))
    args = parser.parse_args()
    logging.set_verbosity_error()

    samples, reference = recording(args.clips, args.texts, args.minutes, args.skip)
    device = choose_device(args.device)
    recogniser: Any = pipeline("automatic-speech-recognition", args.model, device=device)
    normalise = recogniser.tokenizer.normalize
    print(
        f"{args.model} on {device}, {torch.get_num_threads()} threads: "
        f"{len(samples) / RATE:.0f} s, {len(normalise(reference).split())} words\n\n"
        "| | Seconds | CPU seconds | Word errors | Rate |\n|---|---|---|---|---|"
    )

    def measure(name: str, transcribe: Callable[[], str]) -> None:
        wall, cpu = time.perf_counter(), time.process_time()
        text = transcribe()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        found = jiwer.process_words(normalise(reference), normalise(text))
        errors = found.substitutions + found.deletions + found.insertions
        print(f"| {name} | {wall:.1f} | {cpu:.1f} | {errors} | {found.wer:.1%} |", flush=True)

    transcriber = Transcriber(args.model, args.device)  # first, since it tunes malloc for all
    theirs(recogniser, samples[: 3 * RATE], {})
    with tempfile.TemporaryDirectory() as folder:
        ours(transcriber, save(Path(folder) / "start.wav", samples[: 3 * RATE]))
        measure("densecap", partial(ours, transcriber, save(Path(folder) / "all.wav", samples)))
    for name in args.pipelines:
        measure(f"pipeline, {name}", partial(theirs, recogniser, samples, PIPELINES[name]))


if __name__ == "__main__":
    main()
