import numpy as np
import pytest
import tiny
import torch
from torch.utils._pytree import tree_leaves
from torch.utils.data import DataLoader

from densecap.annotations.readers import read_annotations
from densecap.data.batches import Batches, BatchSampler, Examples
from densecap.data.timeline import Clip, resample, whole_clips
from densecap.features.store import Track
from densecap.features.streams import Streams
from densecap.models.spans import pool
from densecap.sources.feed import SourceFeed
from densecap.sources.fusion import Fusion, align
from densecap.sources.rows import StoredRows


def test_streams_of_any_rate_line_up():
    def stream(step, rows):
        times = (np.arange(rows) + 0.5) * step
        return Track((times[:, None] > 12).astype(np.float32), times)

    tracks = [stream(0.5, 48), stream(4, 5), Track(stream(2, 12).values)]
    aligned = align(tracks, Clip("v", 24, 0, 24), 8)
    torch.testing.assert_close(aligned.T, torch.tensor([[0.0, 0, 0, 0, 1, 1, 1, 1]] * 3))


def test_a_row_is_the_mean_of_its_time():
    track = Track(np.arange(10, dtype=np.float32)[:, None])
    assert resample(track, Clip("v", 10, 0, 10), 2)[:, 0].tolist() == pytest.approx([2, 7])
    assert resample(track, Clip("v", 10, 2.5, 4.5), 2)[:, 0].tolist() == [2.5, 3.5]


def test_captions_come_back_out_of_a_batch():
    batch = tiny.batch([2, 1])
    wanted = [event.sentence for n in (2, 1) for event in list(tiny.CLIPS.values())[n]]
    assert list(map(tiny.TOKENIZER.decode, batch.captions.table()[:5].tolist())) == wanted
    real = batch.captions.targets > 0
    sequences, events = batch.captions.by_sequence.group[real], batch.captions.by_event.group[real]
    assert torch.equal(batch.captions.sequence_video[sequences], batch.spans.video[events])


@pytest.mark.parametrize("seed", range(10))
def test_a_cropped_event_still_covers_its_features(seed):
    plain = tiny.batch()
    looks = pool(plain.features, plain.spans)[:6]
    batch = Batches(tiny.EXAMPLES, tiny.FEED, crop=0.7)[(seed,), np.arange(3)]
    assert batch.truth.mask.any(1).all()
    assert (batch.duration <= plain.duration).all()
    nearest = torch.cdist(pool(batch.features, batch.spans)[: batch.events], looks).argmin(1)
    kept = batch.captions.table()[: batch.events]
    assert torch.equal(kept, plain.captions.table()[nearest, : kept.shape[1]])


def test_processes_share_out_every_clip():
    def clips(rank, epoch):
        return [n for _, numbers in BatchSampler(11, 2, 0, rank, 2, epoch) for n in numbers]

    assert len(clips(0, 0)) == len(clips(1, 0)) == 6
    assert set(clips(0, 0) + clips(1, 0)) == set(range(11))
    assert clips(0, 0) != clips(0, 1)


def test_spawned_workers_give_the_same_batches(files):
    streams = Streams([files[2]])
    videos = streams.find(read_annotations(files[1]), "test")
    clips = whole_clips(videos)
    fusion = Fusion.fit(streams.specs, 8, [align(streams.read(clips[0].video), clips[0], 8)])
    examples = Examples.of({clip: videos[clip.video].events for clip in clips}, tiny.TOKENIZER)
    batches = Batches(
        examples, SourceFeed(clips, StoredRows(streams, fusion, clips), {}), crop=0.5, jitter=0.1
    )
    keys = BatchSampler(len(clips), 2, seed=0)
    loader = DataLoader(batches, None, sampler=keys, num_workers=2, multiprocessing_context="spawn")
    streamed = list(loader)
    batches.feed.rows.scan(hold=True)
    torch.testing.assert_close(streamed, [batches[key] for key in keys])


def test_planned_batches_share_one_shape_and_keep_their_losses():
    keys = [key for epoch in range(4) for key in BatchSampler(3, 2, seed=0).keys(epoch)]
    batches = Batches(tiny.EXAMPLES, tiny.FEED, crop=0.5, jitter=0.1)
    fixed, model = batches.in_one_shape(iter(keys)), tiny.model()

    def shapes(source):
        return {tuple(tensor.shape for tensor in tree_leaves(source[key])) for key in keys}

    assert len(shapes(batches)) > len(shapes(fixed)) == 1
    for key in keys:
        torch.testing.assert_close(model(fixed[key]), model(batches[key]))


def test_each_caption_has_its_turns_while_every_event_stays_true():
    batches, seen = Batches(tiny.EXAMPLES, tiny.FEED, caption_rate=0.5), []
    for epoch in range(8):
        batch = batches[(0, epoch), np.arange(3)]
        assert batch.truth.mask.sum() == 6
        seen += map(tiny.TOKENIZER.decode, batch.captions.table()[: batch.events].tolist())
    assert sorted(seen) == sorted([e.sentence for es in tiny.CLIPS.values() for e in es] * 4)
