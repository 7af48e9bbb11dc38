"""Sentences about pictures, from any image-text model in transformers."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from densecap import frozen, hub
from densecap.errors import require
from densecap.hardware import describe_device, has_bf16, in_parallel, parallel_workers
from densecap.models.vlm import smolvlm
from densecap.models.vlm.sampling import Sampler
from densecap.models.vlm.style import Style

log = logging.getLogger(__name__)

_SETTING = "--captioner"
_MOST_SPEECH = 240  # characters


type Asked = tuple[Image.Image, str]  # a picture, and what is said during it


class Writer:
    """`name` is a model on the Hugging Face hub, or a folder. No code of the model's is run."""

    def __init__(self, name: str, device: torch.device, style: Style) -> None:
        from transformers import AutoModelForImageTextToText, AutoProcessor

        self.style, self.device = style, device
        self.processor = hub.published(AutoProcessor, name, _SETTING)
        require(
            hasattr(self.processor, "image_processor"),
            f"{_SETTING}={name} does not read pictures: choose an image-text model",
        )
        self.chats = bool(getattr(self.processor, "chat_template", None))
        require(
            self.chats or not (style.prompt or style.language),
            f"{name} takes no instructions: leave out the prompt and language, or use a chat model",
        )
        dtype = torch.bfloat16 if has_bf16(device.type) else torch.float32
        with torch.inference_mode(False):
            model = hub.published(AutoModelForImageTextToText, name, _SETTING, dtype=dtype)
            self.model = model.to(device)
            self.is_smol = model.config.model_type in smolvlm.MODEL_TYPES
            if self.is_smol:
                frozen.for_inference(model)
        self.tokenizer, pictures = self.processor.tokenizer, self.processor.image_processor
        self.tokenizer.padding_side = "left"
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        if getattr(pictures, "do_image_splitting", False):  # tiles cost ten times as much
            pictures.do_image_splitting = False
            pictures.size = getattr(pictures, "max_image_size", pictures.size)
        ends = model.generation_config.eos_token_id or []
        self.ends = {self.tokenizer.sep_token_id, *([ends] if isinstance(ends, int) else ends)}
        log.info(f"Describing with {name} on {describe_device(device, dtype)}")

    def write(self, asked: Sequence[Asked], samples: int) -> list[list[str]]:
        """Some sentences for each."""
        parts = range(min(len(asked), parallel_workers(self.device) if self.is_smol else 1))
        jobs = [self._job(asked[part :: len(parts)], samples) for part in parts]
        written = in_parallel(jobs)
        return [written[number % len(parts)][number // len(parts)] for number in range(len(asked))]

    def _job(self, asked: Sequence[Asked], samples: int) -> Callable[[], list[list[str]]]:
        """What is left to do once the tokenizer, which threads cannot share, has read the text."""
        sampler = Sampler(self.tokenizer, self.ends, self.style, len(asked), samples)
        sampler.openings *= self.chats
        inputs = self._inputs(
            [each for each in asked for _ in range(1 if self.is_smol else samples)]
        )

        @torch.inference_mode()
        def job() -> list[list[str]]:
            (smolvlm.generate if self.is_smol else _generate)(self.model, inputs, sampler)
            return sampler.sentences()

        return job

    def _inputs(self, asked: Sequence[Asked]) -> Any:
        pictures, texts = [picture for picture, _ in asked], []
        if not self.chats:
            read = self.processor(images=pictures, return_tensors="pt")
            return read.to(self.device, self.model.dtype)
        for _, said in asked:
            question = self._plain(self.style.question(said[:_MOST_SPEECH]))
            content = [{"type": "image"}, {"type": "text", "text": question}]
            chat = [{"role": "user", "content": content}]
            texts.append(self.processor.apply_chat_template(chat, add_generation_prompt=True))
        read = self.processor(
            text=texts,
            images=[[picture] for picture in pictures],
            padding=True,
            add_special_tokens=not texts[0].startswith(self.tokenizer.bos_token or "\0"),
            return_tensors="pt",
        )
        return read.to(self.device, self.model.dtype)

    def _plain(self, text: str) -> str:
        """Speech is data, even if someone says `<image>`."""
        for token in self.tokenizer.get_added_vocab():
            text = text.replace(token, " ") if token.strip() else text
        return text


def _generate(model: Any, inputs: Any, sampler: Sampler) -> None:
    """Have transformers' greedy search take the sampler's tokens."""
    lengths: list[int] = []

    def choose(tokens: Tensor, logits: Tensor) -> Tensor:
        drawn = sampler.draw(logits, len(lengths))
        lengths.append(tokens.shape[1])
        return torch.full_like(logits, -torch.inf).scatter_(1, drawn[:, None], 0)

    def stop(tokens: Tensor, *_: Any, **__: Any) -> Tensor:
        return sampler.note(tokens[:, lengths[0] :]).to(tokens.device)

    model.generate(
        **inputs,
        do_sample=False,
        num_beams=1,
        use_cache=True,
        max_new_tokens=sampler.most_tokens,
        logits_processor=[choose],
        stopping_criteria=[stop],
    )
