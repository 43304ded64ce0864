"""Text models, word models, and the residue head in PyTorch."""

from functools import partial
from pathlib import Path
from typing import Any

from bench import inputs
from bench.timings.feature import Feature, Workloads, prepare_route
from site_builder import samples
from wasm_core import api

BOOK = "moby-dick.txt"
HEAD_WIDTH, HEAD_BATCH = 64, 256


def read_text(kilobytes: int) -> bytes:
    """The start of the book, or its words in random order if it is too short."""
    book, size = samples.read(BOOK), 1000 * kilobytes
    return book[:size] if size <= len(book) else inputs.shuffle_words(book, size)


def prepare_file(route: str, command: str, kilobytes: int, directory: Path, **settings: Any) -> Workloads:
    return prepare_route(directory, route, settings, f"{command} {{file}}", file=read_text(kilobytes))


def prepare_words(kilobytes: int, directory: Path, **settings: Any) -> Workloads:
    return prepare_route(directory, "data.words", settings, "words {text}", text=read_text(kilobytes))


def prepare_word_prediction(kilobytes: int, directory: Path) -> Workloads:
    model = api.call("data.words", {"epochs": 1}, text=read_text(200))["model"]
    command = "predict {model} {table} --out {out}"
    return prepare_route(directory, "data.predict", {}, command, model=model, table=read_text(kilobytes))


def prepare_code_learning(class_count: int, _directory: Path) -> Workloads:
    import torch

    from crtlab.torch import learn_codes

    torch.manual_seed(0)
    linear, activations = torch.nn.Linear(HEAD_WIDTH, class_count), torch.randn(4096, HEAD_WIDTH)
    return Workloads(partial(learn_codes, linear, activations))


def prepare_head_step(class_count: int, _directory: Path) -> Workloads:
    import torch

    from crtlab.torch import ResidueHead

    torch.manual_seed(0)
    head = ResidueHead(HEAD_WIDTH, class_count, torch.randperm(class_count))
    rows, labels = torch.randn(HEAD_BATCH, HEAD_WIDTH), torch.randint(class_count, (HEAD_BATCH,))
    return Workloads(lambda: torch.nn.functional.cross_entropy(head(rows), labels).backward())


KILOBYTES, FILE_SIZES, CLASS_COUNTS = "{:,} kB", (20, 10_000), (4000, 40_000)
FEATURES = [
    Feature("entropy", "Entropy", KILOBYTES, FILE_SIZES, partial(prepare_file, "text.entropy", "entropy")),
    Feature("kneser-ney", "Kneser-Ney", KILOBYTES, FILE_SIZES, partial(prepare_file, "text.predict", "text")),
    Feature(
        "mix", "`mix`", KILOBYTES, FILE_SIZES, partial(prepare_file, "text.predict", "text", model="mix")
    ),
    Feature("words-train", "Train a word model", KILOBYTES, (20, 1000), prepare_words),
    Feature(
        "words-controls",
        "Compare it with its controls",
        KILOBYTES,
        (10, 100),
        partial(prepare_words, head="controls"),
    ),
    Feature("words-predict", "Predict after each line", KILOBYTES, (100, 1000), prepare_word_prediction),
    Feature("head-codes", "`learn_codes`", "{:,} classes", CLASS_COUNTS, prepare_code_learning),
    Feature(
        "head-step", "`ResidueHead`, forward and backward", "{:,} classes", CLASS_COUNTS, prepare_head_step
    ),
]
