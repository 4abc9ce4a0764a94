# mypy: ignore-errors
"""The official Python MCP client, on both transports and both generations of the protocol."""

import asyncio
import json
import tomllib

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

MODES = ["auto", "legacy"]


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return [part.text for part in result.content]


async def use_everything(client):
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert sorted(tools) == ["feedback", "forget", "recall", "remember", "search", "task"]
    assert tools["recall"].annotations.read_only_hint
    assert tools["forget"].annotations.destructive_hint

    note = json.loads((await call(client, "remember", text="The user is allergic to nuts."))[0])["id"]
    await call(client, "task", goal="Book a table")
    block, index = await call(client, "recall", text="Where should I get lunch?")
    assert "agent's note: The user is allergic to nuts." in block
    assert "Book a table" in block
    await call(client, "feedback", used=[note], trace_id=json.loads(index)["trace_id"])

    [resource] = (await client.list_resources()).resources
    assert "allergic to nuts" in (await client.read_resource(str(resource.uri))).contents[0].text
    assert json.loads((await call(client, "search", text="nuts"))[0])["results"][0]["id"] == note

    await call(client, "forget", ids=[note])
    assert "nuts" not in (await client.read_resource(str(resource.uri))).contents[0].text
    assert (await client.call_tool("remember", {"text": "x", "user": "bo"})).is_error


@pytest.mark.parametrize("mode", MODES)
def test_stdio(store, mode):
    async def run():
        server = StdioServerParameters(command=store.binary, args=["mcp", "--user", "ana"], env=store.env)
        async with Client(server, mode=mode) as client:
            await use_everything(client)

    asyncio.run(run())


@pytest.mark.parametrize("mode", MODES)
def test_http(store, url, mode):
    async def run():
        headers = {"Authorization": "Bearer " + store.key("--user", "ana")}
        async with (
            httpx2.AsyncClient(headers=headers) as http,
            Client(streamable_http_client(url + "/mcp", http_client=http), mode=mode) as client,
        ):
            await use_everything(client)

    asyncio.run(run())


@pytest.mark.parametrize("name", ["claude-code", "claude-desktop", "cursor", "codex"])
def test_setup_starts_a_server_on_the_same_store(store, tmp_path, name):
    user = "Zoë \"Z\" O'Neil\\"
    printed = store.run("setup", name, "--user", user)
    servers = tomllib.loads(printed)["mcp_servers"] if name == "codex" else json.loads(printed)["mcpServers"]
    entry = servers["remrag"]

    async def run():
        server = StdioServerParameters(command=entry["command"], args=entry["args"], env=entry["env"], cwd=tmp_path)
        async with Client(server) as client:
            await call(client, "remember", text="The user lives in Tartu.")

    assert entry["env"]["REMRAG_DATA"] == store.env["REMRAG_DATA"]
    asyncio.run(run())
    assert "lives in Tartu" in store.run("query", "--user", user, "--text", "Tartu")
