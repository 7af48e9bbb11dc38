"""From a config and its splits to an untrained model and its training batches."""

import logging
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import torch

from densecap.config.schema import Config
from densecap.data.batches import Batches, Examples
from densecap.data.fusion import Fusion
from densecap.data.rows import Rows, StoredRows
from densecap.data.timeline import Clip, whole_clips
from densecap.data.tokenizer import UNKNOWN, Tokenizer
from densecap.errors import require
from densecap.events import Annotations, Event
from densecap.features.store import FeatureSpec
from densecap.features.streams import Streams
from densecap.inference import resemblance
from densecap.inference.checkpoint import Checkpoint
from densecap.models import DenseModel, Sizes
from densecap.models.caption_bank import CaptionBank
from densecap.registry import PARTS, build
from densecap.training.splits import Splits, captions_clips
from densecap.training.transfer import extend_vocabulary

log = logging.getLogger(__name__)


def prepare(config: Config, splits: Splits, start: Checkpoint | None) -> tuple[Checkpoint, Batches]:
    """Every size and statistic comes from the training videos, or from the `start`ing model."""
    data = config.data
    require(
        config.captioner["name"] != "none" or config.proposals["name"] not in ("given", "whole"),
        "there is nothing to train: choose a captioner or a proposal module",
    )
    build("decoding", config.decoding)  # refuses wrong options before any slow work
    finds_events = not captions_clips(config)
    clips = _whole_videos(splits.train) if finds_events else _one_clip_a_span(splits.train)
    sentences = [event.sentence for events in clips.values() for event in events]
    tokenizer = Tokenizer.build(sentences, data.vocabulary)
    if start:
        tokenizer = extend_vocabulary(start.tokenizer, tokenizer)
    examples = Examples.of(clips, tokenizer)
    fusion, rows, bank = _features(config, splits.streams, clips, examples, start)

    sizes = Sizes(
        rows=data.rows,
        width=config.model.width,
        dropout=config.model.dropout,
        feature_width=len(fusion.mean),
        vocabulary=len(tokenizer.words),
        max_tokens=int(examples.lengths.max()),
        max_events=examples.lengths.shape[1],
        mean_events=len(sentences) / len(clips),
        captions=len(sentences),
    )
    parts = {kind: getattr(config, kind) for kind in ("encoder", "proposals", "captioner")}
    if completed := getattr(PARTS["captioner"][config.captioner["name"]], "completed", None):
        parts["captioner"] = completed(config.captioner)
    model = DenseModel(sizes, **parts, blind=config.blind)
    if model.captioner is not None:
        model.captioner.rarity.copy_(examples.rarity(tokenizer))
    _describe(examples, model)

    window = float(np.quantile(examples.duration, 0.99))
    checkpoint = Checkpoint(model, tokenizer, fusion, config.decoding, window, asdict(config), bank)
    return checkpoint, Batches(examples, rows, data.crop if finds_events else 0, data.jitter)


def _whole_videos(videos: Annotations) -> dict[Clip, Sequence[Event]]:
    return {clip: videos[clip.video].events for clip in whole_clips(videos)}


def _one_clip_a_span(videos: Annotations) -> dict[Clip, Sequence[Event]]:
    clips: dict[Clip, list[Event]] = {}
    for whole in whole_clips(videos):
        for event in videos[whole.video].events:
            clip = Clip(whole.video, whole.video_duration, event.start, event.end)
            clips.setdefault(clip, []).append(event)
    return dict(clips)


def _features(
    config: Config,
    streams: Streams | None,
    clips: dict[Clip, Sequence[Event]],
    examples: Examples,
    start: Checkpoint | None,
) -> tuple[Fusion, Rows, CaptionBank | None]:
    rows = config.data.rows
    if config.features["name"] == "clip_text":
        from densecap.training.text_only import text_rows

        made_up = text_rows(clips, examples, rows, config.features)
        spec = FeatureSpec(made_up.bank.embeddings.shape[1], config.features["extractor"])
        unchanged = Fusion([spec], rows, torch.zeros(spec.width), torch.ones(spec.width))
        return unchanged, made_up, made_up.bank
    assert streams is not None
    fusion = Fusion.measure(streams, list(clips), rows)
    if start and (difference := _other_features(start.fusion, fusion, streams, list(clips))):
        log.warning(f"Fine-tuning on other features: {difference}")
    elif start and start.bank is None:
        fusion = start.fusion.continued_by(fusion)
    return fusion, StoredRows(streams, fusion, list(clips)), None


def _other_features(old: Fusion, new: Fusion, streams: Streams, clips: list[Clip]) -> str | None:
    sample = clips[:: len(clips) // resemblance.VIDEOS + 1]
    return old.difference(new.specs) or resemblance.difference(
        old, [streams.read(clip.video) for clip in sample]
    )


def _describe(examples: Examples, model: DenseModel) -> None:
    sizes = model.sizes
    lengths = np.diff(examples.bounds[examples.lengths > 0]) * sizes.rows
    log.info(
        f"Training on {len(examples.duration):,} videos with {sizes.captions:,} events (at most "
        f"{sizes.max_events} a video and {sizes.max_tokens} tokens a caption).\n"
        f"{(lengths < 0.999).sum():,} events are too short for data.rows={sizes.rows}: they last "
        f"less than one row.\nVocabulary: {sizes.vocabulary:,} tokens, which cover "
        f"{(examples.tokens != UNKNOWN).mean():.1%} of the captions. "
        f"Model: {sum(weight.numel() for weight in model.parameters()):,} parameters."
    )
