"""A pretrained Whisper, which turns windows of up to 30 s into timed text."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from densecap.errors import InputError
from densecap.extract.audio import RATE
from densecap.extract.whisper_decoder import Decoder, greedy
from densecap.frozen import for_inference
from densecap.hardware import has_bf16
from densecap.hub import revision_of

_STEP = 0.02  # seconds from one time token to the next


@dataclass(frozen=True)
class Heard:
    """One window's lines, timed from its start."""

    lines: list[tuple[float, float, str]]
    finished: bool  # or else the tokens ran out
    no_speech: float  # the chance, by Whisper, that nobody speaks


class Whisper:
    """`name` is a model on the Hugging Face hub, or a folder. No code of the model's is run."""

    def __init__(self, name: str, device: torch.device, language: str | None = None) -> None:
        self.name, self.device = name, device
        reduced = torch.bfloat16 if device.type == "cpu" and has_bf16("cpu") else torch.float32
        self.dtype = torch.float16 if device.type == "cuda" else reduced
        self.model, self.processor = _load(name, self.dtype)
        for_inference(self.model.to(device))
        self.revision = revision_of(name)
        self.settings = self.model.generation_config
        if not hasattr(self.settings, "no_timestamps_token_id"):
            raise InputError(
                f"{name} does not say which tokens are times: copy generation_config.json "
                "into it from the Whisper that it was tuned from"
            )
        self.languages = self._languages(language)

    @torch.inference_mode()
    def hear(self, windows: list[np.ndarray], votes: Tensor) -> list[Heard]:
        """`votes` has a number for each of `languages`, and is kept up over one recording."""
        decoder = Decoder(self.model, self._encode(windows))
        seconds = torch.tensor([len(window) / RATE for window in windows])

        def repeated(token: int) -> Tensor:
            return torch.full((len(windows),), token, device=self.device)

        logits = decoder.step(repeated(self.settings.decoder_start_token_id))
        no_speech = logits.softmax(1)[:, self.settings.no_timestamps_token_id - 1].tolist()
        if self.languages:
            chances = logits[:, self.languages].softmax(1).cpu()
            votes += seconds @ chances
            # A few words say little about their language, so they follow the recording's.
            chance, own = chances.max(1)
            chosen = torch.where((chance > 0.9) & (seconds > 10), own, votes.argmax())
            decoder.step(torch.tensor(self.languages)[chosen].to(self.device))
            logits = decoder.step(repeated(self.settings.task_to_id["transcribe"]))
        limits = [round(length / _STEP) + 50 for length in seconds.tolist()]
        written = greedy(decoder, logits, self.settings, limits)
        rows = zip(written, seconds.tolist(), no_speech, strict=True)
        return [self._heard(*row) for row in rows]

    def _encode(self, windows: list[np.ndarray]) -> Tensor:
        size = 1 if self.device.type == "cpu" else len(windows)  # one stays in a CPU's cache
        parts = []
        for first in range(0, len(windows), size):
            spectra = self.processor.feature_extractor(
                windows[first : first + size],
                sampling_rate=RATE,
                return_tensors="pt",
                device=str(self.device),
            ).input_features
            parts.append(self.model.get_encoder()(spectra.to(self.device, self.dtype))[0])
        return torch.cat(parts)

    def _heard(self, tokens: list[int], seconds: float, no_speech: float) -> Heard:
        end, zero = self.settings.eos_token_id, self.settings.no_timestamps_token_id + 1
        lines, start, words = [], 0.0, list[int]()
        for token in [*tokens, end]:
            if token < end:
                words.append(token)
                continue
            time = seconds if token == end else min(seconds, (token - zero) * _STEP)
            if words:
                text = self.processor.tokenizer.decode(words, clean_up_tokenization_spaces=False)
                lines.append((start, time, text.strip()))
            start, words = time, []
        return Heard(lines, tokens[-1] == end, no_speech)

    def _languages(self, language: str | None) -> list[int]:
        """The tokens of the languages that may be heard. An English-only model has none."""
        from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

        multilingual = getattr(self.settings, "is_multilingual", True)
        known = getattr(self.settings, "lang_to_id", {}) if multilingual else {}
        if language is None:
            return list(known.values())
        token = f"<|{TO_LANGUAGE_CODE.get(language.lower(), language.lower())}|>"
        if token not in (known or ["<|en|>"]):
            raise InputError(
                f"{self.name} does not know the language {language!r}: give a code or a name, "
                "such as de or German, and a model that is not for English only"
            )
        return [known[token]] if known else []


def _load(name: str, dtype: torch.dtype) -> tuple[Any, Any]:
    from transformers import AutoConfig, WhisperForConditionalGeneration, WhisperProcessor

    cure = "give a folder, or a name on the Hugging Face hub such as openai/whisper-small"
    try:
        kind = AutoConfig.from_pretrained(name, trust_remote_code=False).model_type
        if kind != "whisper":
            raise ValueError(f"it is a {kind} model, not Whisper")
        loaded: Any = WhisperForConditionalGeneration.from_pretrained(
            name, dtype=dtype, output_loading_info=True
        )
        model, report = loaded
        if report["missing_keys"]:
            raise ValueError("some of its weights are missing")
        return model.eval(), WhisperProcessor.from_pretrained(name, trust_remote_code=False)
    except Exception as error:  # the hub passes on the errors of whichever HTTP client it has
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot load the model {name} ({reason}): {cure}") from error
