"""How well a joint space retrieves: recall at k and median rank, in both directions."""

import torch
from torch.nn.utils.rnn import pad_sequence

from densecap.data.rows import StoredRows
from densecap.data.timeline import whole_clips
from densecap.events import Annotations
from densecap.features.streams import Streams
from densecap.inference.checkpoint import Checkpoint
from densecap.inference.predictor import Predictor
from densecap.models.captioners.retrieval import JointSpace
from densecap.models.decoding.search import Greedy

Ranks = dict[str, dict[str, float]]


@torch.inference_mode()
def retrieval_ranks(checkpoint: Checkpoint, streams: Streams, videos: Annotations) -> Ranks:
    """Each annotated event is ranked against all the captions, and each caption likewise."""
    space, predictor = checkpoint.model.captioner, Predictor(checkpoint, Greedy())
    assert isinstance(space, JointSpace)
    clips = whole_clips(streams.find(videos, "ranked"))
    rows, embedded = StoredRows(streams, checkpoint.fusion, clips), []
    for batch in predictor.batches(len(clips)):
        chosen = [clips[number] for number in batch]
        spans = predictor.spans(chosen, [videos[clip.video].events for clip in chosen])
        embedded.append(space.embed_events(predictor.encode(rows.take(batch), chosen), spans))
    sentences = [event.sentence for clip in clips for event in videos[clip.video].events]
    tokens = [torch.tensor(checkpoint.tokenizer.encode(sentence)) for sentence in sentences]
    captions = space.embed_captions(pad_sequence(tokens, batch_first=True).to(predictor.device))
    events = torch.cat(embedded)
    return {"event_to_text": summary(events, captions), "text_to_event": summary(captions, events)}


def summary(queries: torch.Tensor, answers: torch.Tensor) -> dict[str, float]:
    """Row n of `answers` is the right one for row n of `queries`. Ties count against it."""
    ranks = []
    for numbers in torch.arange(len(queries), device=queries.device).split(1024):
        likeness = queries[numbers] @ answers.T
        ranks.append((likeness >= likeness.gather(1, numbers[:, None])).sum(1))
    rank = torch.cat(ranks).float()
    recalls = {f"recall_at_{k}": 100 * (rank <= k).float().mean().item() for k in (1, 5, 10)}
    return recalls | {"median_rank": rank.median().item()}
