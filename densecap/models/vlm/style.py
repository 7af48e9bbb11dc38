"""What a model is asked, and how much of its answer is kept."""

from dataclasses import dataclass

import regex

from densecap.models.vlm.sentences import WORD

_QUESTION = "What is happening?"
_END = regex.compile(r"(?<!\d|\b(?:Mr|Mrs|Ms|Dr|St))\.|[!?。！？।؟]|(?<=\S)(?=\n)")


@dataclass(frozen=True)
class Style:
    prompt: str
    language: str
    words: int | None

    @property
    def is_english(self) -> bool:
        return self.language.lower() in ("", "en", "english")

    @property
    def most_tokens(self) -> int:
        return (8 + 3 * (self.words or 16) // 2) * (1 if self.is_english else 3)

    def question(self, said: str) -> str:
        length = f"Answer in at most {self.words} words." if self.words else "Answer briefly."
        parts = [
            f'Someone says: "{said}"\n' * bool(said) + (self.prompt or _QUESTION),
            length if self.words or not self.prompt else "",
            "" if self.is_english else f"Answer in {self.language}.",
        ]
        return " ".join(filter(None, parts))

    def sentence(self, text: str) -> tuple[str, bool]:
        """The first sentence of an answer, cut to length, and whether it came to its end."""
        text = text.lstrip()
        end = _END.search(text)
        text, words = text[: end.end()] if end else text, list(WORD.finditer(text))
        if self.words and len(words) > self.words and words[self.words].start() < len(text):
            return text[: words[self.words - 1].end()], False
        return text.strip(), bool(end)
