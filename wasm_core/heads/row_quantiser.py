"""Approximate a trained softmax's rows by sums of one codebook row per channel."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wasm_core import backends
from wasm_core.heads.codes import AdditiveQuantiser
from wasm_core.heads.column_sums import ColumnSums
from wasm_core.heads.moduli import compute_channel_offsets, compute_residues
from wasm_core.heads.storage import round_columns
from wasm_core.nn.matmul import matmul

# A class's loss grows with its frequency. The exponent is below 1 because low counts are noisy estimates.
IMPORTANCE_EXPONENT = 0.85
COVARIANCE_DAMPING = 1e-3
RIDGE = 0.02  # in units of the mean importance
GREEDY_SWEEPS, ANNEALING_SWEEPS = 2, 12
SOLVER_ITERATIONS = 8
TINY = 1e-30


def compute_importance(counts: NDArray[Any]) -> NDArray[np.float64]:
    """The weight of each class's squared error."""
    return np.power(counts + 1, IMPORTANCE_EXPONENT, dtype=np.float64)


class RowQuantiser(AdditiveQuantiser):
    """Solves for all codebooks together, which fits frequent classes almost exactly.

    While residues are reassigned, decreasing noise lets them leave local minima (stochastic relaxation).
    """

    def solve_codebooks(self, channels: Iterable[int]) -> None:
        """Weighted least squares over the codebooks of `channels`."""
        channels = list(channels)
        offsets = compute_channel_offsets(tuple(self.moduli[channel] for channel in channels))
        table = np.concatenate([self.codebooks[channel] for channel in channels])
        with backends.cpu() as workspace:
            self.refine_table(
                table, ColumnSums(workspace, self.residues[channels].T + offsets[:-1], *table.shape)
            )
        for channel, codebook in zip(channels, np.split(table, offsets[1:-1]), strict=True):
            self.codebooks[channel] = codebook

    def refine_table(self, table: NDArray[Any], sums: ColumnSums) -> None:
        """Update `table` and `errors` in place, by preconditioned conjugate gradients."""
        importance, ridge = self.importance[:, None], np.float32(RIDGE / len(self.importance))
        diagonal = sums.sum_by_column(importance)[:, :1] + ridge
        residual = sums.sum_by_column(importance * self.errors) - ridge * table
        direction, previous_norm = np.zeros_like(table), 1.0
        for _ in range(SOLVER_ITERATIONS):
            preconditioned = residual / diagonal
            norm = float((residual * preconditioned).sum()) + TINY
            direction, previous_norm = preconditioned + norm / previous_norm * direction, norm
            change = sums.sum_by_class(direction)
            product = sums.sum_by_column(importance * change) + ridge * direction
            step = norm / (float((direction * product).sum()) + TINY)
            table += step * direction
            residual -= step * product
            self.errors -= step * change

    def fit(self, rng: np.random.Generator) -> Iterator[float]:
        """Yield the fraction completed after each sweep."""
        channels = range(len(self.moduli))
        for channel in channels:
            for _ in range(GREEDY_SWEEPS):
                self.refit(channel, rng)
        for sweep in range(ANNEALING_SWEEPS):
            self.solve_codebooks(channels)
            temperature = max(0, 1 - sweep / (ANNEALING_SWEEPS - 2))
            variance = float(self.importance @ np.square(self.errors).mean(axis=1)) / len(self.errors)
            deviations = np.sqrt(temperature * variance / self.importance)
            noise = rng.standard_normal(self.errors.shape, np.float32) * deviations[:, None]
            self.errors += noise
            for channel in [*channels, *channels]:
                targets = self.compute_residuals(channel)
                self.assign_residues(channel, targets)
                self.errors = targets - self.codebooks[channel][self.residues[channel]]
            self.errors -= noise
            yield (sweep + 1) / ANNEALING_SWEEPS

    def set_codes(self, codes: NDArray[Any]) -> None:
        """Give the classes `codes`, and solve for the codebooks."""
        residues = compute_residues(codes, self.moduli).T.astype(np.intp)
        for codebook, old, new in zip(self.codebooks, self.residues, residues, strict=True):
            self.errors += codebook[old] - codebook[new]
        self.residues = residues
        self.solve_codebooks(range(len(self.moduli)))


def round_table(
    table: NDArray[Any], codes: NDArray[Any], counts: NDArray[Any], moduli: tuple[int, ...], bits: int
) -> NDArray[np.float32]:
    """Round `table`, of shape (width, outputs), by channel. Later channels absorb earlier ones' errors."""
    quantiser = RowQuantiser(np.zeros((len(codes), len(table))), compute_importance(counts), moduli)
    quantiser.residues = compute_residues(codes, moduli).T.astype(np.intp)
    quantiser.codebooks = np.split(table.T.copy(), compute_channel_offsets(moduli)[1:-1])
    pending = sorted(range(len(moduli)), key=lambda channel: float(quantiser.codebooks[channel].var()))
    while pending:
        channel = pending.pop()
        targets = quantiser.compute_residuals(channel)
        quantiser.codebooks[channel] = round_columns(quantiser.codebooks[channel].T, bits).T
        quantiser.errors = targets - quantiser.codebooks[channel][quantiser.residues[channel]]
        if pending:
            quantiser.solve_codebooks(pending)
    return np.concatenate(quantiser.codebooks).T


class ResidueLayer(NamedTuple):
    """`table` has the shape (width, outputs). `bias` and `codes` have an entry per class."""

    table: NDArray[np.float32]
    bias: NDArray[np.float32]
    codes: NDArray[np.int64]


def fit_residue_layer(
    weight: NDArray[Any],
    bias: NDArray[Any],
    activations: NDArray[Any],
    counts: NDArray[Any],
    moduli: tuple[int, ...],
    rng: np.random.Generator,
) -> Iterator[float | ResidueLayer]:
    """Fit a layer whose `weight` has a row per class. Yield the fraction completed, and finally the result.

    Errors are measured on the logits, under the covariance of `activations`.
    """
    mean, width = activations.mean(axis=0), weight.shape[1]
    covariance = matmul((activations - mean).T, activations - mean).astype(np.float64) / len(activations)
    damping = COVARIANCE_DAMPING * (float(np.trace(covariance)) / width or 1)
    factor = np.linalg.cholesky(covariance + damping * np.eye(width))
    quantiser = RowQuantiser(matmul(weight, factor), compute_importance(counts), moduli)
    yield from quantiser.fit(rng)
    codes = quantiser.assign_codes()
    quantiser.set_codes(codes)
    inverse = np.linalg.inv(factor)
    # Each class's bias cancels its mean error. The mean row is omitted, because a softmax ignores it.
    corrected_bias = bias + quantiser.errors @ (inverse @ mean)
    table = matmul(np.concatenate(quantiser.codebooks), inverse).T
    yield ResidueLayer(table, corrected_bias.astype(np.float32), codes)
