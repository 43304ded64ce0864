"""Load a stored model, predict with it, protect it and export it."""

import io
import os
import warnings
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from crtlab.files import parse_output_path, write_atomically
from wasm_core import api
from wasm_core.arithmetic.automaton import Automaton
from wasm_core.datasets.data_frames import build_table
from wasm_core.datasets.tokeniser import UNKNOWN
from wasm_core.errors import InputError
from wasm_core.models import horner_model
from wasm_core.models.interface import PredictOptions, RowClassifier
from wasm_core.models.model_registry import read_model
from wasm_core.models.safetensors_format import read_safetensors

type FilePath = str | os.PathLike[str]


class Serialisable(Protocol):
    def to_bytes(self) -> bytes: ...


def read_if_file(data: object) -> bytes | None:
    if isinstance(data, str | os.PathLike):
        return Path(data).read_bytes()
    return data if isinstance(data, bytes) else None


class Model:
    """A stored model. `load` and `protect` return one.

    `predict` takes a file's path or bytes. It also takes an array or a data frame for a table or plane
    model, a list of prompts for a word model, an array of activations for a compressed layer, and rows of
    a, b and p for a Horner cell, which returns a × b mod p.

    Attributes:
        kind: "table", "protected", "plane", "words", "layer" or "horner".
    """

    def __init__(self, data: bytes) -> None:
        self._data, self.kind = data, read_safetensors(data)[1].get("kind")
        self._model = (
            horner_model.load_automaton(data) if self.kind == horner_model.KIND else read_model(data)
        )

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        """A pickle holds the versioned model file, so that later releases can read it."""
        return Model, (self._data,)

    def __repr__(self) -> str:
        return f"<crtlab {self.kind} model of {len(self._data):,} bytes>"

    @property
    def _row_classifier(self) -> RowClassifier:
        if not isinstance(self._model, RowClassifier):
            raise AttributeError(f"A {self.kind} model has neither classes_ nor predict_proba.")
        return self._model

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, in the order of `predict_proba`'s columns."""
        schema = self._row_classifier.schema
        names = np.array(schema.classes)
        return names == "True" if schema.label_type == "bool" else names.astype(schema.label_type)

    def _classify(self, data: Any, options: PredictOptions) -> tuple[NDArray[Any], NDArray[Any]]:
        model, file = self._row_classifier, read_if_file(data)
        schema = model.schema
        rows = (
            schema.encode(build_table(data, schema.dialect)) if file is None else schema.read(file, options)
        )
        indices, probabilities = api.finish(model.classify(rows, options))
        if rows.notes:
            warnings.warn(" ".join(rows.notes), stacklevel=3)
        return indices, probabilities

    def predict(self, data: Any, *, kill: tuple[int, ...] = ()) -> NDArray[Any]:
        """A label for each row. `kill` holds the moduli of channels to disable.

        Missing, unknown and out-of-range inputs are reported in one warning.
        """
        if isinstance(self._model, Automaton):
            problems = ({"a": a, "b": b, "p": p} for a, b, p in data)
            results = (api.call("arithmetic.modmul", row, model=self._data, watch=False) for row in problems)
            return np.array([int(result["result"]) for result in results], object)
        options = PredictOptions(kill=kill)
        if isinstance(self._model, RowClassifier):
            indices, _ = self._classify(data, options)
            if refused_count := np.count_nonzero(indices == len(self.classes_)):
                raise InputError(f"{refused_count:,} rows have faults that could not be corrected.")
            return self.classes_[indices]
        file = read_if_file(data)
        if file is None and self.kind == "words":
            file = "\n".join(" ".join(prompt.split()) or UNKNOWN for prompt in data).encode()
        elif file is None:
            np.save(buffer := io.BytesIO(), np.asarray(data))
            file = buffer.getvalue()
        labels = np.array(api.finish(self._model.predict(file, options))["labels"])
        return labels if self.kind == "words" else labels.astype(int)

    def predict_proba(self, data: Any, *, kill: tuple[int, ...] = ()) -> NDArray[np.float64]:
        """Every class's probability for each row of a table."""
        _, probabilities = self._classify(data, PredictOptions(kill=kill, all_probabilities=True))
        return probabilities.astype(np.float64)

    def to_bytes(self) -> bytes:
        return self._data

    def save(self, path: FilePath) -> None:
        """Write the model file, which the command and the site also open."""
        write_atomically(parse_output_path(path), self._data)

    def to_onnx(self, path: FilePath | None = None) -> bytes:
        """Return the ONNX graph, preprocessing included, and write it to `path` if given."""
        if isinstance(self._model, Automaton):
            raise InputError("A Horner cell has no ONNX export.")
        graph = self._model.to_onnx()
        if path is not None:
            write_atomically(parse_output_path(path), graph)
        return graph


def load(path: FilePath | bytes) -> Model:
    """Open a model file, given its path or its bytes. Raises `InputError` if it is damaged."""
    return Model(path if isinstance(path, bytes) else Path(path).read_bytes())


def protect(model: Serialisable | FilePath | bytes, **settings: object) -> Model:
    """The form of a table or plane model that corrects faults in its weights and its arithmetic.

    `model` is a fitted `Classifier`, a `Model` or a file. `settings` are the options of `crtlab protect`.
    """
    data = read_if_file(model) if isinstance(model, str | bytes | os.PathLike) else model.to_bytes()
    return Model(api.call("faults.protect", settings, model=data)["model"])
