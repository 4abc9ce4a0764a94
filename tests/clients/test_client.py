"""remrag's own clients, as installed by path."""

import asyncio
import os
import socket
import subprocess
from pathlib import Path
from typing import assert_type

import pytest
from conftest import Store
from relay import Relay
from remrag import AsyncClient, Client, RemragError, schema

KILN = "My kiln fires at cone 6."
ODD = "a/b c?#%é"


def test_every_method(url: str) -> None:
    with Client(url) as client:
        assert client.remember(user=ODD, id=ODD, text=KILN, tags=["clay", "heat"])["ids"] == [ODD]
        assert client.ingest(messages=[{"user": ODD, "text": "I live in Ghent."}], wait=True)["added"] == 1
        assert KILN in assert_type(client.query(user=ODD, text="What does my kiln fire at?"), schema.Answer)["prompt"]
        assert "Ghent" in client.profile(user=ODD)["prompt"]
        assert "Ghent" in str(client.facts(user=ODD, history=True))
        assert KILN in str(client.search(user=ODD, text="kiln"))
        assert [m["id"] for m in client.messages(user=ODD, tags=["clay", "heat"])["items"] or []] == [ODD]
        client.correct(user=ODD, id=ODD, text="My kiln fires at cone 7.")
        assert client.get(user=ODD, id=ODD)["version"] == 2
        assert client.feedback(user=ODD, used=[ODD])["used"] == 1
        assert client.consolidate(user=ODD)["active_chars_before"] > 0
        assert "cone 7" in client.export(user=ODD)
        client.request("DELETE", "/messages/{id}", user=ODD, id=ODD)
        assert "cone 7" not in client.export(user=ODD)
        client.forget(user=ODD, all=True)
        assert not client.messages(user=ODD)["items"]


def test_async(relay: Relay) -> None:
    async def use() -> schema.Answer:
        async with AsyncClient(relay.url) as client:
            relay.faults += ["lost", "503"]
            assert (await client.remember(user="ana", text=KILN))["duplicates"] == 1
            with pytest.raises(RemragError, match=r"^user: "):
                await client.query(user="", text="kiln")
            return await client.query(user="ana", text="What does my kiln fire at?")

    assert KILN in asyncio.run(use())["prompt"]


def test_errors_are_the_servers(url: str, store: Store, monkeypatch: pytest.MonkeyPatch) -> None:
    with pytest.raises(RemragError, match=r"^messages\[0\]\.time: ") as failure:
        Client(url).ingest(messages=[{"user": "ana", "text": KILN, "time": "soon"}])
    assert (failure.value.status, failure.value.field, failure.value.transient) == (400, "messages[0].time", False)
    with pytest.raises(RemragError, match="txet"):
        Client(url).query(user="ana", text="kiln", txet="kiln")  # type: ignore[call-arg]
    with pytest.raises(RemragError, match=r"^id: "):
        Client(url).get(user="ana", id="..")

    key = store.key()
    with pytest.raises(RemragError) as failure:
        Client(url, "wrong").facts(user="ana")
    assert failure.value.status == 401
    monkeypatch.setenv("REMRAG_URL", url)
    monkeypatch.setenv("REMRAG_KEY", key)
    assert Client().remember(user="ana", text=KILN)["added"] == 1


def test_a_retry_stores_nothing_twice(relay: Relay) -> None:
    relay.faults += ["lost", "429"]
    batch: list[schema.Message] = [{"user": "ana", "text": "yes"}, {"user": "ana", "text": "yes"}]
    assert Client(relay.url).ingest(messages=batch)["duplicates"] == 2
    assert len(Client(relay.url).messages(user="ana")["items"] or []) == 2
    assert "id" not in batch[0]


def test_retries_end_and_only_repeat_what_is_safe(relay: Relay) -> None:
    relay.faults += ["503"] * 5
    with pytest.raises(RemragError, match=r"503.*Not now"):
        Client(relay.url).facts(user="ana")
    assert len(relay.faults) == 2
    with pytest.raises(RemragError):
        Client(relay.url).feedback(user="ana", used=["1"])
    assert len(relay.faults) == 1


def test_a_server_that_stalls_or_is_not_there(relay: Relay) -> None:
    relay.faults += ["stall"]
    with pytest.raises(RemragError, match=r"no answer in 0\.05 s"):
        Client(relay.url, timeout=0.05).facts(user="ana")
    with socket.socket() as deaf, pytest.raises(RemragError, match="start `remrag serve`"):
        deaf.bind(("127.0.0.1", 0))
        Client(f"http://127.0.0.1:{deaf.getsockname()[1]}", retries=0).facts(user="ana")


def test_typescript(url: str, relay: Relay) -> None:
    env = os.environ | {"REMRAG_URL": url, "RELAY_URL": relay.url}
    subprocess.run(["node", "--test", "client.test.js"], cwd=Path(__file__).parent, env=env, check=True)
