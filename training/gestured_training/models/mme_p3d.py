"""MME-P3D (DOI 10.3934/mbe.2024158). Tensors are (B, C, T, H, W)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from gestured.cards import InputSpec
from gestured_training.recipe import MmeP3dSettings

REDUCTION = 16
POOLING_SCALES = (2, 4, 6)
Size = tuple[int, int, int]


def _unit(depth_in: int, width: int, kernel: Size, stride: int = 1) -> nn.Sequential:
    padding = kernel[0] // 2, kernel[1] // 2, kernel[2] // 2
    return nn.Sequential(
        nn.Conv3d(depth_in, width, kernel, (1, stride, stride), padding, bias=False),
        nn.BatchNorm3d(width),
        nn.ReLU(inplace=True),
    )


class ChannelExcitation(nn.Module):
    """Equations 3.1-3.6: pool space, squeeze, convolve over time, expand, gate, add."""

    def __init__(self, width: int) -> None:
        super().__init__()
        narrow = max(1, width // REDUCTION)
        self.gate = nn.Sequential(
            nn.Conv1d(width, narrow, 1),
            nn.Conv1d(narrow, narrow, 3, padding=1),
            nn.ReLU(),
            nn.Conv1d(narrow, width, 1),
            nn.Sigmoid(),
        )

    def forward(self, x: Tensor) -> Tensor:
        gate: Tensor = self.gate(x.mean((3, 4)))
        return x * (1 + gate[..., None, None])


class MotionExcitation(nn.Module):
    """Equation 3.7 and the multiscale pooling after it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width, narrow = width, max(1, width // REDUCTION)
        self.squeeze = nn.Conv3d(width, narrow, 1, bias=False)
        self.neighbours = nn.Conv3d(narrow, narrow, (1, 3, 3), padding=(0, 1, 1), bias=False)
        self.expand = nn.Conv1d(narrow, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        squeezed = self.squeeze(x)
        motion = self.neighbours(squeezed[:, :, 1:]) - squeezed[:, :, :-1]
        motion = functional.pad(motion, (0, 0, 0, 0, 0, 1))  # the last step has no next frame
        pooled = [
            functional.max_pool3d(motion, (1, side, side), ceil_mode=True).mean((3, 4))
            for side in POOLING_SCALES
        ]
        # Scaled to average one: a plain softmax over hundreds of channels would gate nothing.
        gate: Tensor = self.expand(torch.stack(pooled).mean(0)).softmax(1) * self.width
        return x * (1 + gate[..., None, None])


class P3dBlock(nn.Module):
    """A 1x1x3 and a 3x3x1 convolution and channel excitation, fused with a 1x1x1 branch."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.main = nn.Sequential(
            _unit(width, width, (3, 1, 1)), _unit(width, width, (1, 3, 3)), ChannelExcitation(width)
        )
        self.branch = nn.Sequential(nn.Conv3d(width, width, 1, bias=False), nn.BatchNorm3d(width))

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.main(x) + self.branch(x))


class TimeAsDepth(nn.Module):
    def forward(self, frames: Tensor) -> Tensor:
        return frames.transpose(1, 2)


class MeanOverTime(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mean(2)


def mme_p3d(settings: MmeP3dSettings, depth: int, spec: InputSpec, classes: int) -> nn.Module:
    first, second, width = settings.widths
    stride = settings.stem_stride

    def excite(channels: int) -> nn.Module:
        return MotionExcitation(channels) if settings.motion_excitation else nn.Identity()

    sides = [-(-side // (4 * stride)) for side in (spec.height, spec.width)]
    kernels = [-(-side // settings.pooled_side) for side in sides]
    features = width * -(-sides[0] // kernels[0]) * -(-sides[1] // kernels[1])
    dense: list[nn.Module] = []
    for size in settings.dense:
        dense += [
            nn.Linear(features, size),
            nn.BatchNorm1d(size),
            nn.ReLU(),
            nn.Dropout(settings.dropout),
        ]
        features = size
    network = nn.Sequential(
        TimeAsDepth(),
        _unit(depth, first, (1, 7, 7), stride),
        _unit(first, second, (1, 3, 3), 2),
        excite(second),
        _unit(second, second, (3, 1, 1)),
        _unit(second, width, (1, 3, 3), 2),
        *(nn.Sequential(excite(width), P3dBlock(width)) for _ in range(settings.blocks)),
        MeanOverTime(),
        nn.MaxPool2d((kernels[0], kernels[1]), ceil_mode=True),
        nn.Flatten(),
        *dense,
        nn.Linear(features, classes),
    )
    for module in network.modules():
        if isinstance(module, nn.Conv1d | nn.Conv3d | nn.Linear):
            nn.init.kaiming_normal_(module.weight, nonlinearity="relu")
    return network
