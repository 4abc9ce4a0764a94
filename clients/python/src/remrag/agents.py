"""Memory for the OpenAI Agents SDK."""

import asyncio
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any

from agents import Agent, ModelResponse, RunContextWrapper, RunHooks
from agents.run import CallModelData, ModelInputData

from .memory import Exchange, Memory, Turn

# Runs may share their hooks, so each keeps its call to the model here.
_exchange: ContextVar[Exchange] = ContextVar("remrag_exchange")


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content or [] if "text" in part)


def _turns(items: Iterable[Any]) -> Iterator[Turn]:
    for item in items:
        if item.get("role") in ("user", "assistant"):
            yield Turn(item["role"], _text(item.get("content")))
        elif item.get("type") in ("function_call", "custom_tool_call", "mcp_call"):
            yield Turn("assistant", item.get("arguments") or item.get("input", ""), item.get("call_id") or item["id"], item["name"])
        elif item.get("type") in ("function_call_output", "custom_tool_call_output"):
            yield Turn("tool", _text(item["output"]), item["call_id"])


class MemoryHooks(RunHooks[Any]):
    """Gives memory to a run, and to each agent that it is handed to:

    Runner.run(agent, prompt, hooks=hooks, run_config=RunConfig(call_model_input_filter=hooks.add_block))
    """

    def __init__(self, memory: Memory, *, user: str, session: str | None = None, project: str | None = None) -> None:
        self._memory, self._scope = memory, (user, session, project)

    async def add_block(self, call: CallModelData[Any]) -> ModelInputData:
        items: list[Any] = list(call.model_data.input)
        exchange = await asyncio.to_thread(self._memory.begin, list(_turns(items)), *self._scope)
        _exchange.set(exchange)
        if exchange.block:  # in an item of its own, since the SDK tracks which items it has sent
            at = max(i for i, item in enumerate(items) if item.get("role") == "user")
            items.insert(at + 1, {"role": "user", "content": exchange.block})
        return ModelInputData(input=items, instructions=call.model_data.instructions)

    async def on_llm_end(self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse) -> None:
        exchange = _exchange.get(None)
        if exchange is None:
            raise ValueError("MemoryHooks also needs run_config=RunConfig(call_model_input_filter=hooks.add_block)")
        await asyncio.to_thread(exchange.finish, list(_turns(response.to_input_items())))
