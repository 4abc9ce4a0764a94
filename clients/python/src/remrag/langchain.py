"""Memory for LangChain and LangGraph.

The user, session and project are those given here, or else `user_id`, `thread_id` and `project` in a run's `configurable`.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableGenerator, RunnableLambda, ensure_config

from .memory import Exchange, Memory, Turn


def _turns(messages: Iterable[BaseMessage]) -> Iterator[Turn]:
    for message in messages:
        if isinstance(message, HumanMessage):
            yield Turn("user", message.text, id=message.id or "")
        elif isinstance(message, ToolMessage):
            yield Turn("tool", message.text, message.tool_call_id, failed=message.status == "error")
        elif isinstance(message, AIMessage):
            yield Turn("assistant", message.text)
            for call in message.tool_calls:
                yield Turn("assistant", json.dumps(call["args"], ensure_ascii=False, default=str), call["id"] or "", call["name"])


def _begin(memory: Memory, messages: Sequence[BaseMessage], *given: str | None) -> tuple[Exchange, list[Any]]:
    """Also returns a copy of the messages that has the block, which so stays out of a graph's state."""
    configured = map(ensure_config().get("configurable", {}).get, ("user_id", "thread_id", "project"))
    scope = (ours or (None if theirs is None else str(theirs)) for ours, theirs in zip(given, configured, strict=True))
    exchange, sent = memory.begin(list(_turns(messages)), *scope), list(messages)
    if exchange.block:
        at = max(i for i, message in enumerate(sent) if isinstance(message, HumanMessage))
        content = sent[at].content
        content = f"{content}\n\n{exchange.block}" if isinstance(content, str) else [*content, {"type": "text", "text": exchange.block}]
        sent[at] = sent[at].model_copy(update={"content": content})
    return exchange, sent


class MemoryMiddleware(AgentMiddleware[Any, Any, Any]):
    """Gives memory to an agent: `create_agent(model, middleware=[MemoryMiddleware(memory)])`."""

    def __init__(self, memory: Memory, *, user: str | None = None, session: str | None = None, project: str | None = None) -> None:
        self._memory, self._scope = memory, (user, session, project)

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]) -> ModelResponse[Any]:
        exchange, messages = _begin(self._memory, request.messages, *self._scope)
        response = handler(request.override(messages=messages))
        exchange.finish(list(_turns(response.result)))
        return response

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        exchange, messages = await asyncio.to_thread(_begin, self._memory, request.messages, *self._scope)
        response = await handler(request.override(messages=messages))
        await asyncio.to_thread(exchange.finish, list(_turns(response.result)))
        return response


def with_memory(
    model: Runnable[LanguageModelInput, AIMessage],
    memory: Memory,
    *,
    user: str | None = None,
    session: str | None = None,
    project: str | None = None,
) -> Runnable[LanguageModelInput, AIMessage]:
    """Gives memory to a chat model, for a chain or a graph's node. Bind its tools first."""

    def begin(prompt: Any) -> Runnable[Any, AIMessage]:
        messages = convert_to_messages([prompt] if isinstance(prompt, str) else prompt)
        exchange, sent = _begin(memory, messages, user, session, project)
        return RunnableLambda(lambda _: sent) | model | _finisher(exchange)

    return RunnableLambda(begin, name="with_memory")


def _finisher(exchange: Exchange) -> Runnable[AIMessage, AIMessage]:
    """Passes a reply on as it comes, and stores it once it is whole."""

    def finish(chunks: list[Any]) -> None:
        parts: list[Any] = [chunk for chunk in chunks if isinstance(chunk, AIMessage)]  # structured output is no message
        exchange.finish(list(_turns([sum(parts[1:], parts[0])] if parts else [])))

    def relay(reply: Iterator[AIMessage]) -> Iterator[AIMessage]:
        chunks = []
        for chunk in reply:
            chunks.append(chunk)
            yield chunk
        finish(chunks)

    async def arelay(reply: AsyncIterator[AIMessage]) -> AsyncIterator[AIMessage]:
        chunks = []
        async for chunk in reply:
            chunks.append(chunk)
            yield chunk
        await asyncio.to_thread(finish, chunks)

    return RunnableGenerator(relay, arelay)
