"""The optimisation loop."""

import io
import logging
import math
import sys
import time
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint, RichProgressBar
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from pytorch_optimizer import SOAP
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from gestured.console import console
from gestured.machine import reuse_freed_memory
from gestured_training.data.hands import TARGETS
from gestured_training.data.windows import Draws, Windows
from gestured_training.files import write_whole
from gestured_training.models.network import Network
from gestured_training.recipe import Optimiser, Recipe
from gestured_training.runs import RESUME_FILE

LAYOUTS: dict[type, torch.memory_format] = {
    torch.nn.Conv2d: torch.channels_last,
    torch.nn.Conv3d: torch.channels_last_3d,
}


@dataclass(frozen=True)
class Hardware:
    cores: int
    devices: int | None = None
    """Training processes. By default one for each GPU, or one."""

    @property
    def processes(self) -> int:
        return self.devices or max(1, torch.cuda.device_count())

    @property
    def loaders(self) -> int:
        """Loading processes for each training process."""
        share = self.cores // self.processes
        return min(8, share - 1) if torch.cuda.is_available() else (share + 2) // 4


def rate_at(progress: float, settings: Optimiser) -> float:
    """Equation 12 of the HandFormer paper, after an optional linear rise."""
    if progress < settings.warm_up:
        return settings.rate * (0.04 + 0.96 * progress / settings.warm_up)
    cosine = math.cos(math.pi * (progress - settings.warm_up) / (1 - settings.warm_up))
    return settings.final_rate + (settings.rate - settings.final_rate) * (1 + cosine) / 2


def missed(logs: Tensor, allowed: Tensor) -> Tensor:
    """The cross-entropy, where any of the allowed classes is right."""
    return -logs.masked_fill(~allowed, -math.inf).logsumexp(-1)


class Learner(lightning.LightningModule):
    """The schedule, the optimiser and the report. A subclass brings data and losses."""

    def __init__(self, recipe: Recipe, loaders: int) -> None:
        super().__init__()
        self.recipe, self.loaders = recipe, loaders
        self._totals = torch.zeros(3)
        self._started = 0.0

    def losses(self, batch: tuple[Tensor, ...]) -> tuple[Tensor, Tensor, Tensor]:
        """What is minimised; then for the report, the cross-entropy and the share right."""
        raise NotImplementedError

    def loader(self, data: Dataset[Any], **options: Any) -> DataLoader[Any]:
        if self.loaders:
            # Forked loaders share the data. Any other kind is sent a copy of it, gigabytes each.
            start = "fork" if sys.platform == "linux" else None
            options |= {"persistent_workers": True, "multiprocessing_context": start}
        on_gpu = self.device.type == "cuda"
        return DataLoader(data, num_workers=self.loaders, pin_memory=on_gpu, **options)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        settings = self.recipe.optimiser
        parameters = list(self.parameters())
        groups: list[dict[str, Any]] = [
            {"params": [p for p in parameters if p.ndim in (2, 4, 5)]},
            {"params": [p for p in parameters if p.ndim not in (2, 4, 5)], "weight_decay": 0},
        ]
        if settings.kind == "sgd":
            return torch.optim.SGD(groups, momentum=0.9, weight_decay=settings.weight_decay)
        if settings.kind == "soap":  # needs under half of AdamW's steps, and they cost little more
            return SOAP(
                groups,
                betas=(0.9, 0.99),
                weight_decay=settings.weight_decay,
                precondition_frequency=20,
            )
        kind = torch.optim.AdamW if settings.kind == "adamw" else torch.optim.Adam
        return kind(groups, weight_decay=settings.weight_decay, foreach=True)

    def on_train_epoch_start(self) -> None:
        self._totals, self._started = torch.zeros(3, device=self.device), time.monotonic()

    def training_step(self, batch: tuple[Tensor, ...], index: int) -> Tensor:
        settings = self.recipe.optimiser
        # Rate and dropout follow from the position alone, so a resumed run repeats an unbroken one.
        progress = (
            self.current_epoch + index / self.trainer.num_training_batches
        ) / settings.epochs
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = rate_at(progress, settings)
        torch.manual_seed(hash((self.recipe.seed, self.current_epoch, index, self.global_rank)))

        loss, entropy, right = self.losses(batch)
        self._totals += torch.stack([entropy, right, torch.ones_like(right)]).detach()
        return loss

    def on_train_epoch_end(self) -> None:
        loss, right, _ = (self._totals / self._totals[2]).tolist()
        if self.trainer.is_global_zero:
            console.print(
                f"Epoch {self.current_epoch + 1}/{self.trainer.max_epochs}: loss {loss:.3f}, "
                f"{right:.1%} of training windows right, {time.monotonic() - self._started:.0f} s"
            )


