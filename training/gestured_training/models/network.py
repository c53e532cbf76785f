"""What every family shares: bytes in, a part that sees one frame, and a part that sees them all."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gestured.cards import CHANNEL_DEPTH, InputSpec


class Normalise(nn.Module):
    """Prepared bytes (N, H, W, C) to floats (N, depth, H, W)."""

    mirror_signs: Tensor

    def __init__(self, spec: InputSpec) -> None:
        super().__init__()
        self.channels = spec.channels
        signs = {"rgb": [1, 1, 1], "grey": [1], "difference": [1, 1], "flow": [-1, 1]}
        flipped = [sign for name in spec.channels for sign in signs[name]]
        self.depth = len(flipped)
        self.register_buffer("mirror_signs", torch.tensor(flipped).float()[:, None, None], False)

    def forward(self, frames: Tensor) -> Tensor:
        x = frames.permute(0, 3, 1, 2).contiguous().float().sub_(128).mul_(1 / 64)
        parts = []
        sizes = [CHANNEL_DEPTH[name] for name in self.channels]
        for name, part in zip(self.channels, torch.split(x, sizes, 1), strict=True):
            if name == "grey":  # by its own frame, as a stream knows nothing of the rest
                part = part - part.mean((2, 3), keepdim=True)
                part = part * torch.rsqrt((part * part).mean((2, 3), keepdim=True) + 0.01)
            parts += [part, part.abs()] if name == "difference" else [part]
        return torch.cat(parts, 1) if len(parts) > 1 else parts[0]

    def mirror(self, x: Tensor) -> Tensor:
        return x.flip(3) * self.mirror_signs


class Network(nn.Module):
    """`encoder` maps (N, C, H, W) frames to features; `head` maps (B, T, ...) of them to logits.

    A family that mixes time from its first layer has no encoder.
    """

    temperature: Tensor
    bias: Tensor
    mirror: Tensor | None

    def __init__(
        self,
        normalise: Normalise,
        encoder: nn.Module | None,
        head: nn.Module,
        classes: int,
        mirror: Sequence[int] | None,
    ) -> None:
        super().__init__()
        self.normalise = normalise
        self.splits = encoder is not None
        self.encoder = nn.Identity() if encoder is None else encoder
        self.head = head
        self.register_buffer("temperature", torch.ones(()))
        self.register_buffer("bias", torch.zeros(classes))
        self.register_buffer("mirror", None if mirror is None else torch.tensor(mirror), False)

    def output_names(self) -> list[str]:
        """The parameters that have a row for each class."""
        return [name for name, _ in self.head.named_parameters(prefix="head")][-2:]

    def encode(self, frames: Tensor) -> Tensor:
        x = self.normalise(frames)
        both = self.mirror is not None and not self.training
        if both:
            x = torch.stack([x, self.normalise.mirror(x)], 1).flatten(0, 1)
        features: Tensor = self.encoder(x)
        return (
            features.reshape(-1, 2 * features.shape[1], *features.shape[2:]) if both else features
        )

    def logits(self, features: Tensor) -> Tensor:
        mirror = None if self.training else self.mirror
        if mirror is not None:
            features = torch.stack(features.chunk(2, 2), 1).flatten(0, 1)
        logits: Tensor = self.head(features)
        if mirror is None:
            return logits
        pairs = logits.reshape(-1, 2, len(mirror))
        return (pairs[:, 0] + pairs[:, 1].index_select(1, mirror)) / 2

    def probabilities(self, features: Tensor) -> Tensor:
        return (self.logits(features) / self.temperature + self.bias).softmax(-1)

    def encode_windows(self, windows: Tensor) -> Tensor:
        features = self.encode(windows.flatten(0, 1))
        return features.reshape(-1, windows.shape[1], *features.shape[1:])

    def forward(self, windows: Tensor) -> Tensor:
        """Prepared windows (B, T, H, W, C) to class probabilities."""
        return self.probabilities(self.encode_windows(windows))
