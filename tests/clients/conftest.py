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
from relay import Relay
from standin import Model

# Both mem0 clients read these when they load. The TypeScript one knows only the lower case.
os.environ["MEM0_TELEMETRY"] = "false"
SETTINGS = tempfile.TemporaryDirectory()
os.environ["MEM0_DIR"] = SETTINGS.name
# The frameworks would send traces to their makers, and remrag's clients would find the server of whoever runs the tests.
os.environ |= {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}
os.environ |= {"REMRAG_URL": "", "REMRAG_KEY": ""}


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


@pytest.fixture
def model() -> Iterator[Model]:
    with Model() as model:
        yield model


@pytest.fixture
def relay(url: str) -> Iterator[Relay]:
    with Relay(url) as relay:
        yield relay
