"""One small interface to a tab of Chromium or of Firefox. Every wait has a time limit."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import time

import pytest

CHROMIUM = shutil.which("chromium")
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
PATIENCE = 120  # seconds; only a failing test waits so long
LONGEST_TEST = 300  # seconds

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(autouse=True)
def time_limit():
    """Fails a test whose page has a script that loops, which Playwright would wait for without end."""
    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"it took over {LONGEST_TEST} seconds"))
    signal.alarm(LONGEST_TEST)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)


def eventually(read, accept):
    """The first value read that is accepted, or else the last one."""
    deadline = time.monotonic() + PATIENCE
    while not accept(value := read()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return value


class ChromiumTab:
    def __init__(self, page):
        self.page = page
        page.set_default_timeout(1000 * PATIENCE)

    def open(self, url):
        self.page.goto("about:blank")
        self.page.goto(url)

    def value(self, expression):
        return self.page.evaluate(expression)

    def click(self, selector):
        self.page.locator(selector).first.click()

    def type(self, selector, text):
        self.page.locator(selector).press_sequentially(text)

    def reload(self):
        self.page.reload()


class FirefoxTab:
    """Marionette, which is built into Firefox: JSON messages on a local port, each after its length."""

    def __init__(self, connection):
        self.stream = connection.makefile("rwb")
        self._receive()  # its greeting
        self._ask("NewSession", timeouts=dict.fromkeys(("pageLoad", "script"), 1000 * PATIENCE))

    def _receive(self):
        length = b""
        while (byte := self.stream.read(1)) != b":":
            assert byte, "Firefox has closed the connection"
            length += byte
        return json.loads(self.stream.read(int(length)))

    def _ask(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, answer = self._receive()
        assert not error, error
        return answer.get("value")

    def _element(self, selector):
        (element,) = self._ask("FindElement", using="css selector", value=selector).values()
        return element

    def open(self, url):
        self._ask("Navigate", url="about:blank")
        self._ask("Navigate", url=url)

    def value(self, expression):
        return self._ask("ExecuteScript", script=f"return {expression}", args=[])

    def click(self, selector):
        self._ask("ElementClick", id=self._element(selector))

    def type(self, selector, text):
        self._ask("ElementSendKeys", id=self._element(selector), text=text)

    def reload(self):
        self._ask("Refresh")


@contextlib.contextmanager
def firefox(profile):
    """A tab of a new Firefox, which picks a free port and writes it into its profile."""
    (profile / "user.js").write_text(
        'user_pref("marionette.port", 0);\nuser_pref("network.dns.disabled", true);\n'
    )
    command = [FIREFOX, "--headless", "--marionette", "--no-remote", "--profile", profile]
    process = subprocess.Popen(
        command,
        env={**os.environ, "HOME": str(profile)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        file = profile / "MarionetteActivePort"
        port = eventually(lambda: file.exists() and file.read_text(), lambda text: text or process.poll())
        assert port, "Firefox did not start"
        with socket.create_connection(("127.0.0.1", int(port)), PATIENCE) as connection:
            tab = FirefoxTab(connection)
            with tab.stream:
                yield tab
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait(PATIENCE)
