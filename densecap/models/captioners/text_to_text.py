"""A pretrained text-to-text model from Hugging Face, which reads what is said, as the captioner."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from densecap import hub
from densecap.data.batch import Captions, Spans, Stream
from densecap.data.subwords import Subwords
from densecap.data.tokenizer import Tokenizer
from densecap.data.training_set import TrainingSet
from densecap.errors import require
from densecap.frozen import speed_up
from densecap.models.adapters import Adapted, adapt, skipping_padding
from densecap.models.captioners.excerpts import ROLES, excerpts
from densecap.models.captioners.shared_decoder import SharedDecoder, shared_attention
from densecap.models.parts import Decoding, Encoded, SequenceCaptioner, Sizes
from densecap.models.spans import BUMPS, pool, timing_code
from densecap.registry import Count, Location, Range, Share, Weight, register

SPOKEN_TOKENS = "spoken_tokens"  # the source that it reads
_SETTING = "captioner.model"
_PARTS = 3  # of an event, whose rows each give one vector
_ROUNDING = 8  # tokens, so that few shapes occur
_FEWEST_TOKENS, _MOST_TOKENS = 512, 4096  # that are encoded together


@register("captioner", "text_to_text")
class TextToText(SequenceCaptioner):
    """The encoder reads at most `inside` tokens of the event's speech, `before` and `after` more
    around it. The decoder is told which are which, and also reads the rows of event and video.

    Adapters of this `rank` are trained, but in the share `frozen` of the encoder; rank 0 trains the
    weights themselves. `rate` is their share of the learning rate. Each caption is trained on
    `passes` times, however many epochs the other components need. `architecture` is filled in from
    `model` before training, so that a checkpoint needs no download.
    """

    def __init__(
        self,
        sizes: Sizes,
        *,
        model: Location = "google/flan-t5-base",
        revision: str = "",
        prompt: str = "summarize:",
        before: Count = 16,
        inside: Annotated[int, Range(16, 4096)] = 192,
        after: Count = 8,
        rank: Count = 32,
        frozen: Share = 0.5,
        rate: Weight = 0.5,
        passes: Annotated[float, Range(0.01)] = 3,
        architecture: str = "",
    ) -> None:
        super().__init__(sizes)
        self.source, self.revision, self.rate = model, revision, rate
        self.caption_passes = passes
        self.rank, self.reach = rank, {"before": before, "inside": inside, "after": after}
        tokenizer = sizes.tokenizer
        assert isinstance(tokenizer, Subwords)
        self.opening = tokenizer.frame[0] + tokenizer.plain([prompt])[0]
        self.closing = tokenizer.frame[1]
        self.language = _unfilled(json.loads(architecture))
        longest = getattr(self.language.config, "max_position_embeddings", None) or 1 << 14
        needed = len(self.opening + self.closing) + sum(self.reach.values()) + _ROUNDING
        require(
            max(needed, sizes.max_tokens) <= longest,
            f"{model} reads at most {longest:,} tokens: lower captioner.inside, or shorten the "
            "captions",
        )
        self.language.requires_grad_(not rank)
        self.language.get_input_embeddings().requires_grad_(False)
        self.language.get_output_embeddings().requires_grad_(False)
        if rank:
            adapt(self.language.get_encoder(), rank, frozen)
            adapt(self.language.get_decoder(), rank)
        speed_up(self.language)
        hidden = self.language.get_input_embeddings().embedding_dim
        self.roles = nn.Parameter(torch.zeros(ROLES, hidden))
        self.rows = nn.Sequential(nn.Dropout(sizes.dropout), nn.Linear(sizes.width, hidden))
        self.timing = nn.Linear(BUMPS + 2, hidden)
        self.places = nn.Parameter(torch.zeros(_PARTS + 1, hidden))
        self.strength = nn.Parameter(torch.full((hidden,), 0.1))
        self._started: tuple[Spans, tuple[Tensor, Tensor]] | None = None

    @classmethod
    def completed(cls, options: Mapping[str, Any]) -> dict[str, Any]:
        import transformers

        config = _published(transformers.AutoConfig, options)
        revision = hub.revision_of(options["model"], options.get("revision") or None)
        _check_kind(config)
        _published(transformers.AutoModelForSeq2SeqLM, options)  # fails before any slow work
        return {**options, "revision": revision, "architecture": config.to_json_string()}

    @classmethod
    def make_tokenizer(
        cls, options: Mapping[str, Any], sentences: Sequence[str], size: int
    ) -> Tokenizer:
        import transformers

        config = hub.configuration(json.loads(options["architecture"]))
        theirs = _published(transformers.AutoTokenizer, options)
        start = getattr(config, "decoder_start_token_id", None)
        tokenizer = Subwords.of(theirs, config.vocab_size, start)
        require(
            (share := tokenizer.unknown_share(sentences)) < 0.01,
            f"{options['model']} cannot write {share:.0%} of the captions' characters: choose a "
            f"model of their language, such as {_SETTING}=google/mt5-base",
        )
        return tokenizer

    def pretrained(self) -> list[str]:
        return [hub.at_revision(self.source, self.revision)]

    def parameter_groups(self) -> list[dict[str, Any]]:
        trained = [weight for weight in self.language.parameters() if weight.requires_grad]
        rate = self.rate if self.rank else self.rate / 10
        return [{"params": trained, "lr_scale": rate, "weight_decay": 0.0}]

    @torch.no_grad()
    def prepare(self, batches: TrainingSet, tokenizer: Tokenizer) -> None:
        import transformers

        options = {"model": self.source, "revision": self.revision}
        trained = _published(transformers.AutoModelForSeq2SeqLM, options)
        self.language.load_state_dict(self.language.state_dict() | hub.rounded(trained))
        for layer in self.language.modules():
            if isinstance(layer, Adapted):
                layer.measure()

    def train(self, mode: bool = True) -> TextToText:
        super().train(mode)
        self.language.eval()  # its dropout would be a third of a step's time on a CPU
        return self

    def logits(self, video: Encoded, spans: Spans, captions: Captions) -> Tensor:
        real = captions.mask()
        events, length = int(real.any(1).sum()), int(real.sum(1).max())
        real = real[:events, :length]
        memory, mask = self._memory(video, spans.select(slice(events)))
        head = self.language.get_output_embeddings()
        with (
            hub.in_fastest_precision(self.language, memory.device),
            skipping_padding(real, mask),
            head.register_forward_pre_hook(lambda _, inputs: inputs[0][real]),
        ):
            logits = self.language(
                encoder_outputs=(memory,),
                attention_mask=mask,
                decoder_input_ids=captions.by_event.spread(captions.inputs)[:events, :length],
                use_cache=False,
            ).logits
        return F.pad(logits, (0, 0, 0, len(captions.targets) - len(logits)))

    def start(self, video: Encoded, spans: Spans) -> SharedDecoder:
        if self._started is None or self._started[0] is not spans:
            return SharedDecoder(self.language, *self._memory(video, spans))
        return SharedDecoder(self.language, *self._started[1])

    def generate(self, video: Encoded, spans: Spans, decoding: Decoding) -> Tensor:
        self._started = spans, self._memory(video, spans)  # a decoding may start more than once
        try:
            return decoding(self, video, spans)
        finally:
            self._started = None

    def _memory(self, video: Encoded, spans: Spans) -> tuple[Tensor, Tensor]:
        """All that the decoder attends to, (E, L, hidden), and its mask."""
        speech = video.streams.get(SPOKEN_TOKENS) or _silence(video)
        tokens, roles, lengths = excerpts(speech, spans, video.duration, **self.reach)
        first, last = len(self.opening), len(self.closing)
        width = _round_up(first + tokens.shape[1] + last)
        ids = F.pad(tokens, (first, width - first - tokens.shape[1]))
        ids[:, :first] = ids.new_tensor(self.opening)
        ends = first + lengths[:, None] + torch.arange(last, device=ids.device)
        ids.scatter_(1, ends, ids.new_tensor(self.closing).expand_as(ends))
        mask = torch.arange(width, device=ids.device) < first + lengths[:, None] + last
        said = torch.arange(tokens.shape[1], device=ids.device) < lengths[:, None]
        roles = F.pad(roles * said[..., None], (0, 0, first, width - first - tokens.shape[1]))
        read = self._read(ids, mask)
        seen = self._seen(video, spans)
        memory = torch.cat([seen.to(read.dtype), read + (roles @ self.roles).to(read.dtype)], 1)
        return memory, F.pad(mask, (seen.shape[1], 0), value=True)

    def _read(self, ids: Tensor, mask: Tensor) -> Tensor:
        """The encoder's output. Texts of like lengths are read together."""
        lengths, order = mask.sum(1).sort(descending=True, stable=True)
        parts = []
        with hub.in_fastest_precision(self.language, ids.device):
            for group, length in _groups(lengths.tolist()):
                texts = order[group]
                read = self.language.get_encoder()(ids[texts, :length], mask[texts, :length])[0]
                parts.append(F.pad(read, (0, 0, 0, ids.shape[1] - length)))
        return torch.cat(parts).index_select(0, order.argsort())

    def _seen(self, video: Encoded, spans: Spans) -> Tensor:
        """(E, parts + 1, hidden): the rows of each part of the event, and of the whole video."""
        start, length = spans.bounds[:, :1], spans.bounds.diff() / _PARTS
        steps = (start + length * (part + length.new_tensor([0, 1])) for part in range(_PARTS))
        parts = [pool(video.rows, Spans(spans.video, bounds)) for bounds in steps]
        rows = torch.stack([*parts, video.rows.mean(1).index_select(0, spans.video)], 1)
        timing = self.timing(timing_code(spans, video.duration))[:, None]
        return (self.rows(rows) + timing + self.places) * self.strength


