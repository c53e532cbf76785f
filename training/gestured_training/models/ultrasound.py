"""The A-mode ultrasound networks (DOI 10.1109/MSMC.2023.3299431).

Both take (B, frames, 1, channels, samples).
"""

import torch
from torch import Tensor, nn

from gestured.cards import InputSpec
from gestured_training.recipe import CnnSettings, LstmSettings

KERNELS, POOLING = (51, 23), 5
LAYERS = 2


class EchoLstm(nn.Module):
    start: Tensor

    def __init__(self, settings: LstmSettings, spec: InputSpec, classes: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(spec.height * spec.width, settings.hidden, LAYERS, batch_first=True)
        # A buffer follows the model to a GPU; zeros made in `forward` would be traced onto the CPU.
        self.register_buffer("start", torch.zeros(LAYERS, 1, settings.hidden), persistent=False)
        self.classifier = nn.Sequential(
            nn.Linear(settings.hidden, settings.dense),
            nn.ReLU(),
            nn.Dropout(settings.dropout),
            nn.Linear(settings.dense, classes),
        )

    def forward(self, frames: Tensor) -> Tensor:
        start = self.start.repeat(1, frames.shape[0], 1)
        states, _ = self.lstm(frames.flatten(2), (start, start))
        logits: Tensor = self.classifier(states[:, -1])
        return logits


def echo_cnn(settings: CnnSettings, spec: InputSpec, classes: int) -> nn.Module:
    """Frames are the channels of one picture, as red, green and blue are of a photograph."""
    layers: list[nn.Module] = [nn.Flatten(1, 2)]
    depth, samples = spec.frames, spec.width
    for width, kernel in zip(settings.widths, KERNELS, strict=True):
        layers += [
            nn.Conv2d(depth, width, (1, kernel), bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
            nn.MaxPool2d((1, POOLING)),
        ]
        depth, samples = width, (samples - kernel + 1) // POOLING
    return nn.Sequential(
        *layers,
        nn.Flatten(),
        nn.Linear(depth * spec.height * samples, settings.dense),
        nn.BatchNorm1d(settings.dense),
        nn.ReLU(),
        nn.Dropout(settings.dropout),
        nn.Linear(settings.dense, classes),
    )
