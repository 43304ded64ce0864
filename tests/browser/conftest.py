"""A built site, served under a sub-path, and visitors to it in Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright

from site_builder.build import build
from tests.browser.hosting import host_site
from tests.browser.visitor import TIMEOUT_MS, Visitor
from tests.provision import CHROMIUM_FLAGS, find_chromium, find_headless_shell

# Optimise only the hottest WebAssembly. By default, optimising Pyodide takes a quarter of the CPU time.
TIERING_FLAG = "--js-flags=--wasm-tiering-budget=1000000000"

expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="session")
def site_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("www") / "some" / "where"
    build(directory)
    return directory


@pytest.fixture(scope="session")
def site(site_directory):
    with host_site(site_directory) as host:
        yield host.url


@pytest.fixture(scope="session")
def playwright():
    with sync_playwright() as driver:
        yield driver


@pytest.fixture(scope="session")
def browser(playwright):
    executable = find_headless_shell() or find_chromium()
    return playwright.chromium.launch(executable_path=executable, args=[*CHROMIUM_FLAGS, TIERING_FLAG])


@pytest.fixture
def new_visitor(browser, site):
    """A factory of visitors with separate storage. A script error or an off-site request fails the test."""
    visitors = []

    def create_visitor(service_workers="block", **options):
        visitors.append(Visitor(browser.new_context(service_workers=service_workers, **options), site))
        return visitors[-1]

    yield create_visitor
    for visitor in visitors:
        visitor.context.close()
    assert [problem for visitor in visitors for problem in visitor.errors] == []


@pytest.fixture
def visitor(new_visitor):
    return new_visitor()
