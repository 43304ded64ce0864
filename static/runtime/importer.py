"""A meta path finder that downloads a package's archive from the site on first import.

This module is part of the memory snapshot, so it cannot import `browser_host` until that is restored.
"""

import random
import sys
from compression import zstd
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path
from zipimport import zipimporter

ARCHIVE_NAMES: set[str] = set()


@cache
def install_archive(name: str) -> str:
    """Return the path of the archive's zip file."""
    import browser_host

    path = f"/lib/{name}.zip"
    Path(path).write_bytes(zstd.decompress(browser_host.fetchArchive(name).to_bytes()))
    return path


class SiteFinder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        parts = name.split(".")
        archive_name = ".".join(parts[:2]) if ".".join(parts[:2]) in ARCHIVE_NAMES else parts[0]
        if archive_name not in ARCHIVE_NAMES:
            return None
        importer = zipimporter("/".join([install_archive(archive_name), *parts[:-1]]))
        if spec := importer.find_spec(name):
            return spec
        try:
            library = importer.get_data(f"{'/'.join(parts)}.so")
        except OSError:
            return None
        Path(f"/lib/{name}.so").write_bytes(library)
        return spec_from_file_location(name, f"/lib/{name}.so")


def resume(archive_names: str) -> None:
    """Call once after the snapshot is restored. `archive_names` is separated by spaces."""
    ARCHIVE_NAMES.update(archive_names.split())
    sys.meta_path.insert(0, SiteFinder)
    random.seed()  # otherwise every worker would continue from the snapshot's state
