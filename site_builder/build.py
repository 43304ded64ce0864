"""Assemble the static site from cached build products and rendered pages."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from site_builder import runtime, samples, scripts
from site_builder.credits import create_credits_page
from site_builder.offline import write_service_worker
from site_builder.pages import PAGES, Page, write_page
from site_builder.processes import map_in_processes
from wasm_core.errors import InputError

MARKER_FILE = ".crtlab-site"
MAX_WORKERS = 4


def copy_to_site(cache_directory: Path, site_directory: Path, subdirectory: str = "") -> str:
    """Copy a cached directory, or its `subdirectory`, and return its URL, which contains the cache digest."""
    shutil.copytree(cache_directory / subdirectory, site_directory / "files" / cache_directory.name)
    return f"files/{cache_directory.name}/"


def assemble_site(site_directory: Path, pages: Sequence[Page]) -> None:
    urls = {
        "pyodide": copy_to_site(runtime.build_pyodide(), site_directory),
        "kernels": copy_to_site(runtime.build_kernels(), site_directory),
        "samples": copy_to_site(samples.prepare_directory(), site_directory),
        "assets": copy_to_site(scripts.build_bundle(), site_directory, subdirectory="assets"),
    }
    core_url = copy_to_site(runtime.build_core(), site_directory)
    module_urls = {
        path.stem: url + path.name
        for url in (f"{urls['pyodide']}{runtime.ARCHIVE_DIRECTORY}/", core_url)
        for path in sorted((site_directory / url).iterdir())
    }
    render_page = partial(write_page, site_directory=site_directory, asset_urls=urls, module_urls=module_urls)
    # Each page runs its labs' routes.
    scripts.prerender_figures(
        list(map_in_processes(render_page, [*pages, create_credits_page()], MAX_WORKERS))
    )
    write_service_worker(site_directory)
    for name in (".nojekyll", MARKER_FILE):
        (site_directory / name).touch()


def build(output_directory: Path, pages: Sequence[Page] = PAGES) -> None:
    """Replace `output_directory` with the site. A failed build leaves the previous site unchanged."""
    is_nonempty = output_directory.exists() and (
        output_directory.is_file() or any(output_directory.iterdir())
    )
    if is_nonempty and not (output_directory / MARKER_FILE).exists():
        raise InputError(
            f"{output_directory} holds something other than a CRT Lab site, so it will not be replaced."
        )
    output_directory.mkdir(parents=True, exist_ok=True)
    if not os.access(output_directory, os.W_OK):
        raise InputError(f"{output_directory} cannot be written: it is read-only.")
    with tempfile.TemporaryDirectory() as staging_directory:
        assemble_site(Path(staging_directory), pages)
        for path in output_directory.glob("[!.]*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        shutil.copytree(staging_directory, output_directory, dirs_exist_ok=True)
        output_directory.chmod(0o755)
