"""A pretrained causal language model from Hugging Face as the captioner."""

import json
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from densecap import hub
from densecap.data.batch import Captions, Spans
from densecap.data.tokenizer import Tokenizer
from densecap.data.training_set import TrainingSet
from densecap.errors import require
from densecap.models.parts import Encoded, SequenceCaptioner, Sizes
from densecap.models.spans import BUMPS, pool, timing_code
from densecap.registry import Location, Weight, register

_GROUPS = 5


@register("captioner", "language_model")
class LanguageModelCaptioner(SequenceCaptioner):
    """The event is added to every token's embedding, and the model is fine-tuned on the captions.

    It keeps our vocabulary, each word starting as the mean of its pieces in the model's own. So
    every decoding works, and the output layer is a tenth of the size. `rate` is the pretrained
    layers' share of the learning rate. `architecture` is filled in from `model` before training,
    so that a checkpoint needs no download.
    """

    memory_cost = 8

    def __init__(
        self,
        sizes: Sizes,
        *,
        model: Location = "distilbert/distilgpt2",
        rate: Weight = 0.1,
        architecture: str = "",
    ) -> None:
        super().__init__(sizes)
        self.source, self.rate = model, rate
        self.language = _untrained(json.loads(architecture), sizes.tokenizer)
        hidden = self.language.get_input_embeddings().embedding_dim
        self.event = nn.Sequential(
            nn.Dropout(sizes.dropout), nn.Linear(2 * sizes.width + BUMPS + 2, hidden)
        )
        self.strength = nn.Parameter(torch.full((hidden,), 0.05))

    @classmethod
    def completed(cls, options: Mapping[str, Any]) -> dict[str, Any]:
        import transformers

        config = hub.published(transformers.AutoConfig, options["model"], "captioner.model")
        return {**options, "architecture": config.to_json_string()}

    def pretrained(self) -> list[str]:
        return [self.source]

    def parameter_groups(self) -> list[dict[str, Any]]:
        words = {self.language.get_input_embeddings().weight}
        words.add(self.language.get_output_embeddings().weight)
        layers = [weight for weight in self.language.parameters() if weight not in words]
        return [{"params": layers, "lr_scale": self.rate, "weight_decay": 0.0}]

    @torch.no_grad()
    def prepare(self, batches: TrainingSet, tokenizer: Tokenizer) -> None:
        import transformers

        theirs = hub.published(transformers.AutoTokenizer, self.source, "captioner.model")
        trained = hub.published(transformers.AutoModelForCausalLM, self.source, "captioner.model")
        words = theirs(tokenizer.spellings(), add_special_tokens=False).input_ids
        pieces = [ids or [theirs.eos_token_id] for ids in words]
        tables = trained.get_input_embeddings(), trained.get_output_embeddings()
        by_word = {weight.data_ptr() for table in tables for weight in table.parameters()}
        self.language.load_state_dict(
            {
                name: torch.stack([weight[ids].mean(0) for ids in pieces])
                if weight.data_ptr() in by_word
                else weight
                for name, weight in trained.state_dict().items()
            }
        )

    def logits(self, video: Encoded, spans: Spans, captions: Captions) -> Tensor:
        tokens, events = captions.by_event.spread(captions.inputs), self.describe(video, spans)
        lengths, order = captions.mask().sum(1).sort()
        # Captions of like lengths are read together. Padding follows the words, so causal
        # attention needs no mask for it.
        parts = []
        for group, sizes in zip(order.chunk(_GROUPS), lengths.chunk(_GROUPS), strict=True):
            longest = max(1, int(sizes[-1]))
            logits = self.read(tokens[group, :longest], events[group], use_cache=False).logits
            parts.append(nn.functional.pad(logits, (0, 0, 0, tokens.shape[1] - longest)))
        return captions.by_event.pack(torch.cat(parts).index_select(0, order.argsort()))

    def start(self, video: Encoded, spans: Spans) -> LanguageModelState:
        return LanguageModelState(self, self.describe(video, spans))

    def describe(self, video: Encoded, spans: Spans) -> Tensor:
        """(E, hidden): what each event and its video show, where it is and how long it lasts."""
        whole = video.rows.mean(1).index_select(0, spans.video)
        parts = [pool(video.rows, spans), whole, timing_code(spans, video.duration)]
        return self.event(torch.cat(parts, -1)) * self.strength

    def read(self, tokens: Tensor, events: Tensor, **cache: Any) -> Any:
        words = self.language.get_input_embeddings()(tokens)
        return self.language(inputs_embeds=words + events[:, None], **cache)


class LanguageModelState:
    def __init__(self, captioner: LanguageModelCaptioner, events: Tensor) -> None:
        self.captioner, self.events = captioner, events
        self.cache: Any = None

    def step(self, tokens: Tensor) -> Tensor:
        output = self.captioner.read(tokens[:, None], self.events, cache=self.cache, use_cache=True)
        self.cache = output.cache
        return output.logits[:, 0]

    def select(self, index: Tensor) -> None:
        self.events = self.events[index]
        if self.cache is not None:
            self.cache.reorder_cache(index)


def _untrained(architecture: dict[str, Any], tokenizer: Tokenizer) -> Any:
    import transformers

    settings = architecture | {"pad_token_id": tokenizer.pad, "bos_token_id": tokenizer.start}
    settings |= {"eos_token_id": tokenizer.end, "vocab_size": tokenizer.size}
    config = hub.configuration(settings)
    require(
        type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING and not config.sub_configs,
        f"captioner.model must be a causal language model of text alone, not {config.model_type}",
    )
    return transformers.AutoModelForCausalLM.from_config(
        config, trust_remote_code=False, attn_implementation="eager", dtype=torch.float32
    )
