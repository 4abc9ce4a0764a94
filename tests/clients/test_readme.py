"""Runs every snippet of the README, in order, as a new user would."""

import asyncio
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text()


async def mcp_tools(snippet, env):
    command, *args = shlex.split(snippet)
    async with Client(StdioServerParameters(command=command, args=args, env=env)) as client:
        return [tool.name for tool in (await client.list_tools()).tools]


def test_snippets(store, model, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    programs = tmp_path / "bin"
    path = f"{programs}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = store.env | {"REMRAG_EMBEDDER": "local", "GOBIN": str(programs), "PATH": path, "OPENAI_API_KEY": "theirs"}
    readme = README.replace("8000", port).replace("~/remrag", str(ROOT))
    readme = re.sub(r"(?<=REMRAG_UPSTREAM_URL=)\S+", model.url, readme)
    (tmp_path / "package.json").write_text("{}")
    # `setup --write` must not reach the settings of whoever runs the test.
    claude = tmp_path / "claude"
    env["CLAUDE_CONFIG_DIR"] = str(claude)

    def run(*command, cwd=tmp_path):
        return subprocess.run(command, cwd=cwd, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout

    server, printed, everything = None, "", ""
    try:
        for language, snippet in re.findall(r"^```(\w*)\n(.*?)^```", readme, re.DOTALL | re.MULTILINE):
            if language == "text":
                assert snippet in printed
            elif language == "python":
                printed = run(sys.executable, "-c", snippet)
            elif language == "ts":
                printed = run("node", "--input-type=module", "--eval", snippet)
            elif language == "go":
                (tmp_path / "main.go").write_text(snippet)
                run("go", "mod", "init", "example")
                run("go", "mod", "edit", "-replace", f"github.com/rem-rag/remrag={ROOT}")
                run("go", "mod", "tidy")
                printed = run("go", "run", ".")
                assert "dark mode" in printed
            elif snippet.startswith("remrag mcp"):
                assert "recall" in asyncio.run(mcp_tools(snippet, env))
            elif "remrag serve" in snippet:
                server = subprocess.Popen(["bash", "-c", f"exec env {snippet}"], env=env, stderr=subprocess.PIPE, text=True)
                assert server.stderr and any("listening" in line for line in server.stderr)
            else:
                assert language == "sh"
                # CI runs the test command as a step of its own.
                script = snippet.replace("go test ./...", "grep -q 'step go test ./...' .ci/run")
                printed = run("bash", "-euc", script, cwd=ROOT if snippet.startswith("go ") else tmp_path)
            everything += printed
    finally:
        if server:
            server.send_signal(signal.SIGTERM)
            assert server.wait(30) == 0
    for said in ("user: My kiln fires at cone 6.", "green Brompton", "called Miso", "I keep bees"):
        assert said in everything
    assert "allergic to peanuts" in str(model.requests[0].body)
    assert "mcpServers" in (claude / ".claude.json").read_text()
    assert "Ghent" in store.run("list", "--user", "ana-copy")


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
