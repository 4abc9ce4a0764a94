# mypy: ignore-errors
"""mem0's official clients. The TypeScript one is driven by mem0.test.js."""

import asyncio
import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest
from mem0 import AsyncMemoryClient, MemoryClient
from mem0.client.types import AddMemoryOptions, DeleteAllMemoryOptions
from mem0.exceptions import MemoryNotFoundError, ValidationError

ANA = {"user_id": "ana"}

SUPPORTED = {
    "add", "search", "get", "get_all", "update", "history", "delete", "delete_all",
    "batch_update", "batch_delete", "feedback", "users", "delete_users", "reset",
}  # fmt: skip

UNSUPPORTED = {
    "create_memory_export": {"schema": "{}"},
    "get_memory_export": {},
    "get_summary": {},
    "get_profile": {"entity_id": "ana"},
    "generate_profile": {"entity_id": "ana"},
    "get_profile_settings": {},
    "update_profile_settings": {"enabled": True},
    "sample_profiles": {},
    "get_profile_job": {"job_id_or_status_url": "1"},
    "get_project": {},
    "update_project": {"custom_instructions": "x"},
    "get_webhooks": {"project_id": "default"},
    "create_webhook": {"url": "http://localhost/", "name": "x", "project_id": "default", "event_types": []},
    "update_webhook": {"webhook_id": 1},
    "delete_webhook": {"webhook_id": 1},
}

UNSUPPORTED_OF_PROJECT = {
    "get": {},
    "create": {"name": "x"},
    "update": {"custom_instructions": "x"},
    "delete": {},
    "get_members": {},
    "add_member": {"email": "ana@example.com"},
    "update_member": {"email": "ana@example.com", "role": "READER"},
    "remove_member": {"email": "ana@example.com"},
}


@pytest.fixture
def client(url):
    return MemoryClient(api_key="any", host=url + "/mem0")


def add(client, text, **options):
    return client.add(text, **options)["results"][0]["id"]


def texts(reply):
    return [memory["memory"] for memory in reply["results"]]


def methods(instance):
    return {name for name, _ in inspect.getmembers(type(instance), inspect.isfunction) if name[0] != "_"}


def test_a_memory_from_add_to_delete(client):
    turns = [{"role": "user", "content": "I keep bees."}, {"role": "assistant", "content": "How many hives?"}]
    added = client.add(turns, user_id="ana", agent_id="coach", metadata={"topic": "hobby"}, timestamp=1740830400)
    assert [(m["memory"], m["event"]) for m in added["results"]] == [("I keep bees.", "ADD"), ("How many hives?", "ADD")]
    bees = added["results"][0]["id"]

    best = client.search("bees", filters=ANA, top_k=1, threshold=0.01, reference_date="2025-04-01")["results"][0]
    assert (best["id"], best["agent_id"], best["metadata"]) == (bees, "coach", {"topic": "hobby"})
    assert best["created_at"] == "2025-03-01T12:00:00Z"
    assert client.search("bees", filters=ANA, top_k=1, fields=["memory"])["results"] == [
        {"id": bees, "memory": "I keep bees."}
    ]
    assert texts(client.search("bees", filters=ANA, threshold=1.0)) == []
    assert client.feedback(bees, "positive", "It helped.")["feedback"] == "POSITIVE"

    client.update(bees, text="I keep goats.")
    client.update(bees, metadata={"topic": "farm"}, expiration_date=None)
    assert (client.get(bees)["memory"], client.get(bees)["metadata"]) == ("I keep goats.", {"topic": "farm"})
    assert [(h["event"], h["old_memory"], h["new_memory"]) for h in client.history(bees)[:2]] == [
        ("ADD", None, "I keep bees."),
        ("UPDATE", "I keep bees.", "I keep goats."),
    ]
    assert texts(client.search("bees", filters=ANA)) == []

    client.delete(bees)
    with pytest.raises(MemoryNotFoundError, match="there is no memory"):
        client.get(bees)


