"""From a config and its splits to the module and the data that Lightning fits."""

import torch
from pytorch_lightning import Trainer

from densecap.config.schema import Config
from densecap.data.rows import StoredRows
from densecap.inference.captioner import given_events
from densecap.inference.predictor import Predictor
from densecap.models.decoding.search import Greedy
from densecap.training.datamodule import DenseDataModule
from densecap.training.graphs import GraphedLosses, Losses, records_graphs
from densecap.training.module import DenseModule
from densecap.training.preparation import prepare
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
    checkpoint, batches = prepare(config, splits, start.checkpoint if start else None)
    videos = all_videos(splits.selection)
    events = None if splits.holdout or not videos else config.data.events
    predictor = Predictor(checkpoint, Greedy(), given_events(checkpoint, videos, events))
    validation = None
    if streams := splits.streams:
        checkpoint.fusion.check(streams.specs, streams)
        if found := splits.found[HELD_OUT] or splits.found[VALIDATION]:
            validation = StoredRows(streams, checkpoint.fusion, predictor.clips(found))
    model = checkpoint.model
    graphed = records_graphs(config, model, trainer)
    data = DenseDataModule(config, batches, validation, one_shape=graphed)
    if model.captioner is not None:
        seen = (batch._replace(features=model.visible(batch.features)) for batch in data.in_order())
        model.captioner.prepare(seen, checkpoint.tokenizer)
    if start and not start.resumes:
        copy_weights(start.checkpoint, checkpoint)
    losses: Losses = GraphedLosses(model) if graphed else model.__call__
    clips = validation.clips if validation else []
    return DenseModule(config, predictor, losses, clips, scorer(config, splits, predictor)), data
