"""OpenAI's and Anthropic's official clients, through the proxy, against a stand-in model."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anthropic
import openai
import pytest
from conftest import Store
from standin import Call, Failure, Model

KILN = "My kiln fires at cone 6."
QUESTION = "What does my kiln fire at?"
ANA = {"X-Remrag-User": "ana"}


@pytest.fixture
def store(store: Store, model: Model) -> Store:
    store.env["REMRAG_UPSTREAM_URL"] = model.url
    return store


def gpt(url: str, headers: dict[str, str] = ANA) -> openai.OpenAI:
    return openai.OpenAI(base_url=f"{url}/proxy/v1", api_key="theirs", default_headers=headers, max_retries=0)


def claude(url: str, headers: dict[str, str] = ANA) -> anthropic.Anthropic:
    return anthropic.Anthropic(base_url=f"{url}/proxy", api_key="theirs", default_headers=headers, max_retries=0)


# Each of these makes one call, and returns what the history gains: the reply, and the result of any tool.


def chat(url: str, history: list[Any], stream: bool) -> list[Any]:
    if stream:
        with gpt(url).chat.completions.stream(model="m", messages=history) as events:
            reply: Any = events.get_final_completion().choices[0].message
    else:
        reply = gpt(url).chat.completions.create(model="m", messages=history).choices[0].message
    return [reply, *({"role": "tool", "tool_call_id": call.id, "content": "1222 C"} for call in reply.tool_calls or [])]


def responses(url: str, history: list[Any], stream: bool) -> list[Any]:
    if stream:
        with gpt(url).responses.stream(model="m", input=history) as events:
            output: Any = events.get_final_response().output
    else:
        output = gpt(url).responses.create(model="m", input=history).output
    calls = [item for item in output if item.type == "function_call"]
    return [*output, *({"type": "function_call_output", "call_id": call.call_id, "output": "1222 C"} for call in calls)]


def messages(url: str, history: list[Any], stream: bool) -> list[Any]:
    if stream:
        with claude(url).messages.stream(model="m", max_tokens=9, messages=history) as events:
            content: Any = events.get_final_message().content
    else:
        content = claude(url).messages.create(model="m", max_tokens=9, messages=history).content
    results = [{"type": "tool_result", "tool_use_id": part.id, "content": "1222 C"} for part in content if part.type == "tool_use"]
    return [{"role": "assistant", "content": content}, *([{"role": "user", "content": results}] if results else [])]


def stored(url: str, store: Store, model: Model) -> list[tuple[str, str]]:
    """Lists ana's messages, after a call that waits for her earlier ones and stores nothing."""
    model.replies.append(Failure(400, "refused"))
    with pytest.raises(openai.BadRequestError):
        gpt(url).responses.create(model="m", input="Anything else?")
    return [(m.get("action") or m["role"], m["text"]) for m in json.loads(store.run("list", "--user", "ana", "--json"))["items"]]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("ask", [chat, responses, messages])
def test_a_conversation_with_a_tool(
    url: str, store: Store, model: Model, ask: Callable[[str, list[Any], bool], list[Any]], stream: bool
) -> None:
    model.replies += ["Good to know.", Call("probe", {"zone": 2}), "At cone 6.", "You're welcome."]
    ask(url, [{"role": "user", "content": KILN}], stream)
    history: list[Any] = [{"role": "user", "content": QUESTION}]
    history += ask(url, history, stream)
    history += ask(url, history, stream)
    ask(url, [*history, {"role": "user", "content": "Thanks."}], stream)

    assert [KILN in json.dumps(request.body) for request in model.requests[1:3]] == [True, True]
    assert stored(url, store, model) == [
        ("user", KILN),
        ("assistant", "Good to know."),
        ("user", QUESTION),
        ("probe", 'probe: {"zone":2}'),
        ("tool", "1222 C"),
        ("assistant", "At cone 6."),
        ("user", "Thanks."),
        ("assistant", "You're welcome."),
    ]


def test_errors_keys_and_other_paths(url: str, store: Store, model: Model) -> None:
    hello: Any = [{"role": "user", "content": "Hello."}]
    assert [listed.id for listed in gpt(url).models.list()] == ["stand-in"]
    assert gpt(url, {}).chat.completions.with_raw_response.create(model="m", messages=hello).headers["X-Remrag-Memory"] == "no-user"

    keyed = ANA | {"X-Remrag-Key": store.key()}
    with pytest.raises(openai.AuthenticationError, match="X-Remrag-Key"):
        gpt(url).chat.completions.create(model="m", messages=hello)
    model.replies += [Failure(429, "slow down")] * 2
    with pytest.raises(openai.RateLimitError, match="slow down"):
        gpt(url, keyed).chat.completions.create(model="m", messages=hello)
    with pytest.raises(anthropic.RateLimitError, match="slow down"):
        claude(url, keyed).messages.create(model="m", max_tokens=9, messages=hello)
    assert [request.headers["authorization"] for request in model.requests] == ["Bearer theirs"] * 3
    assert "remrag" not in str([request.headers for request in model.requests])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_manuals_snippets(url: str, model: Model, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("OPENAI_API_KEY", "theirs")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "theirs")
    page = (Path(__file__).parents[2] / "docs" / "proxy.md").read_text()
    for snippet in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(snippet.replace("http://localhost:8000", url), {})  # noqa: S102
    assert [request.path for request in model.requests] == ["/v1/chat/completions", "/v1/messages"]
    assert KILN in json.dumps(model.requests[1].body)
