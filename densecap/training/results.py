"""Scoring a run: during training, and from its best checkpoint at the end."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from densecap.analysis.report import write_run_report
from densecap.analysis.systems import analyse
from densecap.annotations.predictions import write_predictions
from densecap.config.schema import Config
from densecap.events import Annotations, Predictions
from densecap.inference import DenseCaptioner
from densecap.inference.ranking import retrieval_ranks
from densecap.metrics.protocols import choose_protocol
from densecap.metrics.scoring import Evaluator
from densecap.models.captioners.retrieval import JointSpace
from densecap.training.folder import write_json
from densecap.training.module import Validation
from densecap.training.splits import Splits, all_videos


def scorer(
    config: Config, references: list[Annotations], reported: list[Annotations]
) -> Callable[[Predictions], Validation]:
    """Score against `references`, by the protocol that suits the `reported` ones."""
    videos = all_videos(references)
    protocol = _protocol(config, reported or references)
    # Made on first use, since a run may have no references.
    evaluator = cache(lambda: Evaluator(references, protocol))
    if references:
        evaluator()  # refuses references that do not suit the protocol now, not after some epochs

    def score(found: Predictions) -> Validation:
        predictions = {name: found.get(name, []) for name in videos}
        return Validation(predictions, evaluator().score(predictions).summary())

    return score


def write_results(
    folder: Path, config: Config, splits: Splits, best: dict[str, Any], device: str, seconds: float
) -> None:
    """Predict as `densecap predict` would, and write the predictions, scores and report."""
    selected_on = {"split": "holdout" if splits.holdout else "validation", "decoding": "greedy"}
    record = {
        "selected_on": best | (selected_on if "value" in best else {}),
        "training_seconds": seconds,
    }
    references, scores, analysis = splits.references or splits.selection, {}, None
    if references:
        captioner = DenseCaptioner.load(folder / "checkpoints" / "best.ckpt", device=device)
        events = config.data.events if splits.references else None
        found = captioner.predict(config.data.features, all_videos(references), events)
        write_predictions(folder / "predictions.json", found)
        analysis = analyse(found, references, _protocol(config, references))
        scores = analysis.scored.summary()
        if splits.streams and isinstance(captioner.checkpoint.model.captioner, JointSpace):
            scores["retrieval"] = retrieval_ranks(
                captioner.checkpoint, splits.streams, references[0]
            )
    write_json(folder / "metrics.json", scores | record)
    write_run_report(folder, analysis)


def _protocol(config: Config, references: list[Annotations]) -> str:
    return config.protocol or choose_protocol(references)
