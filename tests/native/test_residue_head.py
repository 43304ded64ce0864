"""`crtlab.torch.ResidueHead` and `learn_codes`."""

import copy
import pickle

import pytest
import torch
from torch import nn

from crtlab.torch import ResidueHead, learn_codes
from wasm_core.errors import InputError

MODULI = (7, 8, 9)


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(1)


@pytest.mark.parametrize("length", [3, 30])  # fewer rows than inputs, and more
def test_logits_and_gradients_match_the_expanded_matrix(length):
    codes = torch.randperm(504)[:100]
    head, inputs = ResidueHead(12, 100, codes, MODULI), torch.randn(2, length, 12, requires_grad=True)
    nn.init.normal_(head.bias)
    rows = head.weight[codes % 7] + head.weight[7 + codes % 8] + head.weight[15 + codes % 9]
    expected, actual = inputs @ rows.T + head.bias, head(inputs)
    torch.testing.assert_close(actual, expected)
    leaves = (inputs, head.weight, head.bias)
    torch.testing.assert_close(
        *(torch.autograd.grad(logits.square().mean(), leaves) for logits in (actual, expected))
    )


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
@pytest.mark.parametrize("shape", [(12,), (0, 12), (4, 12)])
def test_it_takes_the_shapes_and_types_that_a_linear_layer_does(shape, dtype):
    logits = ResidueHead(12, 100, torch.arange(100), MODULI).to(dtype)(torch.ones(shape, dtype=dtype))
    assert (logits.shape, logits.dtype) == ((*shape[:-1], 100), dtype)


@pytest.mark.parametrize("row_count", [3, 30])
def test_it_trains_under_autocast_and_with_unused_columns(row_count):
    head, inputs = ResidueHead(12, 4, torch.arange(4), MODULI), torch.randn(row_count, 12)
    (expected,) = torch.autograd.grad(head(inputs).mean(), head.weight)
    with torch.autocast("cpu"):
        loss = head(inputs).mean()
    torch.testing.assert_close(torch.autograd.grad(loss, head.weight)[0], expected, atol=0.01, rtol=0)
    assert expected.any(dim=1).tolist() == [column < 4 for modulus in MODULI for column in range(modulus)]


def test_a_state_dict_carries_the_codes():
    trained, fresh = (ResidueHead(12, 100, torch.randperm(504)[:100], MODULI) for _ in range(2))
    fresh, inputs = pickle.loads(pickle.dumps(copy.deepcopy(fresh))), torch.randn(4, 12)
    fresh.load_state_dict(trained.state_dict())
    assert list(trained.state_dict()) == ["weight", "bias", "codes"]
    assert torch.equal(fresh(inputs), trained(inputs))


def test_learned_codes_train_to_a_lower_loss_than_arbitrary_ones():
    teacher, inputs = nn.Linear(8, 200), 4 * torch.randn(500, 8)
    targets = teacher(inputs).softmax(dim=1).detach()
    entropy = -(targets * targets.log()).sum(dim=1).mean()

    def train_head(head, step_count):
        optimiser = torch.optim.Adam(head.parameters(), 0.02)
        for _ in range(step_count):
            optimiser.zero_grad()
            (loss := nn.functional.cross_entropy(head(inputs), targets)).backward()
            optimiser.step()
        return loss - entropy

    learned, arbitrary = (
        train_head(ResidueHead(8, 200, codes, MODULI), 60)
        for codes in (learn_codes(teacher, inputs, moduli=MODULI), torch.arange(200))
    )
    assert learned < 0.6 * arbitrary
    assert train_head(ResidueHead.from_linear(teacher, inputs, moduli=MODULI), 1) < 0.6 * arbitrary


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"activations": torch.ones(5, 7)}, "rows of 8 values"),
        ({"activations": torch.full((5, 8), torch.nan)}, "activations holds NaN"),
        ({"counts": -torch.ones(100)}, "none negative"),
        ({"moduli": (10, 12)}, "coprime"),
        ({"moduli": (3, 5)}, "too few"),
    ],
)
def test_bad_input_names_its_cause(changes, cause):
    with pytest.raises(InputError, match=cause):
        learn_codes(nn.Linear(8, 100), **{"activations": torch.ones(5, 8)} | changes)


def test_duplicate_codes_are_refused():
    with pytest.raises(InputError, match="same code"):
        ResidueHead(8, 100, torch.zeros(100, dtype=torch.int64))


def test_learn_codes_accepts_arrays_and_lists():
    linear, activations, counts = torch.nn.Linear(8, 30), torch.randn(50, 8), torch.arange(30)
    expected = learn_codes(linear, activations, counts)
    assert torch.equal(learn_codes(linear, activations.numpy(), counts.tolist()), expected)
