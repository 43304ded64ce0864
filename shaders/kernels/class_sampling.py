"""Copy a step's sampled classes out of the output layer, estimate the loss, and copy the gradients back."""

from shaders.kernel import kernel
from shaders.language import Array, exp, f32, lanes, log, parallel, vec


@kernel()
def gather_classes(
    weights: Array[f32],
    biases: Array[f32],
    corrections: Array[f32],
    schedule: Array[int],
    step_counter: Array[int],
    sampled_weights: Array[f32],
    sampled_biases: Array[f32],
    positions: Array[int],
    sample_size: int,
    width: int,
) -> None:
    """`schedule` has `sample_size` distinct classes per step. `positions` receives each one's index."""
    for position in parallel(sample_size):
        label = schedule[(step_counter[0] - 1) * sample_size + position]
        positions[label] = position
        sampled_biases[position] = biases[label] + corrections[label]
        for i in range(0, width, lanes()):
            sampled_weights.store(position * width + i, weights.load(label * width + i))


@kernel()
def accumulate_loss_estimates(
    sampled_losses: Array[f32],
    corrections: Array[f32],
    targets: Array[int],
    estimates: Array[f32],
    batch: int,
    segment_count: int,
) -> None:
    """Add each row's estimated loss over all classes to `estimates`, and reset `sampled_losses`.

    exp(loss) − 1 is the odds against the target. The target is in every sample, so its correction is undone.
    """
    for first in parallel(range(0, batch, lanes())):
        loss = vec(0)
        for segment in range(segment_count):
            loss += sampled_losses.load(segment * batch + first)
            sampled_losses.store(segment * batch + first, vec(0))
        correction = vec(*[corrections[targets[first + lane]] for lane in range(lanes())])
        estimates.store(first, estimates.load(first) + log(1 + (exp(loss) - 1) * exp(correction)))


@kernel()
def scatter_class_gradients(
    sampled_weight_gradients: Array[f32],
    sampled_bias_gradients: Array[f32],
    schedule: Array[int],
    step_counter: Array[int],
    positions: Array[int],
    weight_gradients: Array[f32],
    bias_gradients: Array[f32],
    class_count: int,
    sample_size: int,
    width: int,
) -> None:
    """A class outside this step's sample gets zeros. Its entry in `positions` is stale."""
    for label in parallel(class_count):
        position = positions[label]
        if schedule[(step_counter[0] - 1) * sample_size + position] == label:
            bias_gradients[label] = sampled_bias_gradients[position]
            for i in range(0, width, lanes()):
                weight_gradients.store(label * width + i, sampled_weight_gradients.load(position * width + i))
        else:
            bias_gradients[label] = f32(0)
            for i in range(0, width, lanes()):
                weight_gradients.store(label * width + i, vec(0))
