"""Making probabilities mean what they say, on windows that were not trained on."""

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from gestured_training.data.windows import Windows
from gestured_training.models.network import Network

LEAST_WINDOWS = 30
# A small validation set is often all correct, and would drive the temperature to zero.
TEMPERATURES = torch.linspace(0.7, 3, 47)


@torch.inference_mode()
def predict(network: Network, windows: Windows, loaders: int = 0) -> tuple[Tensor, Tensor]:
    """Uncalibrated logits, and the true classes."""
    device = network.bias.device
    logits, truth = [], []
    for frames, allowed, _ in DataLoader(windows, 8, num_workers=loaders):
        logits.append(network.logits(network.encode_windows(frames.to(device))).cpu())
        truth.append(allowed[:, 0].int().argmax(1))
    return torch.cat(logits), torch.cat(truth)


def fit_temperature(logits: Tensor, truth: Tensor) -> float:
    if len(truth) < LEAST_WINDOWS:
        return 1
    losses = [torch.nn.functional.cross_entropy(logits / t, truth) for t in TEMPERATURES]
    return float(TEMPERATURES[torch.stack(losses).argmin()])
