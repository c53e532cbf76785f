"""HandFormer (DOI 10.3390/app13074558). Equation numbers are the paper's."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from gestured.cards import InputSpec
from gestured_training.recipe import HandFormerSettings, Mixer

LAYER_SCALE = 0.1
UPSAMPLED_SIDE = 3
TIME_KERNEL = 5


def _activation(settings: HandFormerSettings) -> nn.Module:
    return nn.GELU() if settings.activation == "gelu" else nn.ReLU(inplace=True)


class Pooling(nn.Module):
    """PoolFormer's mixer: the neighbourhood's mean, less the pixel that the residual adds back."""

    kernel: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        # As one depthwise convolution, it needs no second pass for the subtraction.
        kernel = torch.full((width, 1, 3, 3), 1 / 9)
        kernel[:, :, 1, 1] -= 1
        self.register_buffer("kernel", kernel, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return functional.conv2d(x, self.kernel, padding=1, groups=self.width)


class SpatialAttention(nn.Module):
    """SACB, equations 4-6."""

    def __init__(self, width: int, settings: HandFormerSettings) -> None:
        super().__init__()
        self.width = width
        self.narrow = nn.Conv2d(width, width, 3, groups=width, bias=False)
        self.wide = nn.Conv2d(width, width, 5, groups=width, bias=False)
        self.pointwise = nn.Sequential(nn.Conv2d(width, width, 1), _activation(settings))
        first, second = settings.attention_widths
        self.attention = (
            nn.Sequential(
                nn.Conv2d(width, first, 3, padding=1),
                _activation(settings),
                nn.Conv2d(first, second, 3, padding=1),
                _activation(settings),
                nn.Conv2d(second, 1, 1),
                nn.Sigmoid(),
            )
            if settings.spatial_attention
            else None
        )

    def forward(self, x: Tensor) -> Tensor:
        # The sum of two convolutions is one convolution by the sum of their kernels.
        kernel = self.wide.weight + functional.pad(self.narrow.weight, (1, 1, 1, 1))
        mixed: Tensor = self.pointwise(functional.conv2d(x, kernel, padding=2, groups=self.width))
        return mixed if self.attention is None else mixed * self.attention(x)


class TemporalAttention(nn.Module):
    """TACB, equations 9-11. Channels carry time once the frames are joined."""

    def __init__(self, width: int, settings: HandFormerSettings) -> None:
        super().__init__()
        hidden = width // 2
        self.mlp = nn.Sequential(
            nn.Linear(width, hidden),
            _activation(settings),
            nn.Linear(hidden, hidden),
            _activation(settings),
            nn.Linear(hidden, hidden),
            _activation(settings),
        )
        self.collapse = nn.Conv2d(hidden, width, UPSAMPLED_SIDE)

    def forward(self, x: Tensor) -> Tensor:
        # Upsampling a vector gives a constant map, so a convolution as large as that map is a
        # linear layer by the sum of its kernel.
        kernel = self.collapse.weight.sum((2, 3))
        weights = functional.linear(self.mlp(x.mean((2, 3))), kernel, self.collapse.bias)
        return x * weights.sigmoid()[:, :, None, None]


class Block(nn.Module):
    """The MetaFormer block, equations 2 and 3."""

    def __init__(self, width: int, mixer: Mixer, settings: HandFormerSettings) -> None:
        super().__init__()
        self.mixer_norm = nn.BatchNorm2d(width)
        self.mixer: nn.Module = nn.Identity()
        if mixer == "pool":
            self.mixer = Pooling(width)
        elif mixer == "spatial":
            self.mixer = SpatialAttention(width, settings)
        elif settings.temporal_attention:
            self.mixer = TemporalAttention(width, settings)
        self.mixer_scale = nn.Parameter(torch.full((width, 1, 1), LAYER_SCALE))
        self.mlp_norm = nn.BatchNorm2d(width)
        self.expand = nn.Conv2d(width, width * settings.mlp_ratio, 1)
        self.activation = _activation(settings)
        self.reduce = nn.Conv2d(width * settings.mlp_ratio, width, 1)
        self.mlp_scale = nn.Parameter(torch.full((width, 1, 1), LAYER_SCALE))

    def forward(self, x: Tensor) -> Tensor:
        x = torch.addcmul(x, self.mixer_scale, self.mixer(self.mixer_norm(x)))
        hidden = self.activation(self.expand(self.mlp_norm(x)))
        # The layer scale goes on the weights, which are far fewer than the outputs.
        assert self.reduce.bias is not None
        kernel = self.reduce.weight * self.mlp_scale[..., None]
        return x + functional.conv2d(hidden, kernel, self.reduce.bias * self.mlp_scale.flatten())


def _patches(index: int, settings: HandFormerSettings) -> tuple[int, int, int]:
    kernel, stride = (3, 2) if index else (settings.stem_kernel, settings.stem_stride)
    return kernel, stride, (kernel - stride + 1) // 2


def _stage(
    index: int, depth_in: int, settings: HandFormerSettings, *geometry: int
) -> nn.Sequential:
    """A patch embedding (equation 1), then the stage's blocks."""
    width, (kernel, stride, padding) = settings.widths[index], geometry
    return nn.Sequential(
        nn.Conv2d(depth_in, width, kernel, stride, padding, bias=False),
        nn.BatchNorm2d(width),
        *(Block(width, settings.mixers[index], settings) for _ in range(settings.depths[index])),
    )


