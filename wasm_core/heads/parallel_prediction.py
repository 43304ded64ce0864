"""Predict for many rows on two cores. Rows are independent, so the result is that of one `Predictor`."""

from collections.abc import AsyncIterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wasm_core import backends
from wasm_core.heads.network import Network
from wasm_core.heads.predictor import Predictor

JOB_PRODUCTS = 2**32  # multiply-adds per job. A smaller prediction does not repay starting a worker
MIN_JOB_ROWS = 4096  # amortises copying the weights
MAX_COPIED_PARAMETERS = 2**23

type BestClasses = tuple[NDArray[np.int32], NDArray[np.float32]]


async def predict_rows(network: Network, inputs: NDArray[Any]) -> AsyncIterator[BestClasses]:
    with backends.cpu() as workspace:
        result = await Predictor(workspace, network).predict_best(inputs)
    yield result


async def predict_best_in_parallel(network: Network, inputs: NDArray[Any]) -> BestClasses:
    """Each row's most probable class, and its probability."""
    design = network.design
    job_rows = max(MIN_JOB_ROWS, JOB_PRODUCTS // design.count_elements("layer", "head", "class"))
    job_count = 1 if design.parameters > MAX_COPIED_PARAMETERS else max(1, len(inputs) // job_rows)
    arguments = [(network, rows) for rows in np.array_split(inputs, job_count)]
    results = {index: result async for index, result in backends.spread(predict_rows, arguments)}
    classes, probabilities = zip(*(results[index] for index in range(job_count)), strict=True)
    return np.concatenate(classes), np.concatenate(probabilities)
