"""How varied the captions are, over the dataset and within each video. Needs no references."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from densecap.metrics.measures import Measure, mean_of, ratio_of
from densecap.metrics.ngrams import Items, Overlap, bleu
from densecap.metrics.ragged import Ragged, offsets_of, ratio, row_sums
from densecap.metrics.temporal import Pairs, Timelines, Videos, video_batches


def diversity(
    predictions: Videos, prepare: Callable[[str], str], training: Collection[str] | None
) -> tuple[dict[str, Measure], dict[str, Any]]:
    """The measures, and the share of distinct captions, which has no per-video form.

    Captions are compared as the protocol prepares them; so were the `training` sentences.
    """
    videos = [[prepare(event.sentence) for event in events] for events in predictions]
    counts = np.array([len(captions) for captions in videos])
    distinct = np.array([len(set(captions)) for captions in videos])
    words, bigrams, fourgrams = (_count_grams(videos, order) for order in (1, 2, 4))
    self_bleu = [
        _self_bleu(predictions[p], videos[p]) for p in video_batches(predictions, [predictions])
    ]
    measures = {
        "distinct_1": mean_of(ratio(words[1], words[0]), words[0] > 0),
        "distinct_2": mean_of(ratio(bigrams[1], bigrams[0]), bigrams[0] > 0),
        "self_bleu": mean_of(np.concatenate(self_bleu), counts > 1),
        "repeated_captions": ratio_of(counts - distinct, counts),
        "repeated_4grams": mean_of(1 - ratio(fourgrams[1], fourgrams[0]), fourgrams[0] > 0),
    }
    if training is not None:
        novel = [sum(caption not in training for caption in captions) for captions in videos]
        measures["novel_captions"] = ratio_of(np.array(novel), counts)
    everywhere = len({caption for captions in videos for caption in captions})
    return measures, {"distinct_captions": float(100 * ratio(everywhere, counts.sum()))}


def _count_grams(videos: list[list[str]], order: int) -> np.ndarray:
    """(2, videos): how many n-grams each video's captions have, and how many distinct ones."""
    counts = []
    for captions in videos:
        grams: list[tuple[str, ...]] = []
        for words in map(str.split, captions):
            grams += zip(*(words[i:] for i in range(order)), strict=False)
        counts.append((len(grams), len(set(grams))))
    return np.array(counts).T


def _self_bleu(predictions: Videos, videos: list[list[str]]) -> np.ndarray:
    """Each video's BLEU-4, with every caption scored against the video's other captions."""
    timelines = Timelines.of([events if len(events) > 1 else () for events in predictions])
    captions = [caption for video in videos if len(video) > 1 for caption in video]
    pairs = Pairs.of(timelines, timelines)
    others = pairs.prediction != pairs.event
    references = Ragged(pairs.event[others], offsets_of(np.bincount(pairs.prediction[others])))
    statistics = Overlap(captions).bleu_statistics(Items(np.arange(len(captions)), references))
    return bleu(row_sums(statistics, timelines.offsets), 4)
