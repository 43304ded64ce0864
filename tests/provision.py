"""Install missing browsers and a software Vulkan driver from Debian, or else Chromium from Playwright."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import Browser, Playwright

CHROMIUM_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
FIREFOX_NAMES = ("firefox-esr", "firefox")
CHROMIUM_FLAGS = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader", "--disable-quic"]


def find_executable(names):
    return next(filter(None, map(shutil.which, names)), None)


def find_chromium():
    return find_executable(CHROMIUM_NAMES)


def find_headless_shell():
    """Chromium without its user interface, which takes half the CPU time to open a context."""
    return find_executable(("chromium-headless-shell", "chrome-headless-shell"))


def find_firefox():
    return find_executable(FIREFOX_NAMES)


def find_webkit():
    """WebKitGTK's MiniBrowser, if Xvfb is also installed: it has no headless mode."""
    if not (shutil.which("xvfb-run") and shutil.which("xauth")):
        return None
    return next(Path("/usr/lib").glob("*/webkit*gtk-*/MiniBrowser"), None)


def has_software_vulkan():
    return sys.platform != "linux" or any(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))


def launch(playwright: Playwright, flags: list[str] = CHROMIUM_FLAGS) -> Browser:
    """Without a system Chromium, `executable_path` is None and Playwright uses its own download."""
    return playwright.chromium.launch(executable_path=find_chromium(), args=flags)


# Maps Debian package names to a function that detects whether they are installed.
REQUIREMENTS = {
    ("chromium",): find_chromium,
    ("chromium-headless-shell",): find_headless_shell,
    ("firefox-esr",): find_firefox,
    ("webkit2gtk-driver", "xvfb", "xauth"): find_webkit,
    ("mesa-vulkan-drivers",): has_software_vulkan,
}


def list_missing_packages():
    return [package for packages, detect in REQUIREMENTS.items() if not detect() for package in packages]


def main():
    if (packages := list_missing_packages()) and shutil.which("apt-get") and os.geteuid() == 0:
        environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        subprocess.run(
            ["apt-get", "install", "-qq", "--no-install-recommends", *packages], check=False, env=environment
        )
    if not find_chromium():
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    if packages := list_missing_packages():
        print(f"Tests are skipped or slower without these Debian packages: {' '.join(packages)}")


if __name__ == "__main__":
    main()