class WindowLearner(Learner):
    def __init__(self, network: Network, recipe: Recipe, windows: Windows, loaders: int) -> None:
        super().__init__(recipe, loaders)
        self.network, self._windows = network, windows
        self.hand = None
        if recipe.render.hand_loss:
            blank = torch.zeros(1, *recipe.input.frame_shape, dtype=torch.uint8)
            size = network.encoder.eval()(network.normalise(blank)).numel()
            self.hand = torch.nn.Linear(size, TARGETS)

    def train_dataloader(self) -> DataLoader[Any]:
        draws = Draws(self._windows.examples, self.recipe)
        draws.share(self.global_rank, self.trainer.world_size)
        draws.set_epoch(self.current_epoch)
        size = min(self.recipe.optimiser.batch_size, len(draws))
        return self.loader(self._windows, batch_size=size, sampler=draws, drop_last=True)

    def losses(self, batch: tuple[Tensor, ...]) -> tuple[Tensor, Tensor, Tensor]:
        settings, length = self.recipe.optimiser, self.recipe.input.frames
        frames, allowed, hands = batch
        features = self.network.encode_windows(frames)
        windows = [features[:, at : at + length] for at in self.recipe.windows.offsets]
        logs = self.network.logits(torch.stack(windows, 1).flatten(0, 1)).float().log_softmax(-1)
        allowed = allowed.flatten(0, 1)
        entropy = missed(logs, allowed).mean()
        loss = torch.lerp(entropy, -logs.mean(), settings.label_smoothing)
        if self.hand is not None:
            errors = functional.smooth_l1_loss(
                self.hand(features.flatten(2)).float(),
                hands.nan_to_num(),
                reduction="none",
                beta=0.5,
            )
            loss = loss + self.recipe.render.hand_loss * (errors * hands.isfinite()).mean()
        right = allowed.gather(1, logs.argmax(1, keepdim=True)).float().mean()
        return loss, entropy, right


class _WholeCheckpoints(TorchCheckpointIO):
    """Lightning's own go through the temporary folder, and are then copied over the last one if
    that is on another file system. These are written beside it, and renamed."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        torch.save(checkpoint, content := io.BytesIO())
        write_whole(Path(path), content.getvalue())


def fit(learner: Learner, run: Path, hardware: Hardware) -> bool:
    """Train, going on from the run's last whole epoch. False in all processes but the first."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", module="lightning")
    on_gpu = torch.cuda.is_available()
    has_bf16 = (
        torch.cuda.is_bf16_supported(False) if on_gpu else torch.cpu._is_avx512_bf16_supported()
    )
    in_bf16 = learner.recipe.optimiser.bf16 and has_bf16
    torch.set_num_threads(max(1, hardware.cores // hardware.processes - hardware.loaders))
    reuse_freed_memory(2**29)
    for module in learner.modules():
        if layout := LAYOUTS.get(type(module)):
            module.to(memory_format=layout)
    resume = run / RESUME_FILE
    saver = ModelCheckpoint(run, resume.stem, enable_version_counter=False)
    trainer = lightning.Trainer(
        accelerator="cuda" if on_gpu else "cpu",
        devices=hardware.processes,
        strategy="ddp" if hardware.processes > 1 else "auto",
        precision="bf16-mixed" if in_bf16 else "16-mixed" if on_gpu else "32-true",
        max_epochs=learner.recipe.optimiser.epochs,
        gradient_clip_val=5,
        use_distributed_sampler=False,
        callbacks=[saver, RichProgressBar()] if console.is_terminal else [saver],
        enable_progress_bar=console.is_terminal,
        enable_model_summary=False,
        logger=False,
        plugins=[_WholeCheckpoints()],
        default_root_dir=run,
    )
    if resume.exists() and trainer.is_global_zero:
        console.print("Resuming from the last finished epoch.")
    trainer.fit(learner.train(), ckpt_path=resume if resume.exists() else None, weights_only=True)
    return trainer.is_global_zero
