"""The kernel language itself, on both targets, against NumPy."""

import re
from typing import NamedTuple

import numpy as np
import pytest

from shaders import emit
from shaders.kernel import kernel
from shaders.language import (
    WORKGROUP_SIZE,
    Array,
    Number,
    across,
    average_bytes,
    convert,
    exp,
    f32,
    f64,
    i16,
    i32,
    lane_sums,
    lanes,
    log,
    on_gpu,
    parallel,
    private,
    quotient,
    reinterpret,
    shared,
    sqrt,
    swizzle,
    u8,
    u16,
    u32,
    u64,
    vec,
    where,
    workgroups,
)
from wasm_core import api, backends


@pytest.fixture(params=["cpu", "gpu"])
def workspace(request):
    return backends.cpu() if request.param == "cpu" else request.getfixturevalue("gpu")


def run_kernel(workspace, function, *arguments, times=1):
    """Run the kernel, and return its last array argument."""
    bound_arguments = [workspace.array(item) if isinstance(item, np.ndarray) else item for item in arguments]
    workspace.run(function(*bound_arguments), times=times)
    return api.finish(workspace.read([item for item in bound_arguments if isinstance(item, Array)][-1]))


@kernel()
def count_collatz_steps(steps: Array[i32], count: int) -> None:
    for i in parallel(count):
        n = i + 1
        step_count = 0
        while True:
            if n == 1:
                break
            step_count += 1
            if n % 2 == 0 and not n < 0:
                n //= 2
                continue
            n = 3 * n + 1
        steps[i] = step_count


def test_control_flow(workspace):
    assert run_kernel(workspace, count_collatz_steps, np.zeros(27, np.int32), 27)[[0, 5, 6, 26]].tolist() == [
        0,
        8,
        16,
        111,
    ]


