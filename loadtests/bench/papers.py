"""MME-P3D's batch-8 timing against C3D and a recurrent baseline, for inference and for training."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn

from gestured_training.models import build
from gestured_training.models.mme_p3d import TimeAsDepth
from gestured_training.recipe import load_recipe
from loadtests.bench import Figure
from loadtests.bench.measuring import median_ms

BATCH, CLASSES = 8, 6


def c3d() -> nn.Module:
    """Tran and others' eight 3x3x3 convolutions and two dense layers."""
    layers: list[nn.Module] = [TimeAsDepth()]
    depth = 3
    for stage, widths in enumerate(((64,), (128,), (256, 256), (512, 512), (512, 512))):
        for width in widths:
            layers += [nn.Conv3d(depth, width, 3, padding=1), nn.ReLU(inplace=True)]
            depth = width
        layers.append(nn.MaxPool3d((2 if stage else 1, 2, 2), ceil_mode=True))
    dense = [
        nn.Linear(8192, 4096),
        nn.ReLU(),
        nn.Linear(4096, 4096),
        nn.ReLU(),
        nn.Linear(4096, CLASSES),
    ]
    return nn.Sequential(*layers, nn.Flatten(), *dense)


class Recurrent(nn.Module):
    """The paper does not describe its own. This is a VGG-11 on each frame, then an LSTM."""

    def __init__(self) -> None:
        super().__init__()
        self.frames, depth = nn.Sequential(), 3
        for widths in ((64,), (128,), (256, 256), (512, 512), (512, 512)):
            for width in widths:
                self.frames.extend([nn.Conv2d(depth, width, 3, padding=1), nn.ReLU(inplace=True)])
                depth = width
            self.frames.append(nn.MaxPool2d(2))
        self.lstm, self.classes = nn.LSTM(512 * 9, 512, batch_first=True), nn.Linear(512, CLASSES)

    def forward(self, clips: Tensor) -> Tensor:
        states, _ = self.lstm(self.frames(clips.flatten(0, 1)).reshape(*clips.shape[:2], -1))
        logits: Tensor = self.classes(states[:, -1])
        return logits


def _step(network: nn.Module, clips: Tensor, optimiser: torch.optim.Optimizer | None) -> None:
    with torch.set_grad_enabled(optimiser is not None):
        loss = network.train(optimiser is not None)(clips).logsumexp(1).mean()
    if optimiser:
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    if clips.is_cuda:
        torch.cuda.synchronize()


def run() -> Iterator[Figure]:
    on_gpu = torch.cuda.is_available()
    device, where = ("cuda", torch.cuda.get_device_name()) if on_gpu else ("cpu", "the CPU")
    clips = torch.randn(BATCH, 16, 3, 112, 112, device=device)
    networks = {
        "MME-P3D": build(load_recipe("mme-p3d-chalearn"), CLASSES).head,
        "C3D": c3d(),
        "VGG-11 + LSTM": Recurrent(),
    }
    for mode in ("inference", "a training step"):
        for name, network in networks.items():
            network.to(device)
            optimiser = (
                None if mode == "inference" else torch.optim.SGD(network.parameters(), 1e-3, 0.9)
            )
            step = partial(_step, network, clips, optimiser)
            if on_gpu:
                step()
            size = f"{sum(p.numel() for p in network.parameters()) / 1e6:.1f} M parameters"
            yield Figure(
                f"Batch of {BATCH}, {mode}, on {where}",
                name,
                median_ms(step, 9 if on_gpu else 1),
                "ms",
                size,
            )
