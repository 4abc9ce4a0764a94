"""Each adapter in its real framework, against the binary and a stand-in model."""

import asyncio
import json
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import agents
import openai
import pytest
from conftest import Store
from langchain.agents import create_agent
from langchain_core.messages import AIMessageChunk, HumanMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from relay import Relay
from remrag import Client, Memory, RemragError
from remrag.agents import MemoryHooks
from remrag.langchain import MemoryMiddleware, with_memory
from remrag.memory import Turn
from standin import Call, Failure, Model

KILN = "My kiln fires at cone 6."
QUESTION = "What does my kiln fire at?"


def gauge(kiln: str) -> str:
    """Reads a kiln's temperature."""
    return "1222 C"


@dataclass
class Talk:
    """A conversation to hold, and what came of it."""

    url: str
    model: Model
    prompts: list[str]
    stream: bool = False
    user: str = "ana"
    replies: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    # What the framework keeps.
    history: str = ""

    def memory(self) -> Memory:
        return Memory(self.url, timeout=30, on_error=lambda error: self.errors.append(str(error)))


def chat_model(model: Model) -> Any:
    settings: Any = {"model": "m", "base_url": model.url, "api_key": "theirs", "max_retries": 0}
    return ChatOpenAI(**settings)


def run_graph(talk: Talk, graph: Any) -> None:
    config = {"configurable": {"user_id": talk.user, "thread_id": "monday"}}

    async def converse() -> None:
        for prompt in talk.prompts:
            asked = {"messages": [("user", prompt)]}
            if talk.stream:
                chunks = [chunk async for chunk, _ in graph.astream(asked, config, stream_mode="messages")]
                talk.replies.append("".join(chunk.text for chunk in chunks if isinstance(chunk, AIMessageChunk)))
            else:
                talk.replies.append(graph.invoke(asked, config)["messages"][-1].text)

    asyncio.run(converse())
    talk.history = str(graph.get_state(config).values)


def langchain(talk: Talk) -> None:
    middleware = [MemoryMiddleware(talk.memory())]
    run_graph(talk, create_agent(chat_model(talk.model), [gauge], middleware=middleware, checkpointer=InMemorySaver()))


def langgraph(talk: Talk) -> None:
    model = with_memory(chat_model(talk.model).bind_tools([gauge]), talk.memory())
    graph = StateGraph(MessagesState).add_node("model", lambda state: {"messages": model.invoke(state["messages"])})
    graph.add_node("tools", ToolNode([gauge])).add_edge(START, "model").add_edge("tools", "model")
    run_graph(talk, graph.add_conditional_edges("model", tools_condition).compile(InMemorySaver()))


def potter(model: Model) -> agents.Agent[Any]:
    responses = agents.OpenAIResponsesModel("m", openai.AsyncOpenAI(base_url=model.url, api_key="theirs", max_retries=0))
    return agents.Agent("potter", model=responses, tools=[agents.function_tool(gauge)])


def hooked(hooks: MemoryHooks) -> dict[str, Any]:
    return {"hooks": hooks, "run_config": agents.RunConfig(call_model_input_filter=hooks.add_block)}


def agents_sdk(talk: Talk) -> None:
    async def converse() -> None:
        agent, session = potter(talk.model), agents.SQLiteSession("monday")
        settings = hooked(MemoryHooks(talk.memory(), user=talk.user, session="monday")) | {"session": session}
        for prompt in talk.prompts:
            if talk.stream:
                events: list[Any] = [event async for event in agents.Runner.run_streamed(agent, prompt, **settings).stream_events()]
                raw = (event.data for event in events if event.type == "raw_response_event")
                talk.replies.append("".join(data.delta for data in raw if data.type == "response.output_text.delta"))
            else:
                talk.replies.append((await agents.Runner.run(agent, prompt, **settings)).final_output)
        talk.history = str(await session.get_items())

    asyncio.run(converse())


def vercel(version: int, talk: Talk) -> None:
    asked = {"version": version, "url": talk.url, "modelURL": talk.model.url, "prompts": talk.prompts, "stream": talk.stream, "user": talk.user}
    vars(talk).update(json.loads(subprocess.check_output(["node", "vercel.js", json.dumps(asked)], cwd=Path(__file__).parent)))


Adapter = Callable[[Talk], None]
ADAPTERS: dict[str, Adapter] = {"langchain": langchain, "langgraph": langgraph, "agents": agents_sdk, "ai6": partial(vercel, 6)}
each_adapter = pytest.mark.parametrize("adapter", ADAPTERS.values(), ids=list(ADAPTERS))


def stored(url: str, user: str = "ana") -> list[Any]:
    return Client(url).messages(user=user)["items"] or []


def texts(url: str, user: str = "ana") -> list[str]:
    return [message["text"] for message in stored(url, user)]


