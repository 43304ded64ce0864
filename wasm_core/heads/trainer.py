"""Fit a network's weights by gradient descent, with weight averaging and early stopping."""

import math
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from shaders.kernel import Call
from shaders.kernels.optimisers import update_averages
from wasm_core.backends import Workspace
from wasm_core.backends.pacing import SliceSizer
from wasm_core.errors import InputError
from wasm_core.heads.forward import ExampleBuffer, InferencePass
from wasm_core.heads.network import Network
from wasm_core.heads.predictor import Score
from wasm_core.heads.recipe import Recipe
from wasm_core.heads.sampled_softmax import SampledTrainingStep
from wasm_core.heads.training_step import TrainingStep
from wasm_core.heads.weights import DeviceTensors, download_tensors, upload_tensors
from wasm_core.nn.padding import round_up

AVERAGING_PERIOD = 16  # steps between updates of the average
MIN_ROUND_STEPS, MAX_ROUND_STEPS = 32, 1024  # bounds on the steps per validation round
AVERAGING_FRACTION = 0.2  # the average's time constant, as a fraction of the steps taken
EARLY_STOPPING_FRACTION = 0.3  # stop after this fraction of the checkpoint's steps without a new checkpoint
MIN_EARLY_STOPPING_ROUNDS = 3
ROW_LOSS_STD = 0.3  # the typical difference in one row's loss between two consecutive averages


class Curve(TypedDict):
    """One entry per validation round."""

    epoch: list[float]
    training_loss: list[float]
    validation_loss: list[float]
    validation_accuracy: list[float]


class TrainingStatus(TypedDict):
    progress: float
    stage: str
    epoch: float
    curve: Curve


class TrainingProgress(TrainingStatus):
    done: Literal[False]


class TrainingResult(TrainingStatus):
    """`kept` is the index in `curve` of the selected checkpoint, and `recipe` was in use at that point."""

    done: Literal[True]
    network: Network
    kept: int
    recipe: Recipe
    seconds: float


type CurvePoint = tuple[float, float, float, float]


def list_points(curve: Curve) -> list[CurvePoint]:
    columns = curve["epoch"], curve["training_loss"], curve["validation_loss"], curve["validation_accuracy"]
    return list(zip(*columns, strict=True))


def build_curve(points: Sequence[CurvePoint] = ()) -> Curve:
    return {
        "epoch": [point[0] for point in points],
        "training_loss": [point[1] for point in points],
        "validation_loss": [point[2] for point in points],
        "validation_accuracy": [point[3] for point in points],
    }


class TrainingJob(NamedTuple):
    """Examples in a workspace, their labels, and the indices of the training and validation rows."""

    examples: ExampleBuffer
    labels: NDArray[Any]
    training: NDArray[Any]
    validation: NDArray[Any]

    @property
    def workspace(self) -> Workspace:
        return self.examples.workspace


def create_training_step(job: TrainingJob, network: Network, recipe: Recipe, capacity: int) -> TrainingStep:
    if not recipe.sampled_classes or network.design.moduli:
        return TrainingStep(job.workspace, network, job.examples, recipe, capacity)
    counts = np.bincount(job.labels[job.training], minlength=network.design.classes)
    return SampledTrainingStep(network, job.examples, recipe, capacity, job.labels, counts)


