"""Runs this machine's own Chromium for the length of a block. The tests use it too."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, sync_playwright

PROGRAM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
PATIENCE_MS = 240_000


@contextmanager
def chromium(webgl: bool = False) -> Iterator[Browser]:
    """With no graphics card, as on many readers' machines. OHIF needs WebGL, which is then emulated."""
    options = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"] if webgl else ["--disable-gpu"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=PROGRAM, args=options)
        try:
            yield browser
        finally:
            browser.close()


def settle(page: Page) -> None:
    """Wait until the reader's page has drawn every view finely, or says why it cannot."""
    page.wait_for_selector("body[aria-busy=false], #loading.error", timeout=PATIENCE_MS)
