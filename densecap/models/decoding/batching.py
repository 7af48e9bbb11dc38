"""Captioning any number of events, as many at a time as memory allows."""

import torch
from torch import Tensor

from densecap.data.batch import Spans
from densecap.data.packing import ranks
from densecap.hardware import free_memory
from densecap.models.parts import Captioner, Decoding, Encoded

_PARAGRAPH = 64  # events of one video that are always captioned together
_SEQUENCES, _MOST_SEQUENCES = 1024, 16384  # at once: on a CPU, and on a large GPU
_SEQUENCE_BYTES = 1 << 19  # about twice what the default captioner needs for a sentence


def caption_spans(
    captioner: Captioner, video: Encoded, spans: Spans, decoding: Decoding
) -> list[str]:
    """A sentence for each span. They do not depend on how many are written together."""
    size = _sequences_at_once(spans.video.device) // (decoding.sequences * captioner.memory_cost)
    places = ranks(spans.video.cpu().bincount().numpy())
    # A run of events may end between videos, or far into one.
    ends = [*(places % _PARAGRAPH == 0).nonzero()[0].tolist(), len(places)]
    sentences: list[str] = []
    while (first := len(sentences)) < len(places):
        later = [end for end in ends if end > first]
        last = next((end for end in later if end - first >= size), len(places))
        try:
            tokens = _generate(captioner, video, spans.select(slice(first, last)), decoding)
        except torch.OutOfMemoryError:  # how long the sentences get cannot be known beforehand
            if last == later[0]:
                raise
            size = min(size, last - first) // 2
            continue
        sentences += map(captioner.sizes.tokenizer.decode, tokens.tolist())
    return sentences


def _generate(captioner: Captioner, video: Encoded, spans: Spans, decoding: Decoding) -> Tensor:
    present, owners = spans.video.unique_consecutive(return_inverse=True)
    return captioner.generate(video.select(present), Spans(owners, spans.bounds), decoding)


def _sequences_at_once(device: torch.device) -> int:
    if device.type != "cuda":
        return _SEQUENCES
    return min(_MOST_SEQUENCES, free_memory(device) // _SEQUENCE_BYTES)
