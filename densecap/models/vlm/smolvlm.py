"""Sampling from SmolVLM and Idefics 3, with each picture read and stored only once."""

from typing import Any

import torch

from densecap.models.vlm.sampling import Sampler

MODEL_TYPES = ("smolvlm", "idefics3")


def generate(model: Any, inputs: Any, sampler: Sampler) -> None:
    """A picture's samples are branches of one sequence, so they share its keys and values.

    Each step adds one token of every branch, which attends to the prompt and to its own branch.
    """
    seen, samples = inputs["attention_mask"].bool(), sampler.samples
    prompt = {"input_ids": inputs["input_ids"], "attention_mask": inputs["attention_mask"]}
    read = model(
        **prompt, mm_encoder_outputs=_looks(model, inputs), use_cache=True, logits_to_keep=1
    )
    cache, logits = read.cache, read.logits.expand(-1, samples, -1)
    length, live = seen.shape[1], torch.arange(len(seen), device=seen.device)
    own = torch.eye(samples, dtype=torch.bool, device=seen.device)
    seen, written = seen[:, None].expand(-1, samples, -1), live.new_zeros(len(seen), samples, 0)
    for position in range(sampler.most_tokens):
        tokens = written.new_zeros(len(written), samples)
        tokens[live] = sampler.draw(logits.flatten(0, 1), position).view(-1, samples)
        written = torch.cat([written, tokens[..., None]], -1)
        going = ~sampler.note(written.flatten(0, 1)).view(-1, samples).all(1).to(live.device)[live]
        if not going.any():
            return
        if not going.all():
            cache.batch_select_indices(going.nonzero()[:, 0])
        live, seen = live[going], seen[going]
        seen = torch.cat([seen, own.expand(len(live), -1, -1)], -1)
        logits = model.lm_head(
            model.model.text_model(
                input_ids=tokens[live],
                attention_mask=seen[:, None],
                position_ids=live.new_full((1, samples), length + position),
                cache=cache,
                use_cache=True,
            ).last_hidden_state
        )


def _looks(model: Any, inputs: Any) -> dict[str, Any]:
    """The vision tower's output. A CPU takes one picture at a time, which stays in its cache."""
    pixels, masks = inputs["pixel_values"], inputs["pixel_attention_mask"]
    size = 1 if pixels.is_cpu else len(pixels)
    parts = zip(pixels.split(size), masks.split(size), strict=True)
    seen = [model.get_image_features(*part, return_dict=True) for part in parts]
    seen[0].pooler_output = [picture for part in seen for picture in part.pooler_output]
    return {"image": seen[0]}
