"""A real Chromium against a real cluster. Any error in the browser's console fails the test."""

import os
import shutil
from collections.abc import Iterator

import pytest
from playwright.sync_api import Browser, Page, expect, sync_playwright

PASSWORD = "correct horse battery"
_QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
_PATIENCE_MS = 60_000


# Playwright holds an event loop in this thread, beside which Django refuses to use its database.
# So it must not outlive the module.
@pytest.fixture(scope="module")
def chromium() -> Iterator[Browser]:
    path = os.environ.get("MRJOBS_TEST_CHROMIUM") or shutil.which("chromium")
    if not path:
        pytest.skip("chromium is not on PATH, and MRJOBS_TEST_CHROMIUM is not set")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)


@pytest.fixture(scope="session")
def credentials(cluster) -> tuple[str, str]:
    cluster.add_user("browser", scripts=True, staff=True, password=PASSWORD)
    return "browser", PASSWORD


@pytest.fixture
def visitor(chromium, cluster) -> Iterator[Page]:
    errors: list[str] = []
    with chromium.new_context(base_url=cluster.url) as context:
        context.set_default_timeout(_PATIENCE_MS)
        page = context.new_page()
        page.on(
            "console",
            lambda said: said.type == "error" and errors.append(str(said.location) + said.text),
        )
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on(
            "request", lambda r: r.url.startswith((cluster.url, "data:")) or errors.append(r.url)
        )
        yield page
    assert errors == []


@pytest.fixture(scope="module")
def session_cookies() -> list:
    return []


@pytest.fixture
def page(visitor, credentials, session_cookies) -> Page:
    """Signed in as staff. The first test of a module does it through the form."""
    if not session_cookies:
        visitor.goto("/")
        visitor.get_by_label("Username").fill(credentials[0])
        visitor.get_by_label("Password").fill(credentials[1])
        visitor.keyboard.press("Enter")
        expect(visitor.get_by_role("heading", name="Jobs", exact=True)).to_be_visible()
        session_cookies.extend(visitor.context.cookies())
    visitor.context.add_cookies(session_cookies)
    return visitor
