"""The base class of the models that hold a `heads.Network`."""

from dataclasses import asdict, dataclass
from typing import Any, TypedDict, cast

import numpy as np
from numpy.typing import NDArray

from wasm_core import backends, heads
from wasm_core.heads.design import FLOAT_BITS
from wasm_core.heads.parallel_prediction import predict_best_in_parallel
from wasm_core.heads.storage import pack_tensors
from wasm_core.models.model_file import ModelFile

TOP_CLASS_COUNT = 8


class HeadSize(TypedDict):
    """`saving` is a float32 full softmax's bytes divided by `head_bytes`. `total_bytes` adds the backbone."""

    head: str
    name: str
    moduli: tuple[int, ...]
    head_parameters: int
    head_bytes: int
    parameters: int
    total_bytes: int
    saving: float


class Scores(TypedDict, total=False):
    """Metrics on held-out examples. A compressed layer has the last four, and other models the rest."""

    test_accuracy: float
    perplexity: float
    seed: int
    original_parameters: int
    agreement: float
    divergence: float
    measured_on: str


class ModelSummary(HeadSize, Scores):
    classes: int


class ClassProbability(TypedDict):
    label: str
    probability: float


def describe_size(design: heads.Design) -> HeadSize:
    return {
        "head": design.head,
        "name": heads.HEADS[design.head],
        "moduli": design.moduli,
        "head_parameters": design.head_parameters,
        "head_bytes": design.head_bytes,
        "parameters": design.parameters,
        "total_bytes": design.total_bytes,
        "saving": design.saving,
    }


@dataclass(frozen=True)
class HeadModel:
    network: heads.Network
    scores: Scores

    @staticmethod
    def unpack_file(file: ModelFile) -> tuple[heads.Network, Scores]:
        network = heads.Network.from_description(file.description["network"], file.tensors)
        return network, cast("Scores", dict(file.description["scores"]))

    def pack_file(self, kind: str, **fields: Any) -> bytes:
        design = self.network.design
        design_fields = asdict(design)
        if design.bits == FLOAT_BITS and not design.equal_channels:  # version 1 has neither field
            del design_fields["bits"], design_fields["equal_channels"]
        description = {"network": design_fields, "scores": self.scores, **fields}
        return ModelFile(kind, description, pack_tensors(design, self.network.tensors)).to_bytes()

    def describe(self) -> ModelSummary:
        return {**self.scores, **describe_size(self.network.design), "classes": self.network.design.classes}

    async def predict_best(
        self, inputs: NDArray[Any], kill: tuple[int, ...]
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        return await predict_best_in_parallel(self.network.kill_channels(kill), inputs)

    async def predict_top_classes(self, inputs: NDArray[Any], names: list[str]) -> list[ClassProbability]:
        """The most probable classes for the one row in `inputs`."""
        with backends.cpu() as workspace:
            (probabilities,) = await heads.Predictor(workspace, self.network).predict_probabilities(inputs)
        top_classes = np.argsort(-probabilities, kind="stable")[:TOP_CLASS_COUNT]
        return [{"label": names[index], "probability": probabilities[index]} for index in top_classes]
