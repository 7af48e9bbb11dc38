"""The pipeline: threads that decode videos feed batches to threads that run the network."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import nn

from densecap.errors import InputError
from densecap.extract.devices import autocast
from densecap.extract.pictures import Framing
from densecap.extract.video import VideoFile
from densecap.features.tracks import MAX_VALUES, FeatureSpec, Track
from densecap.files import PathLike
from densecap.hardware import limit_threads
from densecap.progress import progress

_INSTANT = 1e-4  # FFmpeg's fps filter takes the last frame before a row's middle, not the one at it
_MAX_READERS = 8
_MAX_DECODER_THREADS = 8


@dataclass(frozen=True)
class Sampling:
    """A row stands for `stack` frames, taken `fps` times a second. Flow needs one `extra` frame."""

    fps: float
    stack: int = 1
    extra: int = 0

    @property
    def step(self) -> float:
        return self.stack / self.fps

    def times(self, duration: float) -> np.ndarray:
        """When to take each frame, as (rows, stack + extra) seconds; there is always a row."""
        frames = round(duration * self.fps)
        # Like video_features, count the stacks that have a frame after them, flow or no flow.
        rows = frames if self.stack == 1 else (frames - 1) // self.stack
        middles = np.arange(self.stack + self.extra) + 0.5
        if rows < 1 or duration < self.step:
            return middles[None] * duration / len(middles)
        return (self.stack * np.arange(rows)[:, None] + middles) / self.fps


@dataclass(frozen=True)
class Backbone:
    """A network from uint8 (batch, frames, height, width, 3) to (batch, `width`), and its needs."""

    network: nn.Module
    width: int
    framing: Framing
    batch: int
    precision: torch.dtype = torch.float32
    max_workers: int = 64  # batches computed at once on a CPU, each with its own activations


class Extractor:
    """Turns videos into features. Make one with `load_extractor` or `extractor_for`."""

    def __init__(
        self, spec: FeatureSpec, backbone: Backbone, sampling: Sampling, device: torch.device
    ) -> None:
        self.spec = spec
        self.backbone = backbone
        self.sampling = sampling
        self.device = device
        backbone.network.eval().to(device)

    def extract(self, video: PathLike) -> Track:
        """One video's features, with the time of each row and the duration."""
        [(_, result)] = self.extract_all([video])
        if isinstance(result, InputError):
            raise result
        return result

    def extract_all(self, videos: Sequence[PathLike]) -> Generator[tuple[Path, Track | InputError]]:
        """Yield each video's features, or why it has none, in the order in which they finish."""
        bar = progress(None, "Extracting", "videos", len(videos))
        with bar, _Pipeline(self, len(videos), bar.update) as pipeline:
            waiting = map(Path, videos)
            running: dict[Future[Track], Path] = {}
            while True:
                for path in islice(waiting, pipeline.readers - len(running)):
                    running[pipeline.submit(path)] = path
                if not running:
                    return
                finished = next(as_completed(running))
                try:
                    result: Track | InputError = finished.result()
                except InputError as error:
                    result = error
                yield running.pop(finished), result


class _Pipeline:
    """The threads of one `extract_all`.

    On a CPU each core computes a batch of its own. Sharing one batch among the cores would make
    all of them wait, at every layer, for whichever one a decoder has interrupted.
    """

    def __init__(self, extractor: Extractor, videos: int, advance: Callable[[float], object]):
        self.extractor, self.advance = extractor, advance
        self.cores = torch.get_num_threads()
        on_cpu = extractor.device.type == "cpu"
        workers = min(self.cores, extractor.backbone.max_workers) if on_cpu else 1
        self.readers = max(1, min(videos, max(2, self.cores // 2), _MAX_READERS))
        self.decoder_threads = min(max(1, self.cores // max(2, self.readers)), _MAX_DECODER_THREADS)
        self.decoding = ThreadPoolExecutor(self.readers)
        self.computing = ThreadPoolExecutor(
            workers, initializer=limit_threads, initargs=(self.cores // workers if on_cpu else 1,)
        )
        self.room = threading.Semaphore(workers + 2)  # bounds the decoded frames in memory
        self.stopped = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stopped.set()
        self.computing.shutdown(cancel_futures=True)
        self.decoding.shutdown(cancel_futures=True)
        torch.set_num_threads(self.cores)  # the workers' limit became the default for new threads

    def submit(self, path: Path) -> Future[Track]:
        return self.decoding.submit(self._read, path)

    def _read(self, path: Path) -> Track:
        video = VideoFile(path)
        backbone, sampling = self.extractor.backbone, self.extractor.sampling
        if video.duration / sampling.step * backbone.width > MAX_VALUES:
            raise InputError(
                f"{path}: its timestamps span {video.duration / 3600:,.0f} hours, which is more "
                "rows than one video can have: lower the rate, or split or repair the file"
            )
        times = sampling.times(video.duration)
        values = np.empty((len(times), backbone.width), np.float32)
        jobs: deque[Future[None]] = deque()
        moments = times.ravel() - (_INSTANT if backbone.framing.by_ffmpeg else 0)
        with closing(video.frames(moments, self.decoder_threads)) as frames:
            pictures = backbone.framing.apply(frames, video.pixel_aspect)
            for first in range(0, len(times), backbone.batch):
                if self.stopped.is_set():
                    raise CancelledError
                rows = values[first : first + backbone.batch]
                batch = np.stack(list(islice(pictures, len(rows) * times.shape[1])))
                self.room.acquire()
                jobs.append(self._compute(batch, rows))
                while jobs and jobs[0].done():
                    jobs.popleft().result()
                self.advance(len(rows) / len(times) * 0.999)  # rounding must not pass the total
        for job in jobs:
            job.result()
        return Track(values, times[:, : sampling.stack].mean(axis=1), video.duration)

    def _compute(self, pictures: np.ndarray, rows: np.ndarray) -> Future[None]:
        """Have a worker fill `rows`, and give back the room for `pictures` whatever happens."""
        backbone, device = self.extractor.backbone, self.extractor.device

        def fill() -> None:
            batch = torch.from_numpy(pictures).unflatten(0, (len(rows), -1)).to(device)
            with torch.inference_mode(), autocast(device, backbone.precision):
                rows[:] = backbone.network(batch).float().cpu().numpy()

        try:
            job = self.computing.submit(fill)
        except RuntimeError:  # shut down while we waited
            self.room.release()
            raise
        job.add_done_callback(lambda _: self.room.release())
        return job
