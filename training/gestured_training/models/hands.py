"""HandFormer's motion features and a tracked hand's landmarks, under one temporal convolution."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from gestured.cards import InputSpec
from gestured.stages import GEOMETRY
from gestured_training.models.geometry import FOCUS_FEATURES, HAND_FEATURES, Describe
from gestured_training.models.handformer import handformer
from gestured_training.recipe import HandsSettings

TAPS, DROPOUT = 3, 0.1
FOLLOWED = 10
"""The first of a patch's features say where the hand is in it, and how it moved. They are trained
to, so they can be imitated for scenes that were never drawn."""
MIRROR_SIGNS = -1.0, 1.0, 1.0, 1.0


def normalise(patches: Tensor, gains: Tensor) -> Tensor:
    """Bytes (N, H, W, 3) to flow, difference and its size (N, 4, H, W), each times its gain.

    Channels stay last in memory, which is how the convolutions want them.
    """
    x = patches.to(gains.dtype) - 128
    return (torch.cat([x, x[..., 2:].abs()], -1) * (gains / 64)[:, None, None]).permute(0, 3, 1, 2)


class TimeBlock(nn.Module):
    """A residual, causal, dilated convolution over (B, T, C)."""

    def __init__(self, width: int, hidden: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.norm = nn.LayerNorm(width)
        self.mix, self.project = nn.Linear(TAPS * width, hidden), nn.Linear(hidden, width)

    def _update(self, taps: Tensor) -> Tensor:
        update: Tensor = self.project(functional.relu(self.mix(taps)))
        return update

    def forward(self, x: Tensor) -> Tensor:
        """Every step, as if the first had been there for ever."""
        steps, normal = x.shape[1], self.norm(x)
        padded = torch.cat([normal[:, :1].expand(-1, (TAPS - 1) * self.dilation, -1), normal], 1)
        taps = [padded[:, n * self.dilation : n * self.dilation + steps] for n in range(TAPS)]
        return x + self._update(torch.cat(taps, -1))

    def some(self, x: Tensor, given: Sequence[int], wanted: Sequence[int]) -> Tensor:
        """Only the `wanted` steps, from the `given` ones. Both count back from the last."""
        lags = range((TAPS - 1) * self.dilation, -1, -self.dilation)
        taps = self.norm(x)[:, [given.index(step + lag) for step in wanted for lag in lags]]
        own = x[:, [given.index(step) for step in wanted]]
        return own + self._update(taps.reshape(-1, len(wanted), TAPS * x.shape[2]))


class HandsNetwork(nn.Module):
    """A row is a patch's features, then its geometry. Out of training, the mirror image is judged
    too, so the features are those of both."""

    mirror: Tensor | None
    mirror_signs: Tensor

    def __init__(
        self, settings: HandsSettings, spec: InputSpec, classes: int, mirror: Sequence[int] | None
    ) -> None:
        super().__init__()
        assert spec.patch
        self.describe = Describe()
        square = spec.model_copy(update={"width": spec.patch, "height": spec.patch})
        encoder, _ = handformer(settings.motion, len(MIRROR_SIGNS), square, classes)
        assert encoder is not None
        self.encoder = nn.Sequential(encoder, nn.Flatten())
        width, features = settings.width, settings.motion.widths[3]
        self.follow = nn.Linear(features, FOLLOWED)
        self.hand = nn.Sequential(
            nn.Linear(HAND_FEATURES, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.join = nn.Linear(width + FOLLOWED + features + FOCUS_FEATURES, width)
        self.blocks = [TimeBlock(width, settings.hidden, d) for d in settings.dilations]
        self.trunk = nn.Sequential(*self.blocks, nn.LayerNorm(width))
        self.now, self.heading = nn.Linear(width, classes), nn.Linear(width, 2)
        self.evidence = nn.Linear(width, width)
        self.so_far = nn.Sequential(
            nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, classes)
        )
        self.register_buffer("mirror_signs", torch.tensor([MIRROR_SIGNS]), False)
        self.register_buffer("mirror", None if mirror is None else torch.tensor(mirror), False)

    def output_names(self) -> list[str]:
        """The parameters that have a row for each class."""
        return ["now.weight", "now.bias", "so_far.2.weight", "so_far.2.bias"]

    @torch.no_grad()
    def favour_none(self, bias: float) -> None:
        """In the answers for whole clips. Events have thresholds instead."""
        self.get_parameter("so_far.2.bias")[0] += bias

    def encode(self, patches: Tensor) -> Tensor:
        x = normalise(patches, self.mirror_signs.abs())
        views = 1 if self.mirror is None else 2
        if views == 2:
            x = torch.stack([x, x.flip(3) * self.mirror_signs[..., None, None]], 1).flatten(0, 1)
        free = self.encoder(x)
        features = torch.cat([self.follow(free), free], 1)
        return features.reshape(-1, views * features.shape[1])

    def embed(self, features: Tensor, geometry: Tensor) -> Tensor:
        """Each step but the first, which only says what changed."""
        # Small changes of place would be lost in half precision.
        with torch.autocast("cuda" if geometry.is_cuda else "cpu", enabled=False):
            hand, focus = self.describe(geometry)
        parts = [self.hand(hand), features[:, 1:], focus]
        return torch.as_tensor(self.join(torch.cat([p.to(parts[0].dtype) for p in parts], -1)))

    def _views(self, rows: Tensor) -> Tensor:
        """The embedded rows, each followed by its mirror image."""
        features, geometry = rows[..., :-GEOMETRY], rows[..., -GEOMETRY:]
        if self.mirror is not None:
            features = torch.stack(features.chunk(2, 2), 1).flatten(0, 1)
            geometry = torch.stack([geometry, geometry * self.describe.mirror_signs], 1).flatten(
                0, 1
            )
        return self.embed(features, geometry)

    def _probabilities(self, logits: Tensor) -> Tensor:
        if self.mirror is not None:
            pairs = logits.reshape(-1, 2, len(self.mirror))
            logits = (pairs[:, 0] + pairs[:, 1].index_select(1, self.mirror)) / 2
        return logits.softmax(-1)

    def latest(self, rows: Tensor) -> Tensor:
        """What is happening at a window's last step, then the heading. Most steps feed into that
        one only through the first layers, so the later ones skip them."""
        x = self._views(rows)
        needed = [[0]]
        for block in reversed(self.blocks):
            needed.insert(
                0, sorted({s + n * block.dilation for s in needed[0] for n in range(TAPS)})
            )
        needed[0] = list(reversed(range(x.shape[1])))
        for block, given, wanted in zip(self.blocks, needed, needed[1:], strict=False):
            x = block.some(x, given, wanted)
        return self._now(self.trunk[-1](x[:, 0]))

    def _now(self, x: Tensor) -> Tensor:
        heading = self.heading(x)
        if self.mirror is not None:
            pairs = heading.reshape(-1, 2, 2)
            heading = (pairs[:, 0] + torch.cat([-pairs[:, 1, :1], pairs[:, 1, 1:]], 1)) / 2
        return torch.cat([self._probabilities(self.now(x)), heading], 1)

    def summary(self, rows: Tensor) -> Tensor:
        """Which gesture a whole clip shows, with the benefit of what came after it."""
        return self._summary(self.trunk(self._views(rows)))

    def _summary(self, x: Tensor) -> Tensor:
        evidence = self.evidence(x).amax(1)
        return self._probabilities(self.so_far(torch.cat([evidence, x[:, -1]], -1)))

    def throughout(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """What `latest` gives at every step but the first, and what `summary` gives."""
        x = self.trunk(self._views(rows))
        (_, steps, width), views = x.shape, 1 if self.mirror is None else 2
        now = self._now(x.reshape(-1, views, steps, width).transpose(1, 2).reshape(-1, width))
        return now.reshape(-1, steps, now.shape[1]), self._summary(x)

    def every_step(self, features: Tensor, geometry: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For training: each step's logits and heading from `latest`, and logits from `summary`."""
        x = self.trunk(functional.dropout(self.embed(features, geometry), DROPOUT, self.training))
        evidence = self.evidence(x).cummax(1).values
        return self.now(x), self.heading(x), self.so_far(torch.cat([evidence.to(x.dtype), x], -1))
