"""A pretrained model's own tokenizer."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

from densecap.data.tokenizer import Tokenizer
from densecap.errors import require
from densecap.registry import register

_SAMPLE = 2000  # texts that are enough to tell a script by


@register("tokenizer", "subwords")
@dataclass(frozen=True, kw_only=True)
class Subwords(Tokenizer):
    """`definition` is a tokenizer.json. `tokens` is the model's count, which may be above its own.

    Text is data: no spelling of `</s>` or of any other special token gives that token.
    """

    definition: str
    tokens: int
    pad: int
    start: int
    end: int
    unknown: int

    def __post_init__(self) -> None:
        ids = self.pad, self.start, self.end, self.unknown
        require(
            all(0 <= each < self.tokens for each in ids) and self.pad != self.end,
            "its tokenizer needs a padding token and an end token that differ",
        )

    @classmethod
    def of(cls, theirs: Any, tokens: int, start: int | None = None) -> Self:
        """From a transformers tokenizer, for a model with so many `tokens`."""
        require(theirs.is_fast, f"{theirs.name_or_path} has no tokenizer.json: choose another")

        def first(*ids: int | None) -> int:
            return next((each for each in ids if each is not None), -1)

        return cls(
            definition=theirs.backend_tokenizer.to_str(),
            tokens=tokens,
            pad=first(theirs.pad_token_id),
            start=first(start, theirs.pad_token_id),
            end=first(theirs.eos_token_id, theirs.sep_token_id),
            unknown=first(theirs.unk_token_id, theirs.mask_token_id),
        )

    @cached_property
    def _backend(self) -> Any:
        import tokenizers

        backend = tokenizers.Tokenizer.from_str(self.definition)
        backend.no_padding()
        backend.no_truncation()
        backend.encode_special_tokens = True
        return backend

    @cached_property
    def _special(self) -> frozenset[int]:
        added = self._backend.get_added_tokens_decoder()
        special = {number for number, token in added.items() if token.special}
        return frozenset({*special, self.pad, self.start, self.end, self.unknown})

    def __getstate__(self) -> dict[str, Any]:
        return asdict(self)  # a pickled backend forgets to treat special tokens as text

    @property
    def size(self) -> int:
        return self.tokens

    @cached_property
    def banned(self) -> list[int]:
        spare = range(self._backend.get_vocab_size(), self.tokens)
        return sorted(each for each in {*self._special, *spare} - {self.end} if each < self.tokens)

    @cached_property
    def frame(self) -> tuple[list[int], list[int]]:
        """The special tokens that the model expects before a text, and after it."""
        encoded = self._backend.encode("a")
        text = [place for place, special in enumerate(encoded.special_tokens_mask) if not special]
        return encoded.ids[: text[0]], encoded.ids[text[-1] + 1 :]

    def plain(self, texts: Sequence[str]) -> list[list[int]]:
        special = self._special  # a unigram vocabulary has these among its pieces
        return [
            [self.unknown if token in special else token for token in each.ids]
            for each in self._encoded(texts)
        ]

    def unknown_share(self, texts: Sequence[str]) -> float:
        """A whole sentence in another script may be one unknown token."""
        known = unknown = 0
        for each in self._encoded(texts[:: len(texts) // _SAMPLE + 1]):
            for token, (first, last) in zip(each.ids, each.offsets, strict=True):
                unknown += (last - first) * (token == self.unknown)
                known += (last - first) * (token != self.unknown)
        return unknown / max(1, known + unknown)

    def encode(self, sentence: str) -> list[int]:
        return [*self.plain([sentence])[0], self.end]

    def decode(self, ids: Iterable[int]) -> str:
        return self._backend.decode([each for each in ids if each not in self._special]).strip()

    def state(self) -> dict[str, Any]:
        return {"name": "subwords", **asdict(self)}

    def _encoded(self, texts: Sequence[str]) -> list[Any]:
        clean = (" ".join(text.encode(errors="replace").decode().split()) for text in texts)
        spaced = [text and f" {text}" for text in clean]
        return self._backend.encode_batch(spaced, add_special_tokens=False)
