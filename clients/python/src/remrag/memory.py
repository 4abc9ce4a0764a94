"""What all adapters do around a call to a model. The TypeScript client's memory.ts does the same."""

import hashlib
import json
import logging
from collections import OrderedDict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal
from uuid import uuid4

from . import schema
from .client import Client, RemragError

MAX_QUERY_CHARS = 8000
MAX_TOOL_CHARS = 2000
# How many blocks are kept for tool loops, and how many exchanges for a server that is down.
MAX_KEPT = 1000


@dataclass(frozen=True)
class Turn:
    """Words, a call of `tool` whose text is its arguments, or in the role "tool" a result."""

    role: Literal["user", "assistant", "tool"]
    text: str
    call_id: str = ""
    tool: str = ""
    failed: bool = False
    # The framework's own id, if it has one.
    id: str = ""


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


def clip(text: str, limit: int | None = None) -> str:
    """Also replaces lone surrogates, which UTF-8 cannot hold."""
    return text[:limit].encode(errors="replace").decode()


def warn(error: RemragError) -> None:
    logging.getLogger("remrag").warning("remrag: the call goes on, but memory failed: %s", error)


class Memory:
    """Serves adapters. Make one, and share it between users, threads and event loops.

    Each request waits for `timeout` seconds at most. A failure goes to `on_error`, which logs it; raise there to fail the model's call.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = 2,
        max_chars: int = 2000,
        on_error: Callable[[RemragError], None] = warn,
    ) -> None:
        self._client = Client(url, key, timeout=timeout, retries=0)
        self._max_chars, self._on_error = max_chars, on_error
        self._blocks: OrderedDict[str, str] = OrderedDict()
        self._unsent: deque[list[schema.Message]] = deque()

    def begin(self, history: Sequence[Turn], user: str | None, session: str | None = None, project: str | None = None) -> "Exchange":
        """Recalls for the latest prompt of a history that is about to go to a model."""
        exchange = Exchange(self, history, user or "", session or "", project or "")
        prompts = [i for i, turn in enumerate(history) if turn.role == "user"]
        if not user:
            self._on_error(RemragError("user: this call names none; give one to the adapter", 400, "user"))
        elif prompts:
            exchange.block = self._recall(exchange, history[: prompts[-1] + 1], prompts[-1] < len(history) - 1)
        return exchange

    def _recall(self, exchange: "Exchange", history: Sequence[Turn], in_tool_loop: bool) -> str:
        key = digest(exchange.user, exchange.session, exchange.project, [turn.text for turn in history[-2:]])
        # A block that changed while the model calls tools would void the provider's cache.
        block = self._blocks.get(key) if in_tool_loop else None
        if block is not None:
            return block
        # A picture alone still gets the user's rules. A model that is sent the last turns needs no working memory.
        text = clip(history[-1].text.strip(), MAX_QUERY_CHARS) or "…"
        session = "" if any(turn.role == "assistant" for turn in history) else exchange.session
        try:
            answer = self._client.query(user=exchange.user, text=text, session=session, project=exchange.project, max_chars=self._max_chars)
            block = answer["prompt"]
        except RemragError as error:
            self._on_error(error)
            block = ""
        self._blocks.pop(key, None)
        self._blocks[key] = block
        if len(self._blocks) > MAX_KEPT:
            self._blocks.popitem(last=False)
        return block

    def flush(self) -> None:
        """Sends the turns that were kept while remrag was down. If it still is, this raises and keeps them."""
        while True:
            try:
                batch = self._unsent.popleft()
            except IndexError:
                return
            try:
                self._ingest(batch)
            except RemragError as error:
                if error.transient:
                    self._unsent.appendleft(batch)
                    raise
                self._on_error(error)

    def _store(self, batch: list[schema.Message]) -> None:
        now = datetime.now(UTC).isoformat()
        try:
            self.flush()
            self._ingest(batch)
        except RemragError as error:
            if error.transient and len(self._unsent) < MAX_KEPT:
                self._unsent.append([{**message, "time": now} for message in batch])
            elif error.transient:
                error = RemragError(f"turns were dropped, since {MAX_KEPT} exchanges are waiting: {error}", error.status)
            self._on_error(error)

    def _ingest(self, batch: list[schema.Message]) -> None:
        try:
            self._client.ingest(messages=batch)
        except RemragError as error:
            if error.status != 409:
                raise
            # A call was made again under its old id, and its result differs.
            self._client.ingest(messages=[{**m, "id": f"{digest(m['text'])}.{m['id']}"} if m["role"] == "tool" else m for m in batch])


@dataclass
class Exchange:
    """One call to a model."""

    memory: Memory
    history: Sequence[Turn]
    user: str
    session: str
    project: str
    # What to add after the latest prompt. It may be empty.
    block: str = ""

    def finish(self, reply: Sequence[Turn]) -> None:
        """Stores the reply, and what followed the model's last one."""
        start = max((i + 1 for i, turn in enumerate(self.history) if turn.role == "assistant"), default=0)
        # A turn is known by all that led up to it. That cannot tell first prompts apart, so one without an id is always new.
        opens = not any(turn.role == "user" for turn in self.history[:start])
        path = digest(self.session, self.project, opens and ("".join(turn.id for turn in self.history) or uuid4().hex))
        calls: dict[str, str] = {}
        batch: list[schema.Message] = []
        for i, turn in enumerate([*self.history, *reply]):
            path = digest(path, turn.role, turn.call_id, turn.text)
            message = schema.Message(user=self.user, role=turn.role, id=path, text=clip(turn.text))
            message.update({"session": self.session, "project": self.project})
            if turn.tool:
                calls[turn.call_id] = digest(self.session, self.project, turn.call_id, turn.tool, turn.text)
                message.update({"id": calls[turn.call_id], "action": turn.tool, "text": clip(f"{turn.tool}: {turn.text}", MAX_TOOL_CHARS)})
            elif turn.role == "tool":  # the server knows a call's result by this id
                message.update({"id": calls.get(turn.call_id, path) + "/output", "text": clip(turn.text, MAX_TOOL_CHARS)})
                message["outcome"] = "failure" if turn.failed else ""
            if i >= start and message["text"].strip():
                batch.append(message)
        if batch and self.user:
            self.memory._store(batch)
