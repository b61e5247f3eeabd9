"""Driving a stock Firefox over Marionette, its own protocol. Playwright needs a patched build."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager

PATIENCE = 120  # seconds
_ELEMENT = "element-6066-11e4-a52e-4f735466cecf"


@contextmanager
def running(program, folder):
    """Yield a headless Firefox that looks up no host, and saves its downloads in `folder`."""
    (profile := folder / "profile").mkdir()
    preferences = {
        "marionette.port": 0,
        "network.dns.disabled": True,
        "network.proxy.type": 0,
        "browser.download.folderList": 2,
        "browser.download.dir": str(folder),
        "browser.download.alwaysOpenPanel": False,
    }
    lines = (f'user_pref("{name}", {json.dumps(value)});' for name, value in preferences.items())
    (profile / "user.js").write_text("\n".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env={"HOME": str(folder)}, **quiet) as process:
        try:
            port = int(text_once_written(profile / "MarionetteActivePort"))
            with socket.create_connection(("127.0.0.1", port), PATIENCE) as connection:
                yield Firefox(connection.makefile("rwb"))
        finally:
            process.kill()


def text_once_written(path):
    deadline = time.monotonic() + PATIENCE
    while not (path.exists() and path.stat().st_size):
        assert time.monotonic() < deadline, f"{path.name} was never written"
        time.sleep(0.05)
    return path.read_text()


class Firefox:
    """Elements are named by XPath, and waited for."""

    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.send("NewSession", timeouts={"implicit": 1000 * PATIENCE // 2})

    def send(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error["message"]
        return result.get("value")

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))

    def find(self, path):
        return self.send("FindElement", using="xpath", value=path)[_ELEMENT]

    def click(self, path):
        self.send("ElementClick", id=self.find(path))

    def type(self, path, text):
        self.send("ElementSendKeys", id=self.find(path), text=str(text))

    def text(self, path):
        return self.send("GetElementText", id=self.find(path))
