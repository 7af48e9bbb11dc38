"""Where in a video a model looked for each word that it wrote.

This is the gradient of the word's log-probability with respect to each row of features. Unlike
attention weights it sees through the encoder, and means the same for every captioner.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from av.video.reformatter import VideoReformatter
from PIL import ImageOps
from torch.utils._pytree import tree_map

from densecap.analysis.figures import Chart, colour, panels, styled
from densecap.analysis.plots import shortened
from densecap.data.packing import Shape, pack_captions
from densecap.data.timeline import Clip
from densecap.errors import InputError
from densecap.events import Event, Video
from densecap.extract.pictures import upright
from densecap.extract.video import VideoFile
from densecap.features.store import Track
from densecap.features.streams import Streams
from densecap.files import PathLike
from densecap.inference import DenseCaptioner
from densecap.inference.predictor import Predictor
from densecap.models.decoding.search import Greedy
from densecap.sources.library import Library
from densecap.sources.rows import TrackRows

_FRAMES = 10


@dataclass(frozen=True)
class Look:
    """`weights` has a row a word and a column a moment, named by its second. They sum to 1."""

    event: Event
    clip: Clip
    weights: pd.DataFrame


def where_it_looked(
    captioner: DenseCaptioner, tracks: Sequence[Track], events: Sequence[Event]
) -> list[Look]:
    """For each event of one video, whose `tracks` are those given to `caption_tracks`."""
    predictor = Predictor(captioner.checkpoint, Greedy())
    duration = max(track.duration or 0 for track in tracks)
    if not duration:
        raise InputError("the tracks have no duration: set `duration` on one of them")
    clips = predictor.clips({"": Video(duration)})
    looks = []
    for event in events:
        offsets = [abs(clip.start + clip.end - event.start - event.end) for clip in clips]
        looks.append(_look(predictor, tracks, clips[int(np.argmin(offsets))], event))
    return looks


def looks_table(looks: Sequence[Look]) -> pd.DataFrame:
    """A row an event: the second that mattered most, and how much of the weight lay inside it."""
    rows = []
    for look in looks:
        event, total = look.event, look.weights.sum()
        peak = total.idxmax() if total.any() else np.nan
        inside = 100 * total.loc[event.start : event.end].sum()
        rows.append([event.start, event.end, event.sentence, event.score, peak, inside])
    return pd.DataFrame(rows, columns=["start", "end", "sentence", "score", "peak", "inside (%)"])


@styled()
def plot_looks(looks: Sequence[Look], video: PathLike | None = None) -> Chart:
    """A strip an event, darker where the model looked, under frames of the `video` if given."""
    duration = looks[0].clip.video_duration if looks else 1.0
    film = 2.0 if video else 0.0  # in strips
    chart, (plot,) = panels(["Where the model looked"], height=1 + 0.45 * (len(looks) + film))
    if video:
        file = VideoFile(video)
        duration = file.duration
        plot.imshow(_film(file), extent=(0, duration, -0.1, -film), aspect="auto")
    for row, look in enumerate(looks):
        event, strip = look.event, look.weights.sum().to_numpy()[None]
        extent = look.clip.start, look.clip.end, row + 0.95, row + 0.5
        plot.imshow(strip, "Blues", extent=extent, aspect="auto", vmin=0, interpolation="nearest")
        plot.hlines(row + 0.47, event.start, event.end, colour(1), linewidth=3)
        place = min(event.start / duration, 0.75)
        words = shortened(event.sentence, round(150 * (1 - place)))
        plot.text(place * duration, row + 0.35, words, size=8.5)
    plot.set(xlim=(0, duration), ylim=(len(looks) + 0.1, -film), yticks=[], xlabel="seconds")
    return chart


@styled()
def plot_words(look: Look) -> Chart:
    """One event, word by word. The lines are its start and end."""
    words, clip = look.weights.index, look.clip
    chart, (plot,) = panels([shortened(look.event.sentence)], height=1 + 0.2 * len(words), left=1.1)
    extent = clip.start, clip.end, len(words) - 0.5, -0.5
    # Each word on its own scale, or those that the model was sure of would be blank.
    scaled = look.weights.div(look.weights.max(axis=1), axis=0).fillna(0)
    plot.imshow(scaled, "Blues", extent=extent, aspect="auto", vmin=0, interpolation="nearest")
    plot.vlines([look.event.start, look.event.end], *extent[2:], colour(1))
    plot.set_yticks(range(len(words)), words)
    plot.set_xlabel("seconds")
    plot.grid(False)
    return chart


@torch.enable_grad()
def _look(predictor: Predictor, tracks: Sequence[Track], clip: Clip, event: Event) -> Look:
    checkpoint = predictor.checkpoint
    tokenizer, limit = checkpoint.tokenizer, checkpoint.model.sizes.max_tokens
    words = tokenizer.pieces(event.sentence)[:limit]
    targets = np.array(tokenizer.encode(event.sentence)[:limit])
    lengths, video = np.array([len(targets)]), np.zeros(1, int)
    packed = pack_captions(
        targets, lengths, video, Shape(1, len(targets), len(targets), 1), tokenizer
    )
    captions = tree_map(lambda tensor: tensor.to(predictor.device), packed)

    rows = TrackRows(tracks, checkpoint.fusion, [clip])
    inputs = checkpoint.sources.feed(Library(Streams([])), [clip], rows).take(video)
    features = inputs.features[0].float().requires_grad_()
    inputs, _ = predictor.prepared(inputs._replace(features=features[None]))
    with torch.backends.cudnn.flags(enabled=False):  # its LSTM has gradients only in training
        logits = checkpoint.model.token_logits(inputs, predictor.spans([clip], [[event]]), captions)
    chosen = logits.log_softmax(-1).gather(1, captions.targets[:, None])[: len(words), 0]
    weights = np.zeros((len(words), len(features)))
    for row, word in enumerate(chosen):
        (gradient,) = torch.autograd.grad(word, features, retain_graph=True, materialize_grads=True)
        weights[row] = gradient.norm(dim=1).numpy()
    seconds = [clip.seconds((row + 0.5) / len(features)) for row in range(len(features))]
    return Look(event, clip, pd.DataFrame(weights / (weights.sum() or 1), words, seconds))


def _film(video: VideoFile) -> np.ndarray:
    frames = video.frames((np.arange(_FRAMES) + 0.5) * video.duration / _FRAMES)
    pictures = (upright(frame, VideoReformatter()).convert("RGB") for frame in frames)
    return np.hstack(
        [np.asarray(ImageOps.pad(each, (124, 100), color="white")) for each in pictures]
    )
