"""Synthetic inputs of any size."""

import csv
import io
from datetime import date, timedelta
from random import Random

import numpy as np


def generate_table(rows: int, columns: int, classes: int, distinct: int | None = None) -> bytes:
    """Return a CSV of Gaussian clusters, one for each class. Rows repeat after the first `distinct`."""
    random, distinct = np.random.default_rng(0), distinct or rows
    labels = random.integers(classes, size=distinct)
    values = random.normal(size=(classes, columns))[labels] + random.normal(0, 2, (distinct, columns))
    lines = (
        ",".join([*map("{:.4f}".format, row), f"kind {label}\n"])
        for row, label in zip(values, labels, strict=True)
    )
    header = ",".join([*(f"x{i}" for i in range(columns)), "label\n"])
    return header.encode() + "".join(lines).encode() * (rows // distinct)


def generate_mixed_table(rows: int) -> bytes:
    """Return a CSV of identifiers, dates, durations, amounts, limits, gaps, categories and free text."""
    random, writer = Random(0), csv.writer(file := io.StringIO())
    words = ["".join(random.choices("abcdefghijklmnop", k=6)) for _ in range(2000)]
    writer.writerow(["id", "date", "duration", "price", "level", "owner", "store", "comment", "label"])
    for row in range(rows):
        label, level = random.randrange(5), random.random()
        cells = [
            f"order-{row}",
            date(2020, 1, 1) + timedelta(random.randrange(1000) + 50 * label),
            f"{random.randrange(10) + label}:{random.randrange(60):02}",
            f"${random.lognormvariate(7 + label / 4, 1):,.2f}",
            "<0.1" if level < 0.1 else "N/A" if level > 0.95 else f"{level:.3f}",
            random.choice(["yes", "Yes", "no", "No", ""]),
            f"store {words[random.randrange(1500) + 100 * label]}",
            " ".join(random.choices(words[100 * label : 100 * label + 1000], k=random.randrange(4, 12))),
        ]
        writer.writerow([*cells, f"kind {label}"])
    return file.getvalue().encode()


def shuffle_words(book: bytes, size: int) -> bytes:
    """Return `size` bytes of words sampled from `book`."""
    words = book.split()
    return b" ".join(words[i] for i in np.random.default_rng(0).integers(len(words), size=size // 4))[:size]


def generate_layer(classes: int, width: int, seed: int = 0) -> bytes:
    """Return a linear layer's weights, as an npy file."""
    np.save(file := io.BytesIO(), np.random.default_rng(seed).standard_normal((classes, width), np.float32))
    return file.getvalue()
