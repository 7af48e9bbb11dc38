"""Drawing several sentences a picture, and knowing when each has ended."""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor

from densecap.models.decoding.consensus import even_draws
from densecap.models.vlm.style import Style

# The default question's answer opens with its subject, and not with "The image shows".
_OPENINGS = ("A", "An", "Two", "Three", "Several")
_TEMPERATURE, _TOP = 0.7, 20
_ENOUGH = 0.75  # of a picture's samples: once so many have ended, the longer ones are given up


class Sampler:
    """For `samples` rows of each of `pictures`. Every picture uses the same random numbers."""

    def __init__(
        self, tokenizer: Any, ends: Collection[int], style: Style, pictures: int, samples: int
    ) -> None:
        self.tokenizer, self.ends, self.style = tokenizer, ends, style
        self.samples, self.most_tokens = samples, style.most_tokens
        self.draws = even_draws(self.most_tokens, samples)
        self.written = [("", False)] * (pictures * samples)  # and whether it came to its end
        self.stopped = torch.zeros(pictures * samples, dtype=torch.bool)
        forms = [space + word for word in _OPENINGS for space in ("", " ")]
        encoded = tokenizer(forms, add_special_tokens=False)["input_ids"]
        self.openings = [ids[0] for ids in encoded if len(ids) == 1]
        if style.prompt or not style.is_english:
            self.openings = []

    def draw(self, logits: Tensor, position: int) -> Tensor:
        """(rows,) tokens. The first is the likeliest."""
        if not position and self.openings:
            return logits.new_tensor(self.openings, dtype=torch.long)[
                logits[:, self.openings].argmax(1)
            ]
        best, tokens = logits.topk(_TOP if position else 1)
        cumulative = (best.float() / _TEMPERATURE).softmax(-1).cumsum(-1)
        draws = self.draws[position].repeat(len(logits) // self.samples).to(logits.device)
        drawn = torch.searchsorted(cumulative, draws[:, None]).clamp(max=tokens.shape[1] - 1)
        return tokens.gather(1, drawn)[:, 0]

    def note(self, written: Tensor) -> Tensor:
        """Take the (rows, tokens) written so far, and tell which rows need no more."""
        for row, ids in enumerate(written.tolist()):
            if not self.stopped[row]:
                text = self.tokenizer.decode(ids, skip_special_tokens=True)
                sentence, ended = self.style.sentence(text)
                is_cut = not ended and sentence != text.strip()
                self.written[row] = sentence, not is_cut and (ended or ids[-1] in self.ends)
                self.stopped[row] = is_cut or self.written[row][1]
        whole = torch.tensor([ended for _, ended in self.written]).view(-1, self.samples)
        self.stopped |= (whole.float().mean(1) >= _ENOUGH).repeat_interleave(self.samples)
        return self.stopped

    def sentences(self) -> list[list[str]]:
        """Each picture's that came to an end or, if none did, all."""
        found = []
        for first in range(0, len(self.written), self.samples):
            written = [each for each in self.written[first : first + self.samples] if each[0]]
            whole = [sentence for sentence, ended in written if ended]
            found.append(whole or [sentence for sentence, _ in written])
        return found
