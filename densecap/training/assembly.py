"""From a config and its splits to the module and the data that Lightning fits."""

from dataclasses import replace

import torch
from pytorch_lightning import Trainer

from densecap.config.schema import Config
from densecap.data.batches import Batches
from densecap.inference.given import given_events
from densecap.inference.predictor import Predictor
from densecap.models.decoding.search import Greedy
from densecap.sources.feed import SourceFeed
from densecap.training.datamodule import DenseDataModule
from densecap.training.graphs import GraphedLosses, Losses, records_graphs
from densecap.training.module import DenseModule
from densecap.training.preparation import describe, prepare
from densecap.training.record import HELD_OUT, VALIDATION
from densecap.training.results import scorer
from densecap.training.splits import Splits, all_videos
from densecap.training.start import Start
from densecap.training.transfer import copy_weights


def assemble(
    config: Config, splits: Splits, start: Start | None, trainer: Trainer
) -> tuple[DenseModule, DenseDataModule]:
    """`trainer` says where it will all run."""
    torch.manual_seed(config.seed)
    device = trainer.strategy.root_device
    checkpoint, training = prepare(config, splits, start.checkpoint if start else None, device)
    describe(checkpoint, training.examples)
    model, found = checkpoint.model, splits.found[HELD_OUT] or splits.found[VALIDATION]
    events = None if splits.holdout or not found else config.data.events
    given = given_events(model.task, all_videos(splits.selection) | found, events)
    predictor, validation = Predictor(checkpoint, Greedy(), given), None
    if splits.streams.stores:
        checkpoint.fusion.check(splits.streams.specs, splits.streams)
    if found and trainer.limit_val_batches:
        validation = checkpoint.sources.feed(splits.library, predictor.clips(found))
    assert isinstance(training.feed, SourceFeed)
    feed = replace(training.feed, dropout=config.data.input_dropout)
    crop = 0 if model.task.events == "whole" else config.data.crop
    batches = Batches(training.examples, feed, crop, config.data.jitter)
    graphed = records_graphs(config, model, trainer)
    data = DenseDataModule(config, batches, (feed, validation), graphed, model.passes_wanted())
    model.prepare_all(training)
    if start and not start.resumes:
        copy_weights(start.checkpoint, checkpoint)
    losses: Losses = GraphedLosses(model) if graphed else model.__call__
    clips = validation.clips if validation else []
    return DenseModule(config, predictor, losses, clips, scorer(config, splits, predictor)), data
