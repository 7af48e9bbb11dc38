"""Similarities that need a neural network: BERTScore and CLIPScore. Torch loads on first use."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np

from densecap.annotations.ids import match_ids
from densecap.errors import InputError, some
from densecap.events import Event
from densecap.files import PathLike
from densecap.metrics.corpus import Match, Similarity
from densecap.metrics.inputs import References, Task
from densecap.metrics.ragged import ratio

CLIPSCORE_WEIGHT = 2.5
# The library keeps every token's embedding until a call ends.
_BERT_PAIRS_AT_ONCE = 2048


class BertScore:
    """The bert-score package's F1, with its defaults: no idf weights and no rescaling."""

    def __init__(self, model: bool | str, english: bool, device: str | None) -> None:
        if not isinstance(model, str):
            model = "roberta-large" if english else "bert-base-multilingual-cased"
        self._scorer = _load_bert_scorer(model, device)
        self.name: str = self._scorer.hash

    def __call__(self, matches: Sequence[Match]) -> np.ndarray:
        from tqdm import trange

        texts = [(match.sentence.strip(), match.reference.sentence.strip()) for match in matches]
        pairs = [pair for pair in dict.fromkeys(texts) if all(pair)]
        scores: dict[tuple[str, str], float] = {}
        for start in trange(0, len(pairs), _BERT_PAIRS_AT_ONCE, desc="BERTScore", disable=None):
            batch = pairs[start : start + _BERT_PAIRS_AT_ONCE]
            _, _, f1 = self._scorer.score(*map(list, zip(*batch, strict=True)))
            scores.update(zip(batch, f1.tolist(), strict=True))
        return np.array([scores.get(pair, 0.0) for pair in texts])


@lru_cache(maxsize=1)
def _load_bert_scorer(model: str, device: str | None) -> Any:
    try:
        from bert_score import BERTScorer
        from bert_score.utils import model2layers
    except ImportError as error:
        raise InputError("BERTScore needs a package: pip install 'densecap[bertscore]'") from error
    from densecap.hardware import choose_device

    name, _, layer = model.rpartition(":")
    if not (name and layer.isdecimal()):
        if model not in model2layers:
            raise InputError(f"BERTScore has no usual layer for {model}: name one, as in {model}:9")
        name, layer = model, model2layers[model]
    try:
        return BERTScorer(name, int(layer), device=choose_device(device))
    except (OSError, AssertionError) as error:  # The library asserts that the layer exists.
        reason = str(error).splitlines()[0]
        raise InputError(f"BERTScore cannot load {model}: {reason}") from error


class ClipScore:
    """2.5 times the cosine, if positive, of a sentence with an event's mean CLIP frame."""

    def __init__(self, features: PathLike, device: str | None) -> None:
        from densecap.extract.weights import CLIP
        from densecap.features.store import FeatureStore

        self._store, self._device = FeatureStore(features), device
        spec = self._store.spec
        if spec.extractor not in CLIP or spec.width != CLIP[spec.extractor].width:
            raise InputError(
                f"{features}: CLIPScore needs features from {', '.join(CLIP)}, and these are from "
                f"{spec}. If they are CLIP's, say so with `densecap features import {features} "
                "--extractor NAME --output F.h5`"
            )
        self.extractor: str = spec.extractor

    def for_task(self, task: Task, references: References) -> Similarity:
        from densecap.extract.text import embed_sentences

        wanted = [v for v, events in zip(task.videos, task.predictions, strict=True) if events]
        ids = match_ids(wanted, self._store.ids)
        if missing := [video for video in wanted if video not in ids]:
            raise InputError(
                f"{self._store.path}: CLIPScore has no features for {some(missing)}: extract "
                "them, or remove those videos from the predictions and use --subset"
            )
        sentences = list({event.sentence for events in task.predictions for event in events})
        embeddings = _unit(embed_sentences(sentences, self.extractor, self._device))
        texts = dict(zip(sentences, embeddings, strict=True))

        def similarity(matches: Sequence[Match]) -> np.ndarray:
            cosines: list[float] = []
            with self._store:
                for video, group in groupby(matches, attrgetter("video")):
                    if video not in ids:  # The clip protocol's empty caption.
                        cosines += [0.0 for _ in group]
                        continue
                    frames, times = self._frames(ids[video], references.duration(video))
                    for _, sentence, event in group:
                        seen = _unit(frames[self._rows(video, times, event)].mean(0))
                        cosines.append(seen @ texts[sentence] if sentence.strip() else 0.0)
            return CLIPSCORE_WEIGHT * np.maximum(cosines, 0)

        return similarity

    def _frames(self, video: str, duration: float | None) -> tuple[np.ndarray, np.ndarray | None]:
        track = self._store.read(video)
        times, rows = track.times, len(track.values)
        if times is None and (duration := duration or track.duration):
            times = (np.arange(rows) + 0.5) * duration / rows
        return _unit(track.values.astype(np.float32)), times

    def _rows(self, video: str, times: np.ndarray | None, event: Event) -> np.ndarray | slice:
        """The rows inside an event, or else the nearest one. An endless event is the whole clip."""
        if np.isinf(event.end):
            return slice(None)
        if times is None:
            raise InputError(
                f"{self._store.path}: video {video} has no times and no duration, so CLIPScore "
                "cannot find its events: give its duration in the references"
            )
        distance = np.maximum(0, np.maximum(event.start - times, times - event.end))
        return distance == distance.min()


def _unit(vectors: np.ndarray) -> np.ndarray:
    return ratio(vectors, np.linalg.norm(vectors, axis=-1, keepdims=True))
