"""Zip archives with stored members. One compressed stream around them is smaller than compressed members."""

import io
import zipfile
from collections.abc import Iterable
from compression import zstd
from pathlib import Path

type Files = dict[str, bytes]  # contents by relative POSIX path


def read_archives(paths: Iterable[Path]) -> Files:
    files: Files = {}
    for path in paths:
        with zipfile.ZipFile(path) as archive:
            files |= {name: archive.read(name) for name in archive.namelist()}
    return files


def create_zip(files: Files) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return buffer.getvalue()


def compress(data: bytes) -> bytes:
    return zstd.compress(data, level=19)
