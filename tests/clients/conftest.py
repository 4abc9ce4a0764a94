# mypy: disable-error-code="import-not-found, untyped-decorator"
"""Starts the binary that $REMRAG names, on a store of its own."""

import json
import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

# Both mem0 clients read these when they load. The TypeScript one knows only the lower case.
os.environ["MEM0_TELEMETRY"] = "false"
SETTINGS = tempfile.TemporaryDirectory()
os.environ["MEM0_DIR"] = SETTINGS.name


@dataclass
class Store:
    binary: str
    env: dict[str, str]

    def run(self, *args: str) -> str:
        command = [self.binary, *args]
        return subprocess.run(command, env=self.env, check=True, stdout=subprocess.PIPE, text=True).stdout

    def key(self, *flags: str) -> str:
        return str(json.loads(self.run("keys", "create", "--json", *flags))["key"])


@pytest.fixture
def store(tmp_path: Path) -> Store:
    env = {name: value for name, value in os.environ.items() if not name.startswith("REMRAG_")}
    env.pop("USE_EXTERNAL_STORES", None)
    env |= {"REMRAG_DATA": str(tmp_path / "store"), "REMRAG_EMBEDDER": "none"}
    return Store(os.environ["REMRAG"], env)


@pytest.fixture
def url(store: Store) -> Iterator[str]:
    command = [store.binary, "serve", "--port", "0"]
    with subprocess.Popen(command, env=store.env, stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stderr)
            address = next(filter(None, found))[0]
            threading.Thread(target=server.stderr.read, daemon=True).start()
            yield address
        finally:
            server.terminate()
