"""Guards of files and of PyTorch models. Damage is one overwritten word in every `DAMAGE_SPACING` bytes."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from bench.timings.feature import Feature, Workloads, bind_command, prepare_route
from crtlab import guarded_files
from wasm_core.progress import run_to_completion

MEGABYTE = 10**6
DAMAGE_SPACING = 10_000
TENSOR_BYTES = 400_000
EXIT_DAMAGED = 3


def write_random_file(megabytes: int, directory: Path) -> Path:
    path, rng = directory / "file", np.random.default_rng(0)
    with path.open("wb") as file:
        file.writelines(rng.bytes(MEGABYTE) for _ in range(megabytes))
    return path


def overwrite_words(words: Any) -> None:
    """`words` is a flat array of 32-bit values."""
    words[np.random.default_rng(1).integers(len(words), size=words.nbytes // DAMAGE_SPACING)] = 1


def write_guarded_file(megabytes: int, directory: Path, is_damaged: bool) -> tuple[Path, Path]:
    path = write_random_file(megabytes, directory)
    run_to_completion(guarded_files.create_guard(path))
    if is_damaged:
        overwrite_words(np.memmap(path, np.uint32))
    return path, guarded_files.get_guard_path(path)


def prepare_writing(megabytes: int, directory: Path) -> Workloads:
    path = write_random_file(megabytes, directory)
    run_command = bind_command("guard", path)

    def write_new_guard() -> None:
        guarded_files.get_guard_path(path).unlink(missing_ok=True)
        run_command()

    return Workloads(lambda: run_to_completion(guarded_files.create_guard(path)), write_new_guard)


def prepare_check(megabytes: int, directory: Path, is_damaged: bool) -> Workloads:
    path, guard_path = write_guarded_file(megabytes, directory, is_damaged)
    return Workloads(
        lambda: run_to_completion(guarded_files.inspect_path(path, guard_path)),
        bind_command("guard", "--check", path, expected_status=EXIT_DAMAGED * is_damaged),
    )


def prepare_repair(megabytes: int, directory: Path) -> Workloads:
    path, guard_path = write_guarded_file(megabytes, directory, is_damaged=True)
    return Workloads(
        lambda: run_to_completion(guarded_files.repair_path(path, guard_path, directory / "out")),
        bind_command("repair", path, "--out", directory / "out"),
    )


def prepare_lab(megabytes: int, directory: Path) -> Workloads:
    file = Random(0).randbytes(megabytes * MEGABYTE)
    return prepare_route(directory, "guard.repair", {"pattern": "scattered"}, file=file)


def prepare_model(call: Callable[[Any], object], megabytes: int, _directory: Path) -> Workloads:
    """`call` takes the `Guard` of a model whose tensors have `TENSOR_BYTES` each."""
    import torch

    from crtlab.torch import Guard

    torch.manual_seed(0)
    tensors = [torch.rand(TENSOR_BYTES // 4) for _ in range(megabytes * MEGABYTE // TENSOR_BYTES)]
    return Workloads(partial(call, Guard(torch.nn.ParameterList(tensors))))


def damage_and_repair(guard: Any) -> None:
    for tensor in guard.model[::10]:
        overwrite_words(tensor.detach().numpy())
    assert guard.repair()


SIZES = "{:,} MB", (100, 1000)
FEATURES = [
    Feature("guard-write", "Guard a file", *SIZES, prepare_writing),
    Feature("guard-check-intact", "Check it, intact", *SIZES, partial(prepare_check, is_damaged=False)),
    Feature("guard-check-damaged", "Check it, damaged", *SIZES, partial(prepare_check, is_damaged=True)),
    Feature("guard-repair", "Repair it", *SIZES, prepare_repair),
    Feature("guard-lab", "Guard, damage and repair", "{} MB", (10, 100), prepare_lab),
    Feature(
        "guard-torch-write", "`Guard.refresh`", *SIZES, partial(prepare_model, lambda guard: guard.refresh())
    ),
    Feature(
        "guard-torch-check", "`Guard.check`", *SIZES, partial(prepare_model, lambda guard: guard.check())
    ),
    Feature("guard-torch-repair", "`Guard.repair`", *SIZES, partial(prepare_model, damage_and_repair)),
]
