"""A residue head for a PyTorch training loop."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from wasm_core.errors import InputError
from wasm_core.heads.design import Design, choose_compact_moduli
from wasm_core.heads.moduli import compute_columns
from wasm_core.heads.network import validate_codes
from wasm_core.heads.row_quantiser import ResidueLayer, fit_residue_layer

# Up to this width, multiplying a large batch by the full matrix is faster than transposing its logits.
MAX_EXPANDED_WIDTH = 256

type Moduli = Sequence[int] | None


def build_design(in_features: int, class_count: int, moduli: Moduli) -> Design:
    full = Design("full", class_count, in_features, ())  # checks the sizes
    moduli = choose_compact_moduli(full.classes, full.inputs) if moduli is None else moduli
    return Design("residue", class_count, in_features, (), tuple(moduli))


def to_array(tensor: Tensor) -> NDArray[np.float32]:
    return tensor.detach().float().cpu().numpy()


def fit_linear(
    linear: nn.Linear, activations: Tensor, counts: Tensor | None, moduli: Moduli, seed: int
) -> ResidueLayer:
    design = build_design(linear.in_features, linear.out_features, moduli)
    activations = torch.as_tensor(activations)
    if activations.shape[-1:] != (design.inputs,) or activations.numel() < 2 * design.inputs:
        raise InputError(
            f"activations must have at least two rows of {design.inputs} values, "
            f"not the shape {tuple(activations.shape)}."
        )
    counts = torch.ones(design.classes) if counts is None else torch.as_tensor(counts)
    if counts.shape != (design.classes,) or (counts < 0).any():
        raise InputError(f"counts must hold {design.classes:,} values, one per class, and none negative.")
    bias = torch.zeros(design.classes) if linear.bias is None else linear.bias
    tensors = {
        "linear.weight": linear.weight,
        "linear.bias": bias,
        "activations": activations.reshape(-1, design.inputs),
        "counts": counts,
    }
    for name, tensor in tensors.items():
        if not tensor.isfinite().all():
            raise InputError(f"{name} holds NaN or an infinity.")
    weight, biases, samples, frequencies = map(to_array, tensors.values())
    rng = np.random.default_rng(seed)
    (layer,) = deque(fit_residue_layer(weight, biases, samples, frequencies, design.moduli, rng), maxlen=1)
    assert isinstance(layer, ResidueLayer)
    return layer


def learn_codes(
    linear: nn.Linear, activations: Tensor, counts: Tensor | None = None, moduli: Moduli = None, seed: int = 1
) -> Tensor:
    """Return a distinct int64 code per class, so that classes with similar logits share residues.

    `linear` is a trained output layer, and `activations` are samples of its inputs. `counts` has each class's
    frequency in the training data; frequent classes are fitted more closely. Give `ResidueHead` the same
    `moduli`.
    """
    return torch.from_numpy(fit_linear(linear, activations, counts, moduli, seed).codes)


class ColumnSum(torch.autograd.Function):
    """For each class, the sum of the rows of `table` that its `columns` name.

    `members` lists each column's classes, from `member_starts` on. `embedding_bag`'s own backward pass would
    sort `columns` to find them in every step.
    """

    generate_vmap_rule = True

    @staticmethod
    def forward(table: Tensor, columns: Tensor, _members: Tensor, _member_starts: Tensor) -> Tensor:
        return nn.functional.embedding_bag(columns, table, mode="sum")

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Tensor, ...], _output: Tensor) -> None:
        context.save_for_backward(*inputs[2:])

    @staticmethod
    def backward(context: Any, gradients: Tensor) -> tuple[Tensor, None, None, None]:
        members, starts = context.saved_tensors
        return (
            nn.functional.embedding_bag(members, gradients.contiguous(), starts, mode="sum"),
            None,
            None,
            None,
        )


class ResidueHead(nn.Module):
    """Replaces `nn.Linear(in_features, class_count)` before a softmax, with far fewer weights.

    A class's logit is its bias plus one output per modulus, selected by the residue of the class's code. It
    helps with thousands of classes, and only with learned `codes`: see `learn_codes` and `from_linear`.
    `moduli` must be pairwise coprime, and default to those of `crtlab words`.

    >>> head = ResidueHead(64, 1000, torch.arange(1000), moduli=(31, 33))
    >>> head(torch.zeros(5, 64)).shape, head.weight.shape
    (torch.Size([5, 1000]), torch.Size([64, 64]))
    """

    codes: Tensor
    columns: Tensor
    members: Tensor
    member_starts: Tensor

    def __init__(self, in_features: int, class_count: int, codes: Tensor, moduli: Moduli = None) -> None:
        super().__init__()
        self.design = build_design(in_features, class_count, moduli)
        bound = 1 / math.sqrt(in_features * len(self.moduli))  # so that the sums have `nn.Linear`'s variance
        self.weight = nn.Parameter(torch.empty(self.design.outputs, in_features).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(class_count))
        self.register_buffer("codes", torch.as_tensor(codes).clone())
        self.update_columns()
        self.register_load_state_dict_post_hook(ResidueHead.update_columns)

    @classmethod
    def from_linear(
        cls,
        linear: nn.Linear,
        activations: Tensor,
        counts: Tensor | None = None,
        moduli: Moduli = None,
        seed: int = 1,
    ) -> ResidueHead:
        """A head with the codes of `learn_codes`, and weights that approximate `linear`'s probabilities."""
        layer = fit_linear(linear, activations, counts, moduli, seed)
        head = cls(linear.in_features, linear.out_features, torch.from_numpy(layer.codes), moduli)
        with torch.no_grad():
            head.weight.copy_(torch.from_numpy(layer.table.T))
            head.bias.copy_(torch.from_numpy(layer.bias))
        return head.to(linear.weight)

    @property
    def moduli(self) -> tuple[int, ...]:
        return self.design.moduli

    def update_columns(self, _incompatible_keys: object = None) -> None:
        """Derive each class's output indices from `codes`, which `load_state_dict` may have replaced."""
        codes = validate_codes(self.codes.cpu().numpy(), self.design)
        columns = torch.from_numpy(compute_columns(codes, self.moduli)).to(self.codes.device)
        self.register_buffer("codes", self.codes.long())
        self.register_buffer("columns", columns, persistent=False)
        sorted_columns, order = columns.flatten().sort(stable=True)
        starts = torch.searchsorted(sorted_columns, torch.arange(self.design.outputs, device=columns.device))
        self.register_buffer("members", order // len(self.moduli), persistent=False)
        self.register_buffer("member_starts", starts, persistent=False)

    def sum_columns(self, table: Tensor) -> Tensor:
        return ColumnSum.apply(table, self.columns, self.members, self.member_starts)

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (…, in_features) to logits of shape (…, class_count)."""
        rows = inputs.reshape(-1, inputs.shape[-1])
        # `embedding_bag` fails on the scores of an empty batch.
        if not len(rows) or self.design.inputs <= min(len(rows), MAX_EXPANDED_WIDTH):
            return nn.functional.linear(inputs, self.sum_columns(self.weight), self.bias)
        sums = self.sum_columns(self.weight @ rows.T)
        return (sums.T.contiguous() + self.bias).view(*inputs.shape[:-1], self.design.classes)

    def extra_repr(self) -> str:
        return f"in_features={self.design.inputs}, class_count={self.design.classes}, moduli={self.moduli}"