def iterate_shuffled_rows(rows: NDArray[Any], count: int, rng: np.random.Generator) -> Iterator[NDArray[Any]]:
    """Yield `count` rows at a time, reshuffling for each epoch."""
    pending_rows = rows[:0]
    while True:
        epochs = -(-(count - len(pending_rows)) // len(rows))
        if epochs > 0:
            pending_rows = np.concatenate(
                [pending_rows, rng.permuted(np.tile(rows, (epochs, 1)), axis=1).ravel()]
            )
        yield pending_rows[:count]
        pending_rows = pending_rows[count:]


class Trainer:
    """Validates and returns the running average of the weights, which is less noisy than the weights.

    `history` is the curve of an earlier run that this one continues.
    """

    def __init__(
        self, job: TrainingJob, network: Network, recipe: Recipe, history: Sequence[CurvePoint] = ()
    ) -> None:
        self.job, self.workspace, self.network, self.recipe = job, job.workspace, network, recipe
        epoch = len(job.training) / recipe.batch
        self.steps = round_up(math.ceil(recipe.epochs * epoch), AVERAGING_PERIOD)
        # Rounds are long enough that validating stays cheap. Shorter ones detect a plateau sooner.
        max_round_steps = max(MAX_ROUND_STEPS, 4 * len(job.validation) / recipe.batch)
        round_steps = min(epoch / 2 if recipe.min_improvement else epoch, max_round_steps)
        self.round_steps = round_up(round(max(MIN_ROUND_STEPS, round_steps)), AVERAGING_PERIOD)
        self.training_step = create_training_step(job, network, recipe, self.round_steps * recipe.batch)
        self.averages, self.checkpoint = (
            upload_tensors(self.workspace, network),
            upload_tensors(self.workspace, network),
        )
        self.evaluator = InferencePass(
            self.workspace, network, self.averages, job.examples, len(job.validation)
        )
        self.training_sizer, self.validation_sizer = SliceSizer(), SliceSizer()
        self.history, self.initial_epoch = list(history), history[-1][0] if history else 0.0
        self.checkpoint_recipe = recipe
        self.refit_fraction = (recipe.refit_fraction or 0.0) if len(job.validation) else 0.0
        self.step_count = self.checkpoint_step = self.checkpoint_index = 0
        self.min_loss = math.inf

    async def run_in_slices(self, calls: list[Call], times: int, sizer: SliceSizer) -> AsyncIterator[int]:
        """Run `calls` `times` times, in slices, and yield each slice's size."""
        while times:
            with sizer.slice(times) as size:
                self.workspace.run(*calls, times=size)
                await self.workspace.read(
                    self.training_step.step_counter
                )  # a GPU only queues work until it is read
            times -= size
            yield size

    @property
    def epoch(self) -> float:
        return self.initial_epoch + self.step_count * self.recipe.batch / len(self.job.training)

    @property
    def stopping_step(self) -> float:
        """The step at which training stops, unless a new checkpoint is saved first."""
        return min(
            self.steps,
            self.checkpoint_step
            + max(
                EARLY_STOPPING_FRACTION * self.checkpoint_step, MIN_EARLY_STOPPING_ROUNDS * self.round_steps
            ),
        )

    def get_progress(self) -> TrainingProgress:
        progress = min(self.step_count / (self.steps * (1 + self.refit_fraction)), 1.0)
        curve = build_curve(self.history)
        return {"done": False, "progress": progress, "stage": "Training", "epoch": self.epoch, "curve": curve}

    def build_averaging_calls(
        self, values: DeviceTensors, averages: DeviceTensors, weight: float = 1, period: int = 1
    ) -> list[Call]:
        step_counter, length = self.training_step.step_counter, self.training_step.trainable_length
        return [update_averages(values.flat, averages.flat, step_counter, period, length, weight)]

    async def train_round(
        self, rows: NDArray[Any], total_steps: int, rng: np.random.Generator
    ) -> AsyncIterator[TrainingProgress]:
        """Train on `rows`. `total_steps` sets the time constant of the running average."""
        calls, steps = self.training_step.prepare_steps(rows, int(rng.integers(2**31)))
        calls += self.build_averaging_calls(
            self.training_step.weights,
            self.averages,
            min(1, AVERAGING_PERIOD / (AVERAGING_FRACTION * total_steps)),
            AVERAGING_PERIOD,
        )
        async for count in self.run_in_slices(calls, steps, self.training_sizer):
            self.step_count += count
            yield self.get_progress()

    async def validate(self) -> AsyncIterator[TrainingProgress]:
        """Save the average as the checkpoint if its loss is within a standard error of the minimum."""
        rows = self.job.validation
        async for _ in self.run_in_slices(
            self.evaluator.prediction_calls, self.evaluator.enqueue_rows(rows), self.validation_sizer
        ):
            yield self.get_progress()
        score = Score.from_predictions(
            await self.evaluator.read_predictions(len(rows)), self.job.labels[rows]
        )
        self.history.append(
            (self.epoch, await self.training_step.read_mean_loss(), score.loss, score.accuracy)
        )
        self.min_loss = min(self.min_loss, score.loss)
        standard_error = min(self.min_loss, ROW_LOSS_STD) / math.sqrt(max(1, len(rows)))
        if score.loss <= self.min_loss + standard_error or not len(rows):
            self.checkpoint_step, self.checkpoint_index = self.step_count, len(self.history) - 1
            self.checkpoint_recipe = self.recipe
            self.workspace.run(*self.build_averaging_calls(self.averages, self.checkpoint))

    def iterate_rounds(
        self, rows: NDArray[Any], steps: int, rng: np.random.Generator
    ) -> Iterator[NDArray[Any]]:
        stream = iterate_shuffled_rows(rows, self.round_steps * self.recipe.batch, rng)
        for start in range(0, steps, self.round_steps):
            yield next(stream)[: (steps - start) * self.recipe.batch]

    async def refit_with_validation(self, rng: np.random.Generator) -> AsyncIterator[TrainingProgress]:
        """Resume from the checkpoint, and train on the training and validation rows together."""
        for arrays in (self.training_step.weights, self.averages):
            self.workspace.run(*self.build_averaging_calls(self.checkpoint, arrays))
        all_rows = np.concatenate([self.job.training, self.job.validation])
        steps = round_up(math.ceil(self.refit_fraction * self.checkpoint_step), AVERAGING_PERIOD)
        for rows in self.iterate_rounds(all_rows, steps, rng):
            async for progress in self.train_round(rows, steps, rng):
                yield progress
        self.workspace.run(*self.build_averaging_calls(self.averages, self.checkpoint))

    async def run(self, rng: np.random.Generator) -> AsyncIterator[TrainingProgress | TrainingResult]:
        """Yield the progress after each slice, then the result."""
        start_time = time.perf_counter()
        for rows in self.iterate_rounds(self.job.training, self.steps, rng):
            async for progress in self.train_round(
                rows, min(self.step_count + self.round_steps, self.steps), rng
            ):
                yield progress
            previous_min_loss = self.min_loss
            async for progress in self.validate():
                yield progress
            is_plateau = previous_min_loss - self.min_loss < (self.recipe.min_improvement or 0)
            if self.step_count >= self.stopping_step or (is_plateau and not self.recipe.max_increases):
                break
            if is_plateau:
                self.recipe = self.recipe.increase_decay()
                self.training_step.recipe = self.recipe
        if self.refit_fraction:
            async for progress in self.refit_with_validation(rng):
                yield progress
        network = await download_tensors(self.workspace, self.checkpoint, self.network)
        if not self.checkpoint_step or not all(
            np.isfinite(tensor).all() for tensor in network.tensors.values()
        ):
            raise InputError(f"Training diverged at the learning rate {self.recipe.rate:g}. Try a lower one.")
        yield {
            "done": True,
            "progress": 1.0,
            "stage": "Training",
            "epoch": self.epoch,
            "curve": build_curve(self.history),
            "network": network,
            "kept": self.checkpoint_index,
            "recipe": self.checkpoint_recipe,
            "seconds": time.perf_counter() - start_time,
        }
