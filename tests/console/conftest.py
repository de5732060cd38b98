import json
import os
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def links(guarded):
    """The login links of a running `cedargate console`, as it prints them."""
    command = [sys.executable, "-m", "cedargate", "console", "--json"]
    with subprocess.Popen(command, cwd=guarded.workspace, env=guarded.env, stdout=subprocess.PIPE) as console:
        try:
            yield (json.loads(line)["url"] for line in console.stdout)
        finally:
            console.terminate()


@pytest.fixture
def link(links):
    return next(links)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        assert not os.environ.get("CI"), "CI must have Chromium"
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser, link):
    """Logged in. The test fails if a script fails, a dialog opens or anything is fetched from elsewhere."""
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda request: request.url.startswith(link.partition("#")[0]) or faults.append(request.url))
        page.goto(link)
        page.get_by_role("navigation").wait_for()
        yield page
    assert faults == []
