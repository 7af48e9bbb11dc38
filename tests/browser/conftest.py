"""One headless Chromium for all tests of pages, with the network off."""

import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="package")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda r: r.url.startswith("http") and faults.append(r.url))
    yield page
    page.close()
    assert [fault for fault in faults if not str(fault).startswith("http://127.0.0.1:")] == []


@pytest.fixture
def plain_server(page, tmp_path):
    """The address of `tmp_path` under `python -m http.server`, which sends no parts of files."""

    class WholeFiles(SimpleHTTPRequestHandler):
        def send_head(self):
            del self.headers["Range"]
            return super().send_head()

    page.context.set_offline(False)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(WholeFiles, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
