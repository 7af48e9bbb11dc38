"""From a config and its splits to an untrained model and its training set."""

import logging
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import torch

from densecap.config import components
from densecap.config.schema import Config
from densecap.data.batches import Examples
from densecap.data.timeline import Clip, span_clip, whole_clips
from densecap.data.training_set import TrainingSet
from densecap.errors import require, some
from densecap.events import Annotations, Event
from densecap.inference.checkpoint import Checkpoint
from densecap.models import Sizes
from densecap.models.model import build_model, completed
from densecap.registry import build, find
from densecap.training.splits import Splits

log = logging.getLogger(__name__)


def prepare(
    config: Config, splits: Splits, start: Checkpoint | None, device: torch.device | None = None
) -> tuple[Checkpoint, TrainingSet]:
    """Every size and statistic comes from the training videos, or from the `start`ing model."""
    data, kind = config.data, find("model", config.model)
    build("decoding", config.decoding)  # refuses wrong options before any slow work
    lacking = [name for name in kind.reads if name not in config.sources]
    require(not lacking, f"model={config.model['name']} needs sources=[{some(lacking)}]")
    recipe = completed(components.recipe(config))
    whole = kind.task_of(recipe).events == "whole"
    clips = _one_clip_a_span(splits.train) if whole else _whole_videos(splits.train)
    sentences = [event.sentence for events in clips.values() for event in events]
    tokenizer = kind.tokenizer_of(recipe, sentences, data.vocabulary)
    examples = Examples.of(clips, tokenizer.following(start.tokenizer) if start else tokenizer)
    sources = components.sources(config).to(device)
    feed = sources.fit(examples, splits.library, data.rows, start.sources if start else None)
    require(
        sources.feature_width > 0 or "encoder" not in recipe,
        "the encoder has no input: give data.features, or a source",
    )
    sizes = Sizes(
        rows=data.rows,
        width=config.model["width"],
        dropout=config.model["dropout"],
        feature_width=sources.feature_width,
        max_tokens=int(examples.lengths.max()),
        max_events=examples.lengths.shape[1],
        mean_events=len(sentences) / len(clips),
        captions=len(sentences),
        tokenizer=examples.tokenizer,
        streams=sources.widths,
    )
    window = float(np.quantile(np.array([clip.duration for clip in clips], np.float32), 0.99))
    model = build_model(recipe, sizes)
    checkpoint = Checkpoint(model, sources, config.decoding, window, asdict(config))
    return checkpoint, TrainingSet(splits.train, examples, feed, data.batch_size, config.seed)


def describe(checkpoint: Checkpoint, examples: Examples) -> None:
    model, sizes = checkpoint.model, checkpoint.model.sizes
    lengths = np.diff(examples.bounds[examples.lengths > 0]) * sizes.rows
    known = ~np.isin(examples.tokens, sizes.tokenizer.banned)
    log.info(
        f"Training on {len(examples.clips):,} videos with {sizes.captions:,} events (at most "
        f"{sizes.max_events} a video and {sizes.max_tokens} tokens a caption).\n"
        f"Vocabulary: {sizes.vocabulary:,} tokens, which cover {known.mean():.1%} of the captions. "
        f"Model: {sum(weight.numel() for weight in model.parameters()):,} parameters."
    )
    if short := (lengths < 0.999).sum():
        log.info(
            f"{short:,} events are too short for data.rows={sizes.rows}: they last less than one "
            "row."
        )
    if checkpoint.holds_captions:
        log.warning("The checkpoints hold every training caption: whoever gets one can read them.")


def _whole_videos(videos: Annotations) -> dict[Clip, Sequence[Event]]:
    return {clip: videos[clip.video].events for clip in whole_clips(videos)}


def _one_clip_a_span(videos: Annotations) -> dict[Clip, Sequence[Event]]:
    clips: dict[Clip, list[Event]] = {}
    for whole in whole_clips(videos):
        for event in videos[whole.video].events:
            clips.setdefault(span_clip(whole, event), []).append(event)
    return dict(clips)
