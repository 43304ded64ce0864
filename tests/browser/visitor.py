"""A page object for the site. It records script errors, CSP violations and requests to other hosts."""

from contextlib import contextmanager
from pathlib import Path

TIMEOUT_MS = 120_000


class Visitor:
    def __init__(self, context, site):
        self.context, self.site, self.errors = context, site, []
        context.set_default_timeout(TIMEOUT_MS)
        context.on("weberror", lambda error: self.errors.append(str(error.error)))
        context.on("console", self.on_console)
        context.on("request", self.on_request)
        self.page = context.new_page()

    def on_console(self, message):
        if "Content Security Policy" in message.text:
            self.errors.append(message.text)

    def on_request(self, request):
        if not request.url.startswith((self.site, "data:", "blob:", "file:")):
            self.errors.append(f"requested {request.url}")

    def open_page(self, path, state="ready"):
        self.page.goto("about:blank")
        self.page.goto(self.site + path)
        return self.wait_until_idle(state)

    def open_without_python(self, path):
        """Open `path` with an empty worker, which is much faster, for tests that run no route."""
        self.context.route(
            "**/worker.js", lambda route: route.fulfill(body="", content_type="text/javascript")
        )
        self.page.add_init_script("addEventListener('labs-mounted', () => { window.isMounted = true })")
        self.page.goto(self.site + path)
        self.page.wait_for_function("() => window.isMounted")
        return self.page

    def wait_until_idle(self, state="ready"):
        """Wait until no task is running, and assert that the page's `data-state` is `state`."""
        # A single query: a lab that scrolls into view could start between a wait and a separate read.
        actual_state = self.page.get_attribute("body[data-state=ready], body[data-state=error]", "data-state")
        assert actual_state == state, self.alert_text
        return self.page

    def set_controls(self, state="ready", within="main", **settings):
        for name, value in settings.items():
            control = self.page.locator(f"{within} [name={name}]")
            tag = control.evaluate(
                "(input) => { input.closest('details')?.setAttribute('open', ''); return input.tagName }"
            )
            if isinstance(value, bool):
                control.set_checked(value)
            elif tag == "SELECT":
                control.select_option(str(value))
            else:
                control.fill(str(value))
        self.wait_until_idle(state)

    def click_button(self, name, state="ready"):
        self.page.get_by_role("button", name=name, exact=True).click()
        self.wait_until_idle(state)

    def select_file(self, picker, data):
        self.page.set_input_files(picker, {"name": "upload", "mimeType": "text/plain", "buffer": data})

    def upload_file(self, picker, data, state="ready"):
        self.select_file(picker, data)
        self.wait_until_idle(state)

    def download_file(self, name):
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name=name).click()
        self.last_download_name = download.value.suggested_filename
        return Path(download.value.path()).read_bytes()

    def call_route(self, route, settings=None, **attachments):
        """Call `route` in the page's worker. Bytes are hex-encoded in both directions."""
        script = """async ([route, settings, attachments]) => {
            const convert = (all, f) => Object.fromEntries(Object.entries(all).map(([k, v]) => [k, f(v)]));
            const decoded = convert(attachments, (v) => (v?.hex ? Uint8Array.fromHex(v.hex) : v));
            const result = await crtlab.call(route, settings, decoded);
            return convert(result, (v) => (v instanceof Uint8Array ? { hex: v.toHex() } : v));
        }"""
        encoded = {
            key: {"hex": value.hex()} if isinstance(value, bytes) else value
            for key, value in attachments.items()
        }
        result = self.page.evaluate(script, [route, settings or {}, encoded])
        return {
            key: bytes.fromhex(value["hex"]) if isinstance(value, dict) and "hex" in value else value
            for key, value in result.items()
        }

    @contextmanager
    def delay_requests(self, url_pattern):
        """Requests that match `url_pattern` stay pending until the block ends."""
        pending_routes = []
        self.context.route(url_pattern, lambda route: pending_routes.append(route))
        yield
        while not pending_routes:
            self.page.wait_for_timeout(50)
        for route in pending_routes:
            route.continue_()
        self.context.unroute(url_pattern)

    def get_epoch(self):
        return int(self.get_text("#epoch").replace(",", ""))

    def get_text(self, selector):
        return self.page.locator(selector).inner_text()

    @property
    def alert_text(self):
        return " ".join(self.page.locator("[role=alert]").all_inner_texts()).strip()