def sent(model: Model, n: int) -> Any:
    body = model.requests[n].body
    return body.get("messages") or body["input"]


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "stream"])
@pytest.mark.parametrize("adapter", [*ADAPTERS.values(), partial(vercel, 7)], ids=[*ADAPTERS, "ai7"])
def test_adds_the_block_and_stores_each_turn_once(adapter: Adapter, stream: bool, url: str, model: Model) -> None:
    Client(url).remember(user="ana", text=KILN)
    model.replies += [Call("gauge", {"kiln": "east"}), "It is at cone 6 now.", "Done.", "Done."]
    adapter(talk := Talk(url, model, [QUESTION, "yes", "yes"], stream))

    assert (talk.replies, talk.errors) == (["It is at cone 6 now.", "Done.", "Done."], [])
    assert bool(model.requests[0].body.get("stream")) == stream
    first = json.dumps(sent(model, 0))
    assert first.index(QUESTION) < first.index("<memory>") < first.index(KILN)
    assert sent(model, 1)[: len(sent(model, 0))] == sent(model, 0), "the block changed within a tool loop"
    assert QUESTION in talk.history and "<memory>" not in talk.history

    turns = stored(url)[1:]
    assert [(turn["role"], turn["text"].replace('": "', '":"')) for turn in turns] == [
        ("user", QUESTION),
        ("assistant", 'gauge: {"kiln":"east"}'),
        ("tool", "1222 C"),
        ("assistant", "It is at cone 6 now."),
        *[("user", "yes"), ("assistant", "Done.")] * 2,
    ]
    assert (turns[1]["action"], turns[2]["id"]) == ("gauge", turns[1]["id"] + "/output")
    assert {turn["session"] for turn in turns} == {"monday"}


@each_adapter
def test_goes_on_while_remrag_is_down_and_catches_up(adapter: Adapter, url: str, relay: Relay, model: Model) -> None:
    relay.faults += ["503", "503", "503", "lost"]
    model.replies += ["One.", "Two.", "Three."]
    adapter(talk := Talk(relay.url, model, [KILN, "Go on.", QUESTION]))

    assert talk.replies == ["One.", "Two.", "Three."]
    assert len(talk.errors) == 4
    assert texts(url) == [KILN, "One.", "Go on.", "Two.", QUESTION, "Three."]


@each_adapter
def test_a_call_without_a_user_says_so(adapter: Adapter, url: str, model: Model) -> None:
    adapter(talk := Talk(url, model, [KILN], user=""))
    assert (talk.replies, talk.errors) == (["Noted."], ["user: this call names none; give one to the adapter"])


def test_the_typescript_client_sends_its_key(url: str, model: Model, store: Store, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("REMRAG_KEY", store.key())
    vercel(6, Talk(url, model, [KILN]))
    assert texts(url) == [KILN, "Noted."]


def test_a_chain_streams(url: str, model: Model) -> None:
    Client(url).remember(user="ana", text=KILN)
    prompt = ChatPromptTemplate([("system", "Be brief."), ("user", "{question}")])
    chain = prompt | with_memory(chat_model(model), Memory(url, timeout=30), user="ana")
    model.replies += ["At cone 6, you said.", "Still at cone 6."]

    async def again() -> list[Any]:
        return [chunk async for chunk in chain.astream({"question": QUESTION})]

    assert len(list(chain.stream({"question": QUESTION}))) > 3
    assert len(asyncio.run(again())) > 3
    assert sent(model, 0)[0]["content"] == "Be brief." and KILN in sent(model, 0)[1]["content"]
    assert texts(url) == [KILN, QUESTION, "At cone 6, you said.", QUESTION, "Still at cone 6."]


def test_a_failed_call_and_a_second_reply_store_the_prompt_once(url: str, model: Model) -> None:
    remembering = with_memory(chat_model(model), Memory(url, timeout=30), user="ana")
    history = [HumanMessage(KILN, id="1")]
    model.replies += [Failure(500, "overloaded"), "One.", "Two."]
    with pytest.raises(openai.InternalServerError):
        remembering.invoke(history)
    remembering.invoke(history)
    remembering.invoke(history)
    assert texts(url) == [KILN, "One.", "Two."]


def test_runs_that_share_hooks_keep_their_turns_apart(url: str, model: Model) -> None:
    hooks = MemoryHooks(Memory(url, timeout=30), user="ana")

    async def run() -> None:
        await asyncio.gather(*(agents.Runner.run(potter(model), prompt, **hooked(hooks)) for prompt in ("One.", "Two.")))
        with pytest.raises(ValueError, match="call_model_input_filter"):
            await agents.Runner.run(potter(model), "Three.", hooks=hooks)

    asyncio.run(run())
    assert sorted(texts(url)) == ["Noted.", "Noted.", "One.", "Two."]


def test_a_call_run_again_keeps_its_new_result(url: str) -> None:
    memory, history = Memory(url, timeout=30), [Turn("user", QUESTION), Turn("assistant", "{}", "call_0", "gauge")]
    for result in ("20 C", "1222 C", "1222 C"):
        memory.begin([*history, Turn("tool", result, "call_0")], "ana").finish([])
    assert texts(url) == ["20 C", "1222 C"]


def test_a_failure_is_logged_or_raised(relay: Relay, model: Model, caplog: pytest.LogCaptureFixture) -> None:
    def fail(error: RemragError) -> None:
        raise error

    relay.faults += ["503", "stall"]
    with pytest.raises(RemragError):
        with_memory(chat_model(model), Memory(relay.url, on_error=fail), user="ana").invoke(KILN)
    assert not model.requests
    assert with_memory(chat_model(model), Memory(relay.url, timeout=0.2), user="ana").invoke(KILN).text == "Noted."
    assert "gave no answer in 0.2 s" in caplog.text


def test_the_manuals_examples(url: str, model: Model, monkeypatch: pytest.MonkeyPatch) -> None:
    for name, value in {"REMRAG_URL": url, "OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "theirs"}.items():
        monkeypatch.setenv(name, value)
    page, names = (Path(__file__).parents[2] / "docs" / "clients.md").read_text(), {"__name__": "manual"}
    for language, example in re.findall(r"^```(python|ts)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(example, names)  # noqa: S102
        else:
            subprocess.run(["node", "--input-type=module", "--eval", example], cwd=Path(__file__).parent, check=True)
    assert [KILN in json.dumps(request.body) for request in model.requests] == [True] * 4
    assert texts(url).count(QUESTION) == 4
