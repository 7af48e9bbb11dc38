"""Scoring a run: during training, and from its best checkpoint at the end."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from densecap.analysis.report import write_run_report
from densecap.analysis.systems import analyse
from densecap.annotations.predictions import write_predictions
from densecap.config.components import source_paths
from densecap.config.schema import Config
from densecap.events import Annotations, Predictions, Results
from densecap.inference import DenseCaptioner
from densecap.inference.origin import describe_origin
from densecap.inference.predictor import Predictor
from densecap.metrics.protocols import choose_protocol
from densecap.metrics.scoring import Evaluator
from densecap.models.decoding.search import Greedy
from densecap.training.folder import BEST, METRICS, write_json
from densecap.training.module import Validation
from densecap.training.record import HELD_OUT, VALIDATION
from densecap.training.splits import Splits, all_videos


def scorer(
    config: Config, splits: Splits, predictor: Predictor
) -> Callable[[Predictions], Validation]:
    """Score the videos that are validated, by the protocol that suits the reported ones."""
    references = splits.selection
    videos = all_videos(references)
    absent = splits.missing.get(HELD_OUT if splits.holdout else VALIDATION, [])
    protocol = _protocol(config, splits.references or references)
    made = describe_origin(predictor.checkpoint, (), videos, predictor.given, absent)
    origin = replace(made, selected_on=None)  # every epoch has its own
    # Made on first use, since a run may have no references.
    evaluator = cache(
        lambda: Evaluator(references, protocol, time_unit="s", reference_time_unit="s")
    )
    if references:
        evaluator()  # refuses references that do not suit the protocol now, not after some epochs

    def score(found: Predictions) -> Validation:
        predictions = {name: found.get(name, []) for name in videos}
        return Validation(Results(predictions, origin), evaluator().score(predictions).summary())

    return score


def write_results(
    folder: Path, config: Config, splits: Splits, best: dict[str, Any], device: str, seconds: float
) -> None:
    """Predict as `densecap predict` would, and write the predictions, scores and report."""
    selected_on = {"split": config.select_on, "decoding": "greedy"}
    record = {
        "selected_on": best | (selected_on if "value" in best else {}),
        "training_seconds": seconds,
    }
    references, scores, analysis = splits.references or splits.selection, {}, None
    if references:
        captioner = DenseCaptioner.load(folder / BEST, device=device)
        events = config.data.events if splits.references else None
        found = captioner.predict(
            config.data.features, all_videos(references), events, sources=source_paths(config)
        )
        write_predictions(folder / "predictions.json", found)
        analysis = analyse(found, references, _protocol(config, references))
        scores = analysis.scored.summary()
        present = splits.found[VALIDATION if splits.references else HELD_OUT]
        first = {name: present[name] for name in references[0] if name in present}
        scores |= Predictor(captioner.checkpoint, Greedy()).extra_scores(splits.library, first)
    write_json(folder / METRICS, scores | record)
    write_run_report(folder, analysis)


def _protocol(config: Config, references: list[Annotations]) -> str:
    return config.protocol or choose_protocol(references)
