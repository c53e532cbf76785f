"""A frozen network with lessons beside it, for each kind of network that can be taught."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from gestured.stages import GEOMETRY, HEAD
from gestured.tracking.observer import AMOUNT, EXTENT, POINTS, SEEN
from gestured_training.models.hands import FOLLOWED, HandsNetwork
from gestured_training.models.lesson import POOLS, Kernel, Lesson, pool
from gestured_training.models.network import Network

HAND_STEPS = 18
"""A live hand is described by this many steps."""
BRISK = 0.2
"""The amount of movement of a hand in full flight."""
_PARENTS = [0 if point % 4 == 1 else point - 1 for point in range(1, 21)]


class Study(NamedTuple):
    """What a network makes of a batch of clips: whole, and at each of T steps of a stream."""

    whole: Tensor
    answer: Tensor
    steps: Tensor
    evidence: Tensor
    now: Tensor
    activity: Tensor
    """(B, T): how much of a gesture each step's description could hold. 0 before the clip."""


def _sliding(rows: Tensor, length: int) -> Tensor:
    """(B, T, Z) to (B, T, length, Z): the steps up to each, with zeros before the first."""
    return functional.pad(rows, (0, 0, length - 1, 0)).unfold(1, length, 1).transpose(2, 3)


class TaughtHands(nn.Module):
    def __init__(self, base: HandsNetwork, lessons: Mapping[str, Lesson]) -> None:
        super().__init__()
        self.base, self.lessons = base, nn.ModuleDict(lessons)

    def kernel(self, size: int) -> Kernel:
        sizes = self.base.join.out_features, self.base.follow.in_features, 3 * len(_PARENTS)
        return Kernel(sizes, (0.5, 0.15, 0.35))

    def _features(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """For each step but the first, with whether it has a picture."""
        motion = rows[..., : FOLLOWED + self.base.follow.in_features]
        geometry = rows[..., -GEOMETRY:]
        points = torch.unflatten(geometry[:, 1:, POINTS], -1, (21, 3)) * self.base.describe.axes
        bones = 20 * (points[:, :, 1:] - points[:, :, _PARENTS])
        bones = bones * torch.rsqrt((bones * bones).sum(-1, keepdim=True) + 1e-3)
        parts = self.base.embed(motion, geometry), motion[:, 1:, FOLLOWED:], bones.flatten(2)
        return torch.cat(parts, -1), (geometry[:, 1:, EXTENT.start, None] > 0).float()

    def encode(self, patches: Tensor) -> Tensor:
        return self.base.encode(patches)

    def latest(self, rows: Tensor) -> Tensor:
        now, _ = self.base.throughout(rows)
        description = pool(*self._features(rows[:, -HAND_STEPS - 1 :]))
        evidence = now[:, -HAND_STEPS:, :-2].amax(1)
        answer = self.lessons[HEAD](description, evidence, now[:, -1, :-2])
        return torch.cat([answer, now[:, -1, -2:]], 1)

    def summary(self, rows: Tensor) -> Tensor:
        answer = self.base.summary(rows)
        taught: Tensor = self.lessons["summary"](pool(*self._features(rows)), answer, answer)
        return taught

    def study(self, rows: Tensor) -> Study:
        (now, answer), (features, valid) = self.base.throughout(rows), self._features(rows)
        now, geometry = now[..., :-2], rows[:, 1:, -GEOMETRY:]
        seen, moving = geometry[..., SEEN], (geometry[..., AMOUNT] / BRISK).clamp(max=1)
        activity = (seen * (0.4 + moving) + (1 - seen) * moving / 2 + 1e-3)[..., None] * valid
        return Study(
            pool(features, valid),
            answer,
            pool(_sliding(features, HAND_STEPS), _sliding(valid, HAND_STEPS)),
            _sliding(now, HAND_STEPS).amax(2),
            now,
            _sliding(activity, HAND_STEPS).sum((2, 3)),
        )


class TaughtWindows(nn.Module):
    splits = True

    def __init__(self, base: Network, lessons: Mapping[str, Lesson]) -> None:
        super().__init__()
        self.base, self.lessons = base, nn.ModuleDict(lessons)

    def kernel(self, size: int) -> Kernel:
        """For descriptions of this size."""
        return Kernel([size // POOLS], [1])

    def _features(self, features: Tensor) -> Tensor:
        """(..., T, C, H, W) to (..., T, Z), without the mirror image's."""
        flat = features.mean((-2, -1))
        return flat if self.base.mirror is None else flat.chunk(2, -1)[0]

    def _describe(self, features: Tensor) -> Tensor:
        flat = self._features(features)
        return pool(flat, torch.ones_like(flat[..., :1]))

    def encode(self, frames: Tensor) -> Tensor:
        return self.base.encode(frames)

    def probabilities(self, features: Tensor) -> Tensor:
        answer = self.base.probabilities(features)
        taught: Tensor = self.lessons[HEAD](self._describe(features), answer, answer)
        return taught

    def forward(self, windows: Tensor) -> Tensor:
        return self.probabilities(self.base.encode_windows(windows))

    def study(self, features: Tensor) -> Study:
        """A stream is imitated by sliding each clip through a window of its calmest frame."""
        (clips, length), flat = features.shape[:2], self._features(features)
        change = (flat[:, :, None] - flat[:, None]).norm(dim=-1)
        calmest = change.quantile(0.25, 2).argmin(1)
        every = torch.arange(clips)
        ends = torch.arange(1, 2 * length - 1, max(1, length // 10))
        at = ends[:, None] + torch.arange(1 - length, 1)
        at = torch.where((at >= 0) & (at < length), at, calmest[:, None, None])
        windows = features[every[:, None, None], at]
        now = self.base.probabilities(windows.flatten(0, 1)).reshape(clips, len(ends), -1)
        activity = change[every[:, None, None], calmest[:, None, None], at].sum(2) + 1e-3
        answer = self.base.probabilities(features)
        return Study(self._describe(features), answer, self._describe(windows), now, now, activity)


Taught = TaughtHands | TaughtWindows


def with_lessons(base: Network | HandsNetwork, lessons: Mapping[str, Lesson]) -> Taught:
    if isinstance(base, HandsNetwork):
        return TaughtHands(base, lessons).eval()
    return TaughtWindows(base, lessons).eval()