def _groups(lengths: list[int]) -> Iterator[tuple[slice, int]]:
    """Runs of falling `lengths`, each with the length that it is padded to."""
    first = 0
    while first < len(lengths):
        length, last = _round_up(lengths[first]), first + 1
        while last < len(lengths) and (size := (last - first) * length) < _MOST_TOKENS:
            if size >= _FEWEST_TOKENS and lengths[last] < 0.85 * length:
                break
            last += 1
        yield slice(first, last), length
        first = last


def _round_up(tokens: int) -> int:
    return -(-max(1, tokens) // _ROUNDING) * _ROUNDING


def _silence(video: Encoded) -> Stream:
    times = video.duration.new_zeros(len(video.duration), 1, 2)
    return Stream(times[..., 0].long(), times, times[..., 0].bool())


def _published(kind: Any, options: Mapping[str, Any]) -> Any:
    return hub.published(kind, options["model"], _SETTING, revision=options.get("revision") or None)


def _check_kind(config: Any) -> None:
    import transformers

    require(
        type(config) in transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
        and config.is_encoder_decoder
        and not config.sub_configs,
        f"{_SETTING} must be an encoder and decoder of text, such as T5 or BART, not "
        f"{config.model_type}. For a causal model, use captioner=language_model",
    )


def _unfilled(architecture: Mapping[str, Any]) -> Any:
    import transformers

    _check_kind(config := hub.configuration(architecture))
    kind: Any = transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING[type(config)]
    attention = shared_attention() if kind._can_set_attn_implementation() else "eager"
    model = hub.unfilled(transformers.AutoModelForSeq2SeqLM, config, attention)
    # Whether the output layer is this table too, only the published weights tell: it gets a copy.
    for stack in (model.get_encoder(), model.get_decoder()):
        stack.get_input_embeddings().weight = model.get_input_embeddings().weight
    return model.eval()
