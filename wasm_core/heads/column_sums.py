"""Products with the sparse matrix that maps each class to its columns, on the embedding kernels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaders.kernels import batches
from shaders.kernels.products import TILE_ROWS
from wasm_core.backends import WasmWorkspace
from wasm_core.nn.padding import pad_to_shape, round_up


class ColumnSums:
    """`columns` has a row per class, of indices below `column_count`. Every vector has `width` values."""

    def __init__(
        self, workspace: WasmWorkspace, columns: NDArray[Any], column_count: int, width: int
    ) -> None:
        self.workspace, self.width, self.padded_width = workspace, width, round_up(width, TILE_ROWS)
        self.offsets = workspace.array((columns * self.padded_width).astype(np.int32))
        self.class_vectors = workspace.zeros(len(columns) * self.padded_width, np.float32)
        self.column_vectors = workspace.zeros(column_count * self.padded_width, np.float32)
        self.sizes = (*columns.shape, self.padded_width)

    def sum_by_class(self, vectors: NDArray[Any]) -> NDArray[np.float32]:
        """For each class, the sum of its columns' `vectors`."""
        source, target = self.column_vectors, self.class_vectors
        self.workspace.write(source, pad_to_shape(vectors, (len(vectors), self.padded_width)))
        self.workspace.run(batches.embed_words(source, self.offsets, target, *self.sizes))
        return self.workspace.copy(target).reshape(-1, self.padded_width)[:, : self.width]

    def sum_by_column(self, vectors: NDArray[Any]) -> NDArray[np.float32]:
        """For each column, the sum of its classes' `vectors`."""
        source, target = self.class_vectors, self.column_vectors
        self.workspace.write(source, pad_to_shape(vectors, (len(vectors), self.padded_width)))
        self.workspace.run(
            batches.accumulate_embedding_gradients(source, self.offsets, target, target.length, *self.sizes)
        )
        return self.workspace.copy(target).reshape(-1, self.padded_width)[:, : self.width]
