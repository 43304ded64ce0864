"""Adam and plain gradient descent, with decoupled weight decay, and the running average of the weights."""

from typing import NamedTuple

from shaders.kernel import kernel
from shaders.language import Array, Vec, f32, lanes, parallel, sqrt, workgroups

OPTIMISERS = ("adam", "sgd")
BETA1 = 0.9
BETA2 = 0.999
FLUSH_OFFSET = 1e-10
BLOCK_LENGTH = 1024  # the most values of one tensor that a workgroup updates
BLOCK_FIELDS = 4  # per row of `blocks`: the offset in the values and in the gradients, the length, the tensor
HYPERPARAMETER_FIELDS = 3  # per step and tensor: the learning rate, the weight decay, and Adam's epsilon


def flush_to_zero(x: Vec) -> Vec:
    """Round tiny values to 0, because their squares are subnormal and slow on some processors."""
    return x + FLUSH_OFFSET - FLUSH_OFFSET


class Optimiser(NamedTuple):
    """`moments` interleaves vectors of Adam's two moments. `rate` includes their bias correction."""

    optimiser: str
    values: Array[f32]
    gradients: Array[f32]
    moments: Array[f32]
    rate: f32
    decay: f32
    epsilon: f32

    def compute_adam_direction(self, i: int) -> Vec:
        gradient, moments = flush_to_zero(self.gradients.load(i)), self.moments[2 * i :]
        mean = flush_to_zero(BETA1 * moments.load(0) + (1 - BETA1) * gradient)
        square = BETA2 * moments.load(lanes()) + (1 - BETA2) * (
            gradient * gradient + self.epsilon * self.epsilon
        )
        moments.store(0, mean)
        moments.store(lanes(), square)
        return mean / sqrt(square)

    def step(self, i: int) -> None:
        direction = self.compute_adam_direction(i) if self.optimiser == "adam" else self.gradients.load(i)
        value = self.values.load(i)
        self.values.store(i, flush_to_zero(value - self.rate * (direction + self.decay * value)))


def load_hyperparameters(
    hyperparameters: Array[f32], step_counter: Array[int], tensor: int, tensor_count: int
) -> tuple[f32, f32, f32]:
    row = hyperparameters[((step_counter[0] - 1) * tensor_count + tensor) * HYPERPARAMETER_FIELDS :]
    return row[0], row[1], row[2]


@kernel(aligned=True, optimiser=OPTIMISERS)
def update_parameters(
    values: Array[f32],
    gradients: Array[f32],
    moments: Array[f32],
    hyperparameters: Array[f32],
    step_counter: Array[int],
    blocks: Array[int],
    block_count: int,
    tensor_count: int,
    optimiser: str,
) -> None:
    """Apply one optimiser step to the `blocks` of every tensor, in one dispatch."""
    for block in workgroups(block_count):
        start, gradient_start, length, tensor = (
            blocks[BLOCK_FIELDS * block + field] for field in range(BLOCK_FIELDS)
        )
        arrays = (values[start:], gradients[gradient_start:], moments[2 * start :])
        rate, decay, epsilon = load_hyperparameters(hyperparameters, step_counter, tensor, tensor_count)
        updater = Optimiser(optimiser, *arrays, rate, decay, epsilon)
        for i in parallel(range(0, length, lanes())):
            updater.step(i)


@kernel(aligned=True)
def update_averages(
    values: Array[f32], averages: Array[f32], step_counter: Array[int], period: int, count: int, weight: f32
) -> None:
    """Every `period` steps, set averages = (1 − weight) × averages + weight × values."""
    for i in parallel(range(0, count if step_counter[0] % period == 0 else 0, lanes())):
        averages.store(i, flush_to_zero((1 - weight) * averages.load(i) + weight * values.load(i)))