@kernel()
def apply_integer_operations(a: Array[i32], out: Array[i32]) -> None:
    for i in parallel(range(0, 8, 4)):
        x = a.load(i)
        out.store(i, quotient(x, 7))
        out.store(8 + i, where(x > 0, x >> 1, abs(x) ^ 5))
        out.store(16 + i, convert(convert(x, f32) * 0.5, i32))
        out.store(24 + i, x * 2**30 - (x - (x << 2)))
        out[32 + i // 4] = max(a[i] - (a[i + 1] - a[i + 2]), -a[i + 3]) + i32(u32(a[i]) >> 31)


def test_integers_truncate_and_wrap(workspace):
    a = np.array([-15, 15, -1, 0, 99, -100, 6, -7], np.int32)
    scalars = [max(p - (q - r), -s) + (p < 0) for p, q, r, s in a.reshape(2, 4)]
    parts = [
        np.trunc(a / 7),
        np.where(a > 0, a >> 1, abs(a) ^ 5),
        np.trunc(a / 2),
        a * 2**30 + 3 * a,
        scalars,
    ]
    assert (
        run_kernel(workspace, apply_integer_operations, a, np.zeros(34, np.int32)).tolist()
        == np.concatenate(parts).tolist()
    )


@kernel(divisor=(2, 3, 4, 7, 641, 1000, 2**30, 2**31 - 1))
def divide(values: Array[i32], count: int, divisor: int) -> None:
    for i in parallel(range(0, count, 4)):
        values.store(i, quotient(values.load(i), divisor))


@pytest.mark.parametrize("divisor", [key[1] for key in divide.variants])
def test_division_by_a_constant_is_exact(divisor):
    random_values = np.random.default_rng(0).integers(-(2**31), 2**31, 5000)
    edges = [
        item // divisor * divisor + step
        for item in (random_values, 0, 2**31 - 1, -(2**31))
        for step in (-1, 0, 1)
    ]
    x = np.clip(np.concatenate([random_values, *edges, -(2**31), 2**31 - 1], axis=None), -(2**31), 2**31 - 1)
    actual = run_kernel(backends.cpu(), divide, x.astype(np.int32), len(x), divisor)
    assert np.array_equal(actual, np.sign(x) * (np.abs(x) // divisor))


@kernel(numbers=("f32", "f64"), name=("exp", "log", "sqrt"))
def apply_elementary_function(values: Array[Number], count: int, name: str) -> None:
    function = exp if name == "exp" else log if name == "log" else sqrt
    for i in parallel(range(0, count, lanes())):
        values.store(i, function(values.load(i)))
    for _ in parallel(1):
        values[count] = function(values[count])


@pytest.mark.parametrize("name", ["exp", "log", "sqrt"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 4e-7), (np.float64, 1e-15)])
def test_elementary_functions_are_accurate_on_the_cpu(name, dtype, tolerance):
    x = np.linspace(-79, 79, 4001)
    x = (x if name == "exp" else np.exp(x)).astype(dtype)
    actual = run_kernel(backends.cpu(), apply_elementary_function, x, 4000, name)
    np.testing.assert_allclose(actual, getattr(np, name)(x.astype(np.float64)), rtol=tolerance, atol=0)


class Matrix(NamedTuple):
    cells: Array[f32]
    width: int

    def get_row(self, index: int) -> Array[f32]:
        return self.cells[index * self.width :]


@kernel()
def sum_rows(cells: Array[f32], sums: Array[f32], jobs: int) -> None:
    partial = shared(f32, 4)
    for job in workgroups(jobs):
        matrix = Matrix(cells[16 * job :], 4)
        for _ in parallel(1):
            partial.store(0, lane_sums([matrix.get_row(i).load(0) for i in range(4)]))
        for i in parallel(4):
            first, second = partial[3 - i], across(partial.load(0) * vec(1, 0, 0, 1))
            first, second = second, first
            sums[4 * job + i] += second - first


def test_workgroups_share_memory_between_phases_and_calls_repeat(workspace):
    cells = np.random.default_rng(0).integers(100, size=(50, 4, 4)).astype(np.float32)
    rows = cells.sum(axis=2)
    actual = run_kernel(workspace, sum_rows, cells, np.zeros(200, np.float32), 50, times=3)
    assert np.array_equal(actual.reshape(50, 4), 3 * (rows[:, ::-1] - rows[:, [0]] - rows[:, [3]]))


@kernel()
def sum_with_private_totals(values: Array[i32], sums: Array[i32], chunk_count: int) -> None:
    invocation_count = WORKGROUP_SIZE if on_gpu() else 1
    total = private(i32, 1)
    totals = shared(i32, invocation_count)
    for job in workgroups(2):
        for _ in parallel(invocation_count):
            total[0] = 0
        for chunk in range(chunk_count):
            for invocation in parallel(invocation_count):
                for i in range(invocation, 100, invocation_count):
                    total[0] += values[(job * chunk_count + chunk) * 100 + i]
        for invocation in parallel(invocation_count):
            totals[invocation] = total[0]
        for _ in parallel(1):
            for invocation in range(invocation_count):
                sums[job] += totals[invocation]


def test_private_memory_persists_between_phases(workspace):
    values = np.random.default_rng(0).integers(1000, size=(2, 300), dtype=np.int32)
    actual = run_kernel(workspace, sum_with_private_totals, values, np.zeros(2, np.int32), 3)
    assert np.array_equal(actual, values.sum(axis=1))


@kernel()
def reverse_rows(values: Array[i32], row_count: int, width: int) -> None:
    copy = private(i32, 12)
    for row in parallel(row_count):
        for half, i in parallel(range(0, 12, 6), 6):  # constant extents, so it is unrolled
            copy[half + i] = values[row * width + half + i]
        for i in parallel(width):
            values[row * width + i] = copy[width - 1 - i]


def test_a_nested_phase_runs_on_one_invocation(workspace):
    values = np.arange(1200, dtype=np.int32).reshape(100, 12)
    assert np.array_equal(run_kernel(workspace, reverse_rows, values, 100, 12), values[:, ::-1].ravel())


@kernel(aligned=True)
def reverse_vectors(values: Array[f32], gains: Array[f32], results: Array[f32]) -> None:
    staged = shared(f32, WORKGROUP_SIZE)
    for _ in workgroups(1):
        for i in parallel(range(0, WORKGROUP_SIZE, lanes())):
            staged.store(i, values.load(i) * gains[i + 1])
        for i in parallel(range(0, WORKGROUP_SIZE, lanes())):
            results.store(i, staged[WORKGROUP_SIZE - lanes() :].load(-i))


def test_an_aligned_kernel_keeps_vectors_whole_except_in_an_array_with_scalar_access(workspace):
    values, gains = np.random.default_rng(0).standard_normal((2, WORKGROUP_SIZE), np.float32)
    results = run_kernel(workspace, reverse_vectors, values, gains, np.zeros_like(values))
    assert np.array_equal(results.reshape(-1, 4)[::-1], values.reshape(-1, 4) * gains[1::4, None])
    source = emit.to_wgsl(*reverse_vectors.variants.values())
    assert re.findall(r"(\w+): array<vec4", source) == ["values", "results", "staged"]


def test_a_view_aliases_its_array(workspace):
    array = workspace.zeros(80, np.int32)
    view = workspace.view(array, 64, 12)
    workspace.write(view, np.arange(12))
    workspace.run(reverse_rows(view, 1, 12))
    assert api.finish(workspace.read(view)).tolist() == [*range(11, -1, -1)]
    assert api.finish(workspace.read(array)).tolist() == [*[0] * 64, *range(11, -1, -1), *[0] * 4]
    for start, length in ((4, 4), (64, 17), (-64, 4)):
        with pytest.raises(IndexError, match=f"start={start}"):
            workspace.view(array, start, length)


@kernel()
def fill_then_reverse(target: Array[i32], loop: Array[i32], count: int) -> None:
    for row, column in parallel(count, range(2, 9, 3)):
        target[3 * row + column // 3] = row * column
    for i in parallel(3 * count):
        loop[i] = target[3 * count - 1 - i]


def test_phases_follow_one_another_and_reserved_words_are_renamed(workspace):
    actual = run_kernel(
        workspace, fill_then_reverse, np.zeros(6000, np.int32), np.zeros(6000, np.int32), 2000
    )
    assert np.array_equal(actual[::-1], np.outer(np.arange(2000), [2, 5, 8]).ravel())


@kernel(gpu=False)
def mix_wide_and_narrow_types(
    text: Array[u8], signed: Array[i16], unsigned: Array[u16], out: Array[u64], scale: f64
) -> None:
    state: u64 = 0xCBF29CE484222325
    remaining_text = text
    for _ in range(20):
        state = (state ^ u64(remaining_text[0])) * 0x100000001B3
        remaining_text = remaining_text[1:]
    out[0] = state
    unsigned[1] = 70_000
    out[1] = u64(f64(across(text.load(1) + signed.load(0) + unsigned.load(0))) * scale)


def test_cpu_only_types():
    text, state = np.arange(236, 256, dtype=np.uint8), 0xCBF29CE484222325
    for byte in text.tolist():
        state = (state ^ byte) * 0x100000001B3 % 2**64
    arrays = (text, np.full(4, -5, np.int16), np.full(4, 60_000, np.uint16), np.zeros(2, np.uint64))
    total = 237 + 238 + 239 + 240 - 20 + 3 * 60_000 + 70_000 % 2**16
    assert run_kernel(backends.cpu(), mix_wide_and_narrow_types, *arrays, 2.0**30).tolist() == [
        state,
        total * 2**30,
    ]


@kernel()
def use_python_semantics(out: Array[i32], count: int) -> None:
    for i in parallel(range(count, 0, -2)):
        out[i] = i
    for row, column in parallel(range(9, count), range(8, count)):
        out[0] = row + column
    for _ in parallel(1):
        grid = [[0, 0], [0, 0]]
        row = grid[1]
        row[0] += count
        total = count
        for item in (total, total + 1):
            total += item
        out.store(8, vec(grid[1][0], total, (lanes() - 4) or 7, 0) + convert(vec(count) > 0, i32))


def test_ranges_lists_and_booleans_have_python_semantics(workspace):
    actual = run_kernel(workspace, use_python_semantics, np.zeros(12, np.int32), 5)
    assert actual.tolist() == [0, 1, 0, 3, 0, 5, 0, 0, 6, 17, 8, 1]


def mix_types(a: Array[f32], n: int) -> None:
    for i in parallel(n):
        a[i] = a[i] + n


def leak_block_variable(a: Array[f32], n: int) -> None:
    for i in parallel(n):
        if i > 0:
            x = a[i]
        a[i] = x


def store_outside_phase(a: Array[f32]) -> None:
    a[0] += 1


def raise_exception(a: Array[f32]) -> None:
    raise ValueError


def branch_in_python(a: Array[i32]) -> None:
    for i in parallel(1):
        a[i] = 1 if any(a[k] > 0 for k in range(2)) else 0


def join_numbers_with_and(a: Array[i32]) -> None:
    for i in parallel(1):
        a[i] = a[1] and a[2]


def add_booleans(a: Array[i32]) -> None:
    for i in parallel(1):
        a[i] = i32((a[1] > 0) + (a[2] > 0))


def overflow_literal(a: Array[i32]) -> None:
    for i in parallel(1):
        a[i] = i32(a[i] < 2**31)


def shadow_loop_variable(a: Array[i32]) -> None:
    i = 0
    for i in parallel(4):
        a[i] = i


def append_to_list(a: Array[i32]) -> None:
    seen = [0]
    for i in parallel(4):
        seen.append(a[i])


def increment_first(a: Array[i32]) -> int:
    a[0] += 1
    return a[0]


def write_during_read(a: Array[i32]) -> None:
    for i in parallel(1):
        a[i] = a[0] + increment_first(a)


def nest_workgroups(a: Array[i32]) -> None:
    for i in parallel(4):
        for job in workgroups(4):
            a[i] = job


def break_phase(a: Array[i32]) -> None:
    for i in parallel(4):
        if a[i] > 0:
            break


def reduce_across_phase(a: Array[i32]) -> None:
    total = 0
    for i in parallel(4):
        total += a[i]


def read_before_dispatch(a: Array[i32]) -> None:
    first = a[0]
    for i in parallel(4):
        a[i] -= first


def read_before_phase(a: Array[i32]) -> None:
    for job in workgroups(1):
        first = a[job]
        for i in parallel(4):
            a[i] -= first


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (mix_types, "expected f32, not i32"),
        (leak_block_variable, "`x` has no value"),
        (store_outside_phase, "outside parallel"),
        (branch_in_python, "known only at run time"),
        (join_numbers_with_and, "join comparisons"),
        (add_booleans, "a comparison is not a number"),
        (overflow_literal, "does not fit i32"),
        (shadow_loop_variable, "`i` is in use"),
        (append_to_list, "no `append`"),
        (write_during_read, "a statement of its own"),
        (nest_workgroups, "inside another phase"),
        (break_phase, "cannot break"),
        (reduce_across_phase, "its own `total`"),
        (read_before_dispatch, "would race"),
        (read_before_phase, "would race"),
        (raise_exception, "not in the kernel language"),
    ],
)
def test_errors_name_their_cause_and_source_line(function, cause):
    with pytest.raises(emit.KernelError, match=f"(?s){cause}.*in {function.__name__}, line \\d+"):
        emit.to_wgsl(next(iter(kernel()(function).variants.values())))


def test_an_array_of_the_wrong_type_is_rejected():
    with pytest.raises(TypeError, match="steps must be an array of i32"):
        count_collatz_steps(backends.cpu().zeros(4, np.float32), 4)


@kernel()
def run_long_loop(out: Array[u32], iteration_count: int) -> None:
    for i in parallel(1):
        for _ in range(iteration_count):
            out[i] = out[i] * 5 + 1


def test_a_driver_that_exits_loops_early_never_gives_a_wrong_result(gpu):
    expected = run_kernel(backends.cpu(), run_long_loop, np.zeros(1, np.uint32), 100_000)
    try:
        actual = run_kernel(gpu, run_long_loop, np.zeros(1, np.uint32), 100_000)
    except backends.GpuUnavailable:
        actual = None
    assert actual is None or actual == expected
    assert run_kernel(gpu, run_long_loop, np.zeros(1, np.uint32), 2) == 6


@kernel(gpu=False)
def combine_bytes(table: Array[i32], indices: Array[i32], floats: Array[f32], out: Array[i32]) -> None:
    out.store(0, swizzle(table.load(0), indices.load(0)))
    out.store(4, average_bytes(table.load(0), indices.load(0)))
    out.store(8, reinterpret(floats.load(0), i32))


def test_byte_operations_agree_with_numpy():
    table, floats = np.arange(255, 0, -16, dtype=np.uint8), np.float32([1, -2.5, 0, np.inf])
    indices = np.uint8([*range(15, 1, -1), 128, 0])
    out = np.zeros(12, np.int32)
    actual = run_kernel(
        backends.cpu(), combine_bytes, table.view(np.int32), indices.view(np.int32), floats, out
    )
    expected = [np.where(indices < 16, table[indices % 16], 0), (table.astype(int) + indices + 1) // 2]
    np.testing.assert_array_equal(actual.view(np.uint8).reshape(3, 16), [*expected, floats.view(np.uint8)])


@kernel(gpu=False)
def increment_unaligned_word(values: Array[u8]) -> None:
    reinterpret(values[1:], u32)[1] += 1


def test_reinterpreted_view_aliases_the_same_bytes():
    actual = run_kernel(backends.cpu(), increment_unaligned_word, np.full(10, 255, np.uint8))
    assert actual.tolist() == [255] * 5 + [0] * 4 + [255]
