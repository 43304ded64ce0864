"""A code's decoder as a kernel, on the CPU or the GPU, for codes whose numbers fit 32 bits."""

from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaders.kernel import Call
from shaders.kernels import code as kernels
from shaders.language import Array
from wasm_core.backends import Workspace
from wasm_core.errors import InputError
from wasm_core.faults.code import Code, Decoded
from wasm_core.ring import Ring


def order_moduli(code: Code, basis: Ring) -> tuple[int, ...]:
    """The live moduli, starting with those of `basis`."""
    return (*basis.moduli, *(modulus for modulus in code.alive if modulus not in basis.moduli))


def build_plans(code: Code) -> NDArray[np.uint32]:
    orders = (Ring(order_moduli(code, basis)) for basis in code.bases)
    entries = [
        (code.ring.moduli.index(modulus), modulus, 2**16 % modulus, inverse)
        for order in orders
        for modulus, inverse in zip(order.moduli, order.inverses, strict=True)
    ]
    return np.array(entries, np.uint32)


def build_fast_plan(code: Code) -> NDArray[np.uint32]:
    """The constants of the fast path, modulo 2^32. It is empty unless every live modulus is odd."""
    if not code.bases or any(modulus % 2 == 0 for modulus in code.alive):
        return np.zeros(0, np.uint32)
    basis, scale = code.bases[0], 2**kernels.FRACTION_BITS
    # The offset centres the valid range between two multiples of the product, for the most tolerance.
    offset = scale * (basis.size - code.size) // (2 * basis.size)
    words = [basis.size, offset, (2**32 - kernels.MAX_MODULUS) // max(code.alive)]
    for modulus, coefficient in zip_longest(order_moduli(code, basis), basis.coefficients, fillvalue=0):
        channel, fraction = code.ring.moduli.index(modulus), round(scale * coefficient / basis.size)
        words += [channel, modulus - 1, pow(modulus, -1, 2**32), coefficient, fraction]
    return np.array([word % 2**32 for word in words], np.uint32)


def unpack_blamed_channels(statuses: NDArray[np.uint32], channel_count: int) -> NDArray[np.bool_]:
    """Unpack the kernel's status bits into one row per channel."""
    return np.array([statuses & np.uint32(1 << channel) != 0 for channel in range(channel_count)])


class Decoder:
    def __init__(self, workspace: Workspace, code: Code) -> None:
        moduli = code.ring.moduli
        if code.size >= 2**32 or max(moduli) > kernels.MAX_MODULUS or len(moduli) > kernels.MAX_CHANNELS:
            raise InputError(
                f"The kernel takes a range below 2³² and up to {kernels.MAX_CHANNELS} moduli of at most "
                f"{kernels.MAX_MODULUS:,}. Code.decode takes any."
            )
        self.workspace, self.code, self.plans = workspace, code, workspace.array(build_plans(code))
        self.fast_plan = workspace.array(build_fast_plan(code))

    def build_call(self, words: Array[Any], values: Array[Any], statuses: Array[Any], count: int) -> Call:
        code = self.code
        shape = (len(code.bases), len(code.alive), code.basis_size, code.corrects, code.size)
        arrays = (words, self.plans, self.fast_plan, values, statuses)
        return kernels.decode(*arrays, count, *shape, self.fast_plan.length > 0)

    async def decode(self, words: NDArray[Any]) -> Decoded:
        """Equivalent to `Code.decode`, for residues that fit 32 bits."""
        workspace, shape, count = self.workspace, words.shape[1:], words[0].size
        values, statuses = workspace.zeros(count, np.uint32), workspace.zeros(count, np.uint32)
        workspace.run(
            self.build_call(workspace.array(words.astype(np.uint32, copy=False)), values, statuses, count)
        )
        status_values = (await workspace.read(statuses)).reshape(shape)
        numbers = (await workspace.read(values)).reshape(shape).astype(np.int64)
        return Decoded(
            numbers, unpack_blamed_channels(status_values, len(words)), status_values == kernels.REFUSED
        )
