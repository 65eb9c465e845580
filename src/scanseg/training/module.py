"""The Lightning module: one step, the schedule, and what a run saves."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytorch_lightning as lightning
import torch
from torch import Tensor

from scanseg.errors import ScanError, naming
from scanseg.formats.pickles import read_pickle
from scanseg.models.files import check_finite, save_network
from scanseg.models.network import Network
from scanseg.training.losses import compute_loss
from scanseg.training.optimiser import make_optimiser
from scanseg.training.recipe import Recipe
from scanseg.training.samples import Batches, Sample, Samples
from scanseg.training.targets import Targets

STATE_FILE, LAST_FILE, BEST_FILE = "state.ckpt", "last.safetensors", "best.safetensors"
MOST_BAD_STEPS = 20  # in a row
_PROGRESS = ("done_steps", "seconds", "best_map")
Validation = Callable[[Network], dict[str, float]]


class Training(lightning.LightningModule):
    """The whole run is one Lightning epoch. Its schedule fits the last step or the time limit, whichever is first."""

    def __init__(
        self,
        network: Network,
        samples: Samples,
        folder: Path,
        workers: int,
        time_limit: float | None,
        validation: Validation | None,
    ) -> None:
        super().__init__()
        self.network, self.samples, self.folder = network, samples, folder
        self.workers, self.time_limit, self.validation = workers, time_limit, validation
        self.recipe: Recipe = samples.recipe
        self.steps = self.recipe.steps or self.recipe.epochs * samples.steps_per_epoch
        self.validate_every = self.recipe.validate_every or self.recipe.validate_every_epochs * samples.steps_per_epoch
        self.done_steps, self.seconds, self.best_map, self.bad_steps = 0, 0.0, -1.0, 0

    @property
    def progress(self) -> float:
        return min(1.0, max(self.done_steps / self.steps, self.seconds / self.time_limit if self.time_limit else 0))

    def resume(self, say: Callable[[str], None]) -> None:
        """Read how far the run has come. Lightning restores the weights and the optimiser when it starts."""
        with naming(self.folder / STATE_FILE):
            checkpoint = read_pickle(self.folder / STATE_FILE)
        self.done_steps, self.seconds, self.best_map = (checkpoint["scanseg"][key] for key in _PROGRESS)
        finished = "The run is finished; to go on, raise its steps or its --time-limit"
        say(f"Resuming at step {self.done_steps}" if self.progress < 1 else finished)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return make_optimiser(self.network, self.recipe.optimiser)

    def train_dataloader(self) -> torch.utils.data.DataLoader:
        batches = Batches(self.recipe.batch_size, self.global_rank, self.trainer.world_size, self.done_steps)
        ahead: dict[str, Any] = {"prefetch_factor": 4} if self.workers else {}
        return torch.utils.data.DataLoader(
            self.samples, batch_sampler=batches, collate_fn=list, num_workers=self.workers, **ahead
        )

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch

    def on_train_start(self) -> None:
        self.clock = time.monotonic()

    def training_step(self, samples: list[Sample | ScanError], _: int) -> Tensor:
        for sample in samples:
            if isinstance(sample, ScanError):
                raise sample
        scenes, truths = zip(*samples)
        torch.manual_seed(self.recipe.seed + self.global_step)
        self.statistics = [buffer.clone() for buffer in self.network.buffers()]
        decoded, superpoints = self.network(self.network.batch(scenes))
        with torch.autocast(self.device.type, enabled=False):
            targets = Targets.joined(truths, self.device, superpoints.xyz.dtype)
            loss = compute_loss(decoded, superpoints, targets, self.recipe.loss)
        terms = {f"loss/{name}": values[-1] for name, values in loss.terms.items()}
        self.log_dict(terms, batch_size=len(scenes))
        self.log("loss", loss.total.detach(), prog_bar=True, batch_size=len(scenes))
        return loss.total

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        config = self.recipe.optimiser
        factor = config.rate_factor(self.global_step, self.progress, self.steps / self.samples.steps_per_epoch)
        for group in optimizer.param_groups:
            group["lr"] = group["peak"] * factor
        self.log("learning_rate", config.learning_rate * factor, batch_size=1)
        norm = torch.nn.utils.get_total_norm([p.grad for p in self.parameters() if p.grad is not None])
        self.bad_steps = 0 if norm.isfinite() else self.bad_steps + 1
        if self.bad_steps:  # undo the step, with what it did to the running statistics
            self.zero_grad()
            for buffer, before in zip(self.network.buffers(), self.statistics):
                buffer.copy_(before)
            if self.bad_steps > MOST_BAD_STEPS:
                raise ScanError(
                    f"{self.folder}: the loss is no longer finite; start again with a lower optimiser.learning_rate"
                )
        elif config.gradient_limit and norm > config.gradient_limit:
            torch.nn.utils.clip_grads_with_norm_(self.parameters(), config.gradient_limit, norm)

    def on_train_batch_end(self, *_: Any) -> None:
        self.done_steps = self.global_step
        self.seconds, self.clock = self.seconds + time.monotonic() - self.clock, time.monotonic()
        if self.time_limit:  # all processes must agree on the schedule
            self.seconds = self.trainer.strategy.broadcast(self.seconds)
        finished = self.trainer.should_stop = self.progress >= 1
        if self.validation and (finished or self.global_step % self.validate_every == 0):
            self._validate(self.validation)
        if finished or self.global_step % self.recipe.save_every == 0:
            self._save_model(LAST_FILE)
            for logger in self.loggers:
                logger.save()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["scanseg"] = {key: getattr(self, key) for key in _PROGRESS}

    def _validate(self, validation: Validation) -> None:
        scores = validation(self.network.eval())
        self.network.train()
        for logger in self.loggers:
            logger.log_metrics({f"val/{name}": value for name, value in scores.items()}, self.global_step)
        self.print(
            f"step {self.global_step}: " + ", ".join(f"{name} {100 * value:.1f}" for name, value in scores.items())
        )
        if scores["map"] >= self.best_map:
            self.best_map = scores["map"]
            self._save_model(BEST_FILE)

    def _save_model(self, name: str) -> None:
        """With the state to resume from, which goes first so that no model is ever without one."""
        check_finite(self.network.state_dict())
        self.trainer.save_checkpoint(self.folder / STATE_FILE)
        if self.trainer.is_global_zero:
            save_network(self.network, self.folder / name, {"steps": self.global_step, "seconds": round(self.seconds)})
