"""The credits page: the third-party code, fonts and data that the site ships."""

import json
import re
import sysconfig
from collections.abc import Iterator
from email import message_from_bytes
from pathlib import Path
from typing import NamedTuple

from site_builder import scripts
from site_builder.archives import read_archives
from site_builder.pages import Page
from site_builder.runtime import REQUIREMENTS
from site_builder.tools import download_browser_wheels, install_npm_packages

LICENCE_FILE_PATTERN = re.compile(r"(^|/)(licen[sc]e|copying|notice)[^/]*$", re.IGNORECASE)


class Credit(NamedTuple):
    name: str
    licence: str
    text: str


def read_licence_files(directory: Path) -> str:
    paths = [path for path in sorted(directory.iterdir()) if LICENCE_FILE_PATTERN.search(path.name)]
    return "\n\n".join(path.read_text("utf-8") for path in paths)


def read_npm_credits() -> Iterator[Credit]:
    for name in json.loads((scripts.build_bundle() / "packages.json").read_bytes()):
        directory = install_npm_packages() / name
        manifest = json.loads((directory / "package.json").read_bytes())
        yield Credit(f"{name} {manifest['version']}", manifest["license"], read_licence_files(directory))


def read_wheel_credits() -> Iterator[Credit]:
    for wheel in download_browser_wheels(REQUIREMENTS):
        files = {name: data for name, data in read_archives([wheel]).items() if ".dist-info/" in name}
        metadata = message_from_bytes(next(files[name] for name in files if name.endswith("/METADATA")))
        text = b"\n\n".join(files[name] for name in files if LICENCE_FILE_PATTERN.search(name)).decode()
        licence = (metadata["License-Expression"] or metadata["License"] or "as below").splitlines()[0]
        yield Credit(f"{metadata['Name']} {metadata['Version']}", licence, text)


def create_credits_page() -> Page:
    pyodide_notice = "Pyodide's source and licence are at https://github.com/pyodide/pyodide"
    credits = [
        Credit("Pyodide", "MPL-2.0", pyodide_notice),
        Credit("Python", "PSF-2.0", read_licence_files(Path(sysconfig.get_path("stdlib")))),
        *read_wheel_credits(),
        *read_npm_credits(),
    ]
    return Page("credits/", "Credits", "The data, code and fonts that this site includes.", context=credits)
