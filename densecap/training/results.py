"""Scoring a run: during training, and from its best checkpoint at the end."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from densecap.config.schema import Config
from densecap.data.predictions import write_predictions
from densecap.errors import require
from densecap.events import Annotations, Predictions
from densecap.inference import DenseCaptioner
from densecap.inference.ranking import retrieval_ranks
from densecap.metrics.protocols import choose_protocol, find_protocol, foreign_sentence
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
    protocol = config.protocol or choose_protocol(reported or references)
    # Refused now, not after the first epochs.
    require(
        not (find_protocol(protocol).english and foreign_sentence(references)),
        f"protocol={protocol} would erase the letters of these references: use a unicode protocol",
    )
    # Made on first use: a run may have no references.
    evaluator = cache(lambda: Evaluator(references, protocol))

    def score(found: Predictions) -> Validation:
        predictions = {name: found.get(name, []) for name in videos}
        return Validation(predictions, evaluator().score(predictions).summary())

    return score


def write_results(
    folder: Path, config: Config, splits: Splits, best: dict[str, Any], device: str, seconds: float
) -> None:
    """Predict as `densecap predict` would, and write predictions.json and metrics.json."""
    selected_on = {"split": "holdout" if splits.holdout else "validation", "decoding": "greedy"}
    record = {
        "selected_on": best | (selected_on if "value" in best else {}),
        "training_seconds": seconds,
    }
    references, scores = splits.references or splits.selection, {}
    if references:
        captioner = DenseCaptioner.load(folder / "checkpoints" / "best.ckpt", device=device)
        events = config.data.events if splits.references else None
        found = captioner.predict(config.data.features, all_videos(references), events)
        write_predictions(folder / "predictions.json", found)
        scores = scorer(config, references, references)(found).scores
        if splits.streams and isinstance(captioner.checkpoint.model.captioner, JointSpace):
            scores["retrieval"] = retrieval_ranks(
                captioner.checkpoint, splits.streams, references[0]
            )
    write_json(folder / "metrics.json", scores | record)
