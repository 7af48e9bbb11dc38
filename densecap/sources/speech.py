"""What is said, as vectors for every encoder and as tokens for a captioner that reads text.

Neither shows where a transcript's lines break or how fast they are spoken. Those depend on the
tool that wrote it, and a model that read them would fail on another tool's.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from densecap import hub
from densecap.data.subwords import Subwords
from densecap.data.tokenizer import Tokenizer
from densecap.errors import require
from densecap.events import Event
from densecap.frozen import speed_up
from densecap.models.captioners.text_to_text import SPOKEN_TOKENS
from densecap.registry import Location, register
from densecap.sources.source import Source, Steps, TokenSource

TRANSCRIPTS = "transcripts"
_WINDOW, _STEP = 32, 4  # tokens that the embedder reads together, and that make a step
_WINDOWS_AT_ONCE = 64
_VIDEOS_FOR_STATISTICS = 32
_MOST_UNKNOWN = 0.2


class Transcribed(Source):
    """A source whose record of a video is its lines of speech."""

    file = TRANSCRIPTS

    def read(self, path: str) -> Mapping[str, list[Event]]:
        from densecap.annotations.transcripts import read_transcripts

        return read_transcripts(path)

    def match(self, videos: Collection[str], records: Mapping[str, Any]) -> dict[str, str]:
        """A video in which nothing is said lacks this input."""
        from densecap.annotations.transcripts.names import match_transcript_ids

        found = match_transcript_ids(videos, records)
        return {video: key for video, key in found.items() if records[key]}


@register("source", SPOKEN_TOKENS)
class SpokenTokens(Transcribed, TokenSource):
    """The transcript in the model's own tokens."""

    def fit(self, records: Sequence[list[Event]]) -> None:
        self.load_state({})
        _refuse_unreadable(self.tokenizer, records, "captioner.model", "google/mt5-base")

    def load_state(self, state: dict[str, Any]) -> None:
        self.width = self.tokenizer.size  # which fine-tuning may have grown

    def steps(self, record: list[Event]) -> Steps:
        return timed_tokens(self.tokenizer, record)


@register("source", "speech")
class Speech(Transcribed):
    """The transcript as read by a frozen text encoder, whose weights the checkpoint keeps."""

    def __init__(
        self, *, model: Location = "sentence-transformers/all-MiniLM-L6-v2", revision: str = ""
    ) -> None:
        self.source, self.revision = model, revision
        self.stored: dict[str, Any] = {}

    def fit(self, records: Sequence[list[Event]]) -> None:
        import transformers

        setting, revision = "sources.speech.model", self.revision or None
        trained = hub.published(transformers.AutoModel, self.source, setting, revision=revision)
        theirs = hub.published(transformers.AutoTokenizer, self.source, setting, revision=revision)
        self.width = trained.config.hidden_size
        self.load_state(
            {
                "name": hub.at_revision(self.source, hub.revision_of(self.source, revision)),
                "architecture": trained.config.to_json_string(),
                "weights": hub.rounded(trained),
                "tokenizer": Subwords.of(theirs, trained.config.vocab_size).state(),
                "mean": torch.zeros(self.width),
                "scale": 1.0,
            }
        )
        multilingual = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
        _refuse_unreadable(self.subwords, records, setting, multilingual)
        sample = records[:: len(records) // _VIDEOS_FOR_STATISTICS + 1]
        values = torch.cat([torch.from_numpy(self.steps(lines).values) for lines in sample])
        spread = float((values - values.mean(0)).square().mean().sqrt())
        self.stored |= {"mean": values.mean(0), "scale": spread or 1.0}

    def state(self) -> dict[str, Any]:
        return self.stored

    def load_state(self, state: dict[str, Any]) -> None:
        import transformers

        config = hub.configuration(json.loads(state["architecture"]))
        require(
            not (config.is_encoder_decoder or config.sub_configs),
            f"sources.speech.model must be an encoder of text, not {config.model_type}",
        )
        self.stored, self.width = dict(state), config.hidden_size
        self.embedder = hub.unfilled(transformers.AutoModel, config, "sdpa")
        speed_up(self.embedder.requires_grad_(False)).eval().load_state_dict(state["weights"])

    def pretrained(self) -> list[str]:
        return [self.stored["name"]]

    @cached_property
    def subwords(self) -> Subwords:
        return Subwords(**{k: v for k, v in self.stored["tokenizer"].items() if k != "name"})

    @torch.no_grad()
    def steps(self, record: list[Event]) -> Steps:
        """A step lasts until the next, so that a pause does not show either."""
        tokens, times = timed_tokens(self.subwords, record)
        if not len(tokens):
            return Steps(self.blank(), times)
        ids = torch.from_numpy(tokens)
        vectors = (self._embedded(ids, 0) + self._embedded(ids, _WINDOW // 2)) / 2
        values = F.avg_pool1d(vectors.T, _STEP, ceil_mode=True).T
        values = (values - self.stored["mean"]) / self.stored["scale"]
        edges = np.sort([*times[::_STEP, 0], times.max()])
        return Steps(values.numpy(), np.column_stack([edges[:-1], edges[1:]]))

    def _embedded(self, ids: Tensor, shift: int) -> Tensor:
        """(tokens, width), each token read in its window, the first of which is `shift` short."""
        opening, closing = self.subwords.frame
        texts = [ids[: _WINDOW - shift], *ids[_WINDOW - shift :].split(_WINDOW)]
        texts = [text for text in texts if len(text)]
        framed = [[*opening, *text.tolist(), *closing] for text in texts]
        length, pad = len(opening) + _WINDOW + len(closing), self.subwords.pad
        table = torch.tensor([text + [pad] * (length - len(text)) for text in framed])
        self.embedder.to(self.device)
        with hub.in_fastest_precision(self.embedder, self.device):
            parts = table.to(self.device).split(_WINDOWS_AT_ONCE)
            read = torch.cat([self.embedder(part, part != pad)[0] for part in parts]).cpu()
        rows = zip(read[:, len(opening) :], texts, strict=True)
        return torch.cat([row[: len(text)] for row, text in rows]).float()


def timed_tokens(tokenizer: Tokenizer, lines: Sequence[Event]) -> Steps:
    """All the tokens that are said. Those of a line share its time equally."""
    encoded = tokenizer.plain([line.sentence for line in lines])
    edges = [
        np.linspace(line.start, line.end, len(ids) + 1)
        for line, ids in zip(lines, encoded, strict=True)
    ]
    times = [np.zeros((0, 2)), *(np.column_stack([each[:-1], each[1:]]) for each in edges)]
    tokens = np.array([token for ids in encoded for token in ids], np.int64)
    return Steps(tokens, np.concatenate(times))


def _refuse_unreadable(
    tokenizer: Tokenizer, records: Sequence[list[Event]], setting: str, example: str
) -> None:
    share = tokenizer.unknown_share([line.sentence for lines in records for line in lines])
    require(
        share < _MOST_UNKNOWN,
        f"{setting} cannot read {share:.0%} of the transcripts' characters: choose a model of "
        f"their language, such as {setting}={example}",
    )