class JoinFrames(nn.Module):
    """Equation 8: (B, T, C, H, W) to (B, T * C, H, W)."""

    def forward(self, features: Tensor) -> Tensor:
        return features.flatten(1, 2)


class TimeFilters(nn.Module):
    """Convolutions along time on (B, T, C, 1, 1); all but the first halve T. Not in the paper.

    Joined frames have separate weights for every moment, so a stroke must be learnt again at each
    place in a sliding window. These weights are shared by all of them.
    """

    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.filters = nn.Sequential(
            *(
                nn.Sequential(
                    nn.Conv2d(
                        width,
                        width,
                        (TIME_KERNEL, 1),
                        (2 if n else 1, 1),
                        (TIME_KERNEL // 2, 0),
                        bias=False,
                    ),
                    nn.BatchNorm2d(width),
                    nn.ReLU(inplace=True),
                )
                for n in range(count)
            )
        )

    def forward(self, features: Tensor) -> Tensor:
        filtered: Tensor = self.filters(features.squeeze(4).transpose(1, 2))
        return filtered.transpose(1, 2).unsqueeze(4)


def handformer(
    settings: HandFormerSettings, depth: int, spec: InputSpec, classes: int
) -> tuple[nn.Module | None, nn.Module]:
    """The stages that see one frame, and the rest. Frames join at the first TAFB, or at stage 4."""
    join = (*settings.mixers[:3], "temporal").index("temporal")
    encoder, head = nn.Sequential(), nn.Sequential()
    height, width, frames = spec.height, spec.width, spec.frames
    for index, channels in enumerate(settings.widths):
        kernel, stride, padding = _patches(index, settings)
        if index == join and settings.time_filters:
            # Each frame becomes one token first, which a stream also does only once.
            token = nn.Conv2d(
                depth, channels, (height, width) if settings.token == "map" else 1, bias=False
            )
            encoder.extend(
                [token, nn.BatchNorm2d(channels), nn.ReLU(inplace=True), nn.AdaptiveAvgPool2d(1)]
            )
            head.append(TimeFilters(channels, settings.time_filters))
            depth, frames = channels, -(-frames // 2 ** (settings.time_filters - 1))
            kernel, stride, padding = 1, 1, 0
        if index == join:
            head.append(JoinFrames())
            depth *= frames
        (encoder if index < join else head).append(
            _stage(index, depth, settings, kernel, stride, padding)
        )
        height, width = ((side + 2 * padding - kernel) // stride + 1 for side in (height, width))
        depth = channels
    head.extend(
        [
            nn.BatchNorm2d(depth),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Dropout(settings.dropout),
            nn.Linear(depth, classes),
        ]
    )
    return encoder or None, head
