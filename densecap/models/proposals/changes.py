"""Events without training: stretches in which the features stay alike."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from densecap.data.batch import GroundTruth
from densecap.models.parts import Encoded, Proposals, Proposed, Sizes
from densecap.registry import Weight, register

_ALWAYS_ALLOWED = 24  # events, however short the video


@register("proposals", "changes")
class Changes(Proposals):
    """Ward's clustering of neighbouring rows, which covers the video with no gap or overlap.

    A boundary stays if it explains more than `penalty` of the squared distances between the rows'
    directions, summed over seconds. So a cut counts at once, and a smaller change once it lasts.
    No event is under `shortest` seconds, and a long video has at most `per_minute` a minute.
    """

    def __init__(
        self,
        sizes: Sizes,
        *,
        penalty: Weight = 1.0,
        shortest: Weight = 1.5,
        per_minute: Weight = 6.0,
    ) -> None:
        super().__init__()
        self.penalty, self.shortest, self.per_minute = penalty, shortest, per_minute

    def loss(self, video: Encoded, truth: GroundTruth) -> Tensor:
        return 0 * video.rows.mean()

    def propose(self, video: Encoded) -> Proposed:
        """An event's score is the mean cosine between its rows and their centre."""
        bounds, scores = [], []
        directions = F.normalize(video.features.float(), dim=-1).cpu()
        for rows, duration in zip(directions, video.duration.tolist(), strict=True):
            edges = torch.tensor(self._edges(rows.numpy(), duration))
            bounds.append(edges.unfold(0, 2, 1) / len(rows))
            parts = rows.split(edges.diff().tolist())
            scores.append(torch.stack([part.mean(0).norm() for part in parts]).clamp(max=1))
        mask = [torch.ones_like(each, dtype=torch.bool) for each in scores]
        padded = (pad_sequence(each, batch_first=True) for each in (bounds, scores, mask))
        return Proposed(*(each.to(video.duration.device) for each in padded))

    def _edges(self, rows: np.ndarray, duration: float) -> list[int]:
        """The first row of each event, and the end."""
        count, step, means = len(rows), duration / len(rows), rows.copy()
        before, after = list(range(-1, count)), list(range(1, count + 2))
        # What each boundary explains, and the same for those that make an event too short.
        gains, forced = np.full((2, count + 1), np.inf)

        def weigh(edge: int) -> None:
            if 0 < edge < count:
                left, right = edge - before[edge], after[edge] - edge
                distance = np.square(means[edge] - means[before[edge]]).sum()
                gains[edge] = step * left * right / (left + right) * distance
                forced[edge] = gains[edge] if step * min(left, right) < self.shortest else np.inf

        for edge in range(count):
            weigh(edge)
        most = max(_ALWAYS_ALLOWED, self.per_minute * duration / 60)
        for events in range(count, 1, -1):
            edge = int(gains.argmin())
            if gains[edge] > self.penalty and events <= most:
                edge = int(forced.argmin())
                if np.isinf(forced[edge]):
                    break
            start, end = before[edge], after[edge]
            means[start] += (means[edge] - means[start]) * (end - edge) / (end - start)
            after[start], before[end], gains[edge], forced[edge] = end, start, np.inf, np.inf
            weigh(start)
            weigh(end)
        return [0, *np.flatnonzero(np.isfinite(gains)).tolist(), count]