def test_listing_and_paging(client):
    for day in range(1, 6):
        add(client, f"Day {day}.", user_id="ana", timestamp=1735689600 + (day - 1) * 86400, metadata={"day": day})
    page = client.get_all(filters=ANA, page=2, page_size=2)
    assert (page["count"], texts(page)) == (5, ["Day 3.", "Day 4."])
    assert "page=3" in page["next"] and "page=1" in page["previous"]
    assert texts(client.get_all(filters=ANA, start_date="2025-01-02", end_date="2025-01-03")) == ["Day 2.", "Day 3."]
    assert texts(client.get_all(filters={"AND": [ANA, {"metadata": {"day": {"gte": 5}}}]})) == ["Day 5."]


def test_batches_are_all_or_nothing(client):
    one, two = add(client, "One.", user_id="ana"), add(client, "Two.", user_id="bo")
    with pytest.raises(MemoryNotFoundError):
        client.batch_delete([{"memory_id": one}, {"memory_id": "none"}])
    client.batch_update([{"memory_id": one, "text": "Uno."}, {"memory_id": two, "text": "Dos."}])
    assert texts(client.get_all(filters={"user_id": "*"})) == ["Uno.", "Dos."]
    client.batch_delete([{"memory_id": one}, {"memory_id": two}])
    assert client.users()["results"] == []


def test_entities(client):
    add(client, "One.", user_id="a/b ü?", run_id="r1")
    add(client, "Two.", options=AddMemoryOptions(filters={"agent_id": "coach"}))
    add(client, "Three.", user_id="bo", app_id="web", run_id="r2")
    add(client, "Four.", user_id="o'neil")
    add(client, "Five.", run_id="r3")

    def entities():
        return [f"{entity['type']} {entity['name']}" for entity in client.users()["results"]]

    assert texts(client.search("two", filters={"agent_id": "coach"})) == ["Two."]
    client.delete_users(user_id="a/b ü?")
    client.delete_all(options=DeleteAllMemoryOptions(filters={"user_id": "o'neil"}))
    client.delete_all(run_id="r3")
    assert entities() == ["user bo", "agent coach", "app web", "run r2"]
    client.reset()
    assert entities() == []


def test_every_other_method_is_refused(client):
    assert methods(client) == SUPPORTED | set(UNSUPPORTED) | {"chat"}  # chat sends no request
    assert methods(client.project) == set(UNSUPPORTED_OF_PROJECT)
    for target, calls in [(client, UNSUPPORTED), (client.project, UNSUPPORTED_OF_PROJECT)]:
        for name, arguments in calls.items():
            with pytest.raises(ValidationError, match="not supported by remrag"):
                getattr(target, name)(**arguments)


def test_keys(store, url):
    one, two = (MemoryClient(api_key=store.key("--tenant", name), host=url + "/mem0") for name in ["one", "two"])
    gout = add(one, "Dr Okafor treats my gout.", user_id="ana")
    assert texts(two.search("Okafor", filters=ANA)) == []
    with pytest.raises(MemoryNotFoundError):
        two.delete(gout)
    with pytest.raises(ValueError, match="unknown or revoked"):
        MemoryClient(api_key="wrong", host=url + "/mem0")


def test_async_client(url):
    async def run():
        async with AsyncMemoryClient(api_key="any", host=url + "/mem0") as client:
            await client.add("I keep bees.", user_id="ana")
            return await client.search("bees", filters=ANA)

    assert texts(asyncio.run(run())) == ["I keep bees."]


def test_typescript_client(url):
    env = os.environ | {"MEM0_HOST": url + "/mem0"}
    subprocess.run(["node", "--test", "mem0.test.js"], cwd=Path(__file__).parent, env=env, check=True)


def test_the_manuals_example(url):
    page = (Path(__file__).parents[2] / "docs" / "mem0.md").read_text()
    example = page.split("```python\n")[1].split("```")[0].replace("http://localhost:8000", url)
    assert subprocess.check_output([sys.executable, "-c", example], text=True) == "I keep bees on the roof.\n"
