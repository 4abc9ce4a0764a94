"""A stand-in model on the loopback. It speaks OpenAI's chat completions and responses, and Anthropic's messages.

    with Model() as model:                  # its base URL is model.url, which ends in /v1
        model.replies += [Call("weather", {"city": "Ghent"}), "It is raining."]
        ...
        model.requests[-1].body             # what it was sent

It gives its replies in order, and "Noted." once they have run out.
"""

import json
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

JSON = dict[str, Any]


@dataclass
class Call:
    """A reply that calls a tool."""

    name: str
    arguments: JSON


@dataclass
class Failure:
    """A reply that is an error."""

    status: int
    message: str


@dataclass
class Request:
    path: str
    headers: dict[str, str]  # with names in lower case
    body: JSON


def pieces(reply: str | Call) -> list[str]:
    return re.findall(r".{1,5}", json.dumps(reply.arguments) if isinstance(reply, Call) else reply, re.DOTALL)


def chat(reply: str | Call, n: int) -> tuple[JSON, Iterator[JSON]]:
    """Returns a whole reply, and the same as a stream."""
    head = {"id": f"chatcmpl-{n}", "created": 1, "model": "stand-in"}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    message: JSON = {"role": "assistant", "content": reply}
    deltas: list[JSON] = [{"role": "assistant", "content": ""}, *({"content": piece} for piece in pieces(reply))]
    reason = "stop"
    if isinstance(reply, Call):
        call = {"id": f"call_{n}", "type": "function", "function": {"name": reply.name, "arguments": json.dumps(reply.arguments)}}
        message, reason = {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"
        deltas = [{"role": "assistant", "tool_calls": [call | {"index": 0, "function": {"name": reply.name, "arguments": ""}}]}]
        deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": piece}}]} for piece in pieces(reply)]

    def stream() -> Iterator[JSON]:
        chunk = head | {"object": "chat.completion.chunk"}
        for delta in deltas:
            yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage}

    choice = {"index": 0, "message": message, "finish_reason": reason}
    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, stream()


def responses(reply: str | Call, n: int) -> tuple[JSON, Iterator[JSON]]:
    part: JSON = {"type": "output_text", "text": reply, "annotations": []}
    item: JSON = {"id": f"msg_{n}", "type": "message", "role": "assistant", "status": "completed", "content": [part]}
    if isinstance(reply, Call):
        item = {"id": f"fc_{n}", "type": "function_call", "status": "completed", "call_id": f"call_{n}"}
        item |= {"name": reply.name, "arguments": json.dumps(reply.arguments)}
    usage: JSON = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    whole: JSON = {"id": f"resp_{n}", "object": "response", "created_at": 1, "model": "stand-in", "status": "completed"}
    whole |= {"output": [item], "usage": usage, "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}

    def stream() -> Iterator[JSON]:
        at = {"item_id": item["id"], "output_index": 0}
        yield {"type": "response.created", "response": whole | {"status": "in_progress", "output": []}}
        if isinstance(reply, Call):
            yield {"type": "response.output_item.added", "output_index": 0, "item": item | {"arguments": ""}}
            for piece in pieces(reply):
                yield at | {"type": "response.function_call_arguments.delta", "delta": piece}
        else:
            yield {"type": "response.output_item.added", "output_index": 0, "item": item | {"content": []}}
            yield at | {"type": "response.content_part.added", "content_index": 0, "part": part | {"text": ""}}
            for piece in pieces(reply):
                yield at | {"type": "response.output_text.delta", "content_index": 0, "delta": piece, "logprobs": []}
        yield {"type": "response.output_item.done", "output_index": 0, "item": item}
        yield {"type": "response.completed", "response": whole}

    return whole, (event | {"sequence_number": i} for i, event in enumerate(stream()))


def messages(reply: str | Call, n: int) -> tuple[JSON, Iterator[JSON]]:
    block: JSON = {"type": "text", "text": reply}
    start, reason = block | {"text": ""}, "end_turn"
    deltas = [{"type": "text_delta", "text": piece} for piece in pieces(reply)]
    if isinstance(reply, Call):
        block = {"type": "tool_use", "id": f"toolu_{n}", "name": reply.name, "input": reply.arguments}
        start, reason = block | {"input": {}}, "tool_use"
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces(reply)]
    whole: JSON = {"id": f"msg_{n}", "type": "message", "role": "assistant", "model": "stand-in", "content": [block]}
    whole |= {"stop_reason": reason, "stop_sequence": None, "usage": {"input_tokens": 1, "output_tokens": 1}}

    def stream() -> Iterator[JSON]:
        yield {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}
        yield {"type": "content_block_start", "index": 0, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        yield {"type": "message_delta", "delta": {"stop_reason": reason, "stop_sequence": None}, "usage": {"output_tokens": 1}}
        yield {"type": "message_stop"}

    return whole, stream()


PROTOCOLS = {"/v1/chat/completions": chat, "/v1/responses": responses, "/v1/messages": messages}


class Handler(BaseHTTPRequestHandler):
    server: "Model"

    def send(self, status: int, kind: str, *chunks: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(chunk.encode())

    def do_GET(self) -> None:
        listed = {"id": "stand-in", "object": "model", "created": 1, "owned_by": "nobody"}
        self.send(200, "application/json", json.dumps({"object": "list", "data": [listed]}))

    def do_POST(self) -> None:
        model, path = self.server, self.path.partition("?")[0]
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        model.requests.append(Request(path, {name.lower(): value for name, value in self.headers.items()}, body))
        reply = model.replies.pop(0) if model.replies else "Noted."
        if path not in PROTOCOLS:
            reply = Failure(404, f"no such path: {path}")
        if isinstance(reply, Failure):
            error = {"type": "error", "error": {"type": "api_error", "message": reply.message}}
            return self.send(reply.status, "application/json", json.dumps(error))
        whole, events = PROTOCOLS[path](reply, len(model.requests))
        if not body.get("stream"):
            return self.send(200, "application/json", json.dumps(whole))
        if PROTOCOLS[path] is chat:
            return self.send(200, "text/event-stream", *(f"data: {json.dumps(e)}\n\n" for e in events), "data: [DONE]\n\n")
        return self.send(200, "text/event-stream", *(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events))

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps requests out of a test's output."""


class Model(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.replies: list[str | Call | Failure] = []
        self.requests: list[Request] = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()
