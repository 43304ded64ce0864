"""Training hyperparameters, and their defaults for each size of data set."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shaders.kernels.optimisers import BETA1, BETA2, OPTIMISERS
from shaders.kernels.softmax_stages import GROUP_SIZE
from wasm_core.errors import InputError, quote_value
from wasm_core.heads.design import Design
from wasm_core.nn.padding import round_up

MAX_BATCH = 1024
MIN_LARGE_TABLE_ROWS = 5000
MIN_STEPS = 640
MIN_DECAY_STEPS = 250
SGD_RATE = 0.1
EPSILON = 1e-8
# With that epsilon, Adam updates rare words as fast as common ones and overfits them. For words it is about
# the gradient of a class that occurs a few times, which is inversely proportional to the row count.
WORD_EPSILON_ROWS, WORD_EPSILON_RANGE = 40, (1e-4, 5e-3)
WORD_STEPS_PER_EPOCH = 384  # sets the batch
DECAY_MULTIPLIER = 1.6  # one increase of the regularisation
# The network has already fitted the training rows, so fine-tuning overfits without dropout.
FINE_TUNING_RATE_SCALE, FINE_TUNING_DROPOUT = 0.5, 0.07
MAX_FINE_TUNING_EPOCHS = 1.5
# A step's sample has at least these many classes: in all, beyond the batch size, and as a fraction of all.
MIN_SAMPLED_CLASSES, MIN_NEGATIVE_CLASSES, MIN_SAMPLED_FRACTION = 512, 128, 1 / 6
MAX_SAMPLED_FRACTION = 0.4  # a larger sample saves too little time


class RecipeDefaults(NamedTuple):
    """`decay_epochs` is the weight decay time constant. `epochs` bounds the budget of `samples`."""

    batch: int
    rate: float
    dropout: float
    decay_epochs: float
    samples: int
    epochs: tuple[int, int]
    refit_fraction: float = 0.0
    warm_up_steps: int = 0
    min_improvement: float = 0.0
    max_increases: int = 0


SMALL_TABLE_DEFAULTS = RecipeDefaults(
    32, 0.006, dropout=0.15, decay_epochs=40, samples=150_000, epochs=(30, 60), refit_fraction=1.0
)
TABLE_DEFAULTS = RecipeDefaults(64, 0.01, dropout=0.0, decay_epochs=30, samples=280_000, epochs=(8, 30))
WORD_DEFAULTS = RecipeDefaults(
    128,
    0.02,
    dropout=0.0,
    decay_epochs=2,
    samples=850_000,
    epochs=(2, 12),
    warm_up_steps=30,
    min_improvement=0.006,
    max_increases=2,
)


def choose_sample_size(classes: int, batch: int) -> int:
    """The default `sampled_classes` for words."""
    size = max(MIN_SAMPLED_CLASSES, batch + MIN_NEGATIVE_CLASSES, math.ceil(MIN_SAMPLED_FRACTION * classes))
    return round_up(size, GROUP_SIZE) if size <= MAX_SAMPLED_FRACTION * classes else 0


@dataclass(frozen=True)
class Recipe:
    """0 or None selects the default.

    `epochs` is an upper limit, because training stops early on the validation loss. It then continues on
    the training and validation rows together, for `refit_fraction` times the steps taken.

    A validation round that lowers the loss by less than `min_improvement` nats is a plateau. At each of the
    first `max_increases` plateaus the weight decay increases, and the next one ends training.

    A full or low-rank head computes the logits of only `sampled_classes` classes in each step. For that
    field, 0 means every class.
    """

    seed: int = 1
    epochs: float = 0
    batch: int = 0
    rate: float = 0.0
    optimiser: str = "adam"
    dropout: float | None = None
    decay: float | None = None
    refit_fraction: float | None = None
    warm_up_steps: int | None = None
    min_improvement: float | None = None
    max_increases: int | None = None
    epsilon: float = 0.0
    sampled_classes: int | None = None

    def __post_init__(self) -> None:
        if self.optimiser not in OPTIMISERS:
            raise InputError(
                f"The optimiser must be {' or '.join(OPTIMISERS)}, not {quote_value(self.optimiser)}."
            )
        if self.batch % GROUP_SIZE or not 0 <= self.batch <= MAX_BATCH:
            raise InputError(
                f"The batch must be a multiple of {GROUP_SIZE} up to {MAX_BATCH:,}, not {self.batch}."
            )
        if not 0 <= (self.dropout or 0) < 1:
            raise InputError(f"Dropout must be at least 0 and below 1, not {self.dropout}.")
        for name, value in asdict(self).items():
            if name != "optimiser" and not 0 <= (value or 0) < math.inf:
                raise InputError(f"{name} must be finite and not negative, not {value}.")

    def resolve_defaults(self, design: Design, rows: int) -> Recipe:
        """A copy with every default resolved, for training `design` on `rows` rows."""
        defaults = (
            WORD_DEFAULTS
            if design.vocabulary
            else SMALL_TABLE_DEFAULTS
            if rows < MIN_LARGE_TABLE_ROWS
            else TABLE_DEFAULTS
        )
        batch, epsilon = defaults.batch, EPSILON
        if design.vocabulary:
            batch = min(max(batch, round_up(rows // WORD_STEPS_PER_EPOCH, 64)), MAX_BATCH)
            epsilon = float(np.clip(WORD_EPSILON_ROWS / rows, *WORD_EPSILON_RANGE))
        batch = self.batch or batch
        rate = self.rate or (defaults.rate if self.optimiser == "adam" else SGD_RATE)
        epochs = float(np.clip(defaults.samples / rows, *defaults.epochs))
        # The decay time constant is 1 / (rate × decay) steps. Its best value is constant in epochs.
        decay = 1 / (rate * max(defaults.decay_epochs * rows / batch, MIN_DECAY_STEPS))
        values: dict[str, Any] = {
            "dropout": defaults.dropout,
            "decay": decay,
            "refit_fraction": defaults.refit_fraction,
            "warm_up_steps": defaults.warm_up_steps,
            "min_improvement": defaults.min_improvement,
            "max_increases": defaults.max_increases if self.decay is None else 0,
            "sampled_classes": choose_sample_size(design.classes, batch) if design.vocabulary else 0,
        }
        return replace(
            self,
            epochs=self.epochs or max(epochs, MIN_STEPS * batch / rows),
            batch=batch,
            rate=rate,
            epsilon=self.epsilon or epsilon,
            **{name: value for name, value in values.items() if getattr(self, name) is None},
        )

    def increase_decay(self) -> Recipe:
        decay, max_increases = (self.decay or 0) * DECAY_MULTIPLIER, (self.max_increases or 0) - 1
        return replace(self, decay=decay, max_increases=max_increases)

    def derive_fine_tuning_recipe(self, trained_epochs: float) -> Recipe:
        """A shorter run at a lower rate, for a network that this recipe trained for `trained_epochs`."""
        epochs = min(trained_epochs / 2, MAX_FINE_TUNING_EPOCHS)
        rate, dropout = self.rate * FINE_TUNING_RATE_SCALE, max(self.dropout or 0, FINE_TUNING_DROPOUT)
        return replace(self, epochs=epochs, rate=rate, dropout=dropout, max_increases=0)

    def compute_rates(self, steps: NDArray[Any]) -> NDArray[np.float64]:
        """The learning rate at each of `steps`, counted from 1, including Adam's bias correction."""
        rates: NDArray[np.float64] = self.rate * np.minimum(steps / (self.warm_up_steps or 1), 1)
        if self.optimiser == "sgd":
            return rates
        return rates * np.sqrt(1 - BETA2**steps) / (1 - BETA1**steps)
