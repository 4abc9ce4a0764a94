# mypy: disable-error-code="empty-body"
"""The routes that have a method of their own, declared once for both clients."""

from collections.abc import Callable, Coroutine
from functools import partial, update_wrapper
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar, Unpack, overload

from . import schema

if TYPE_CHECKING:
    from .client import AsyncClient, Client

Fields = ParamSpec("Fields")
Reply = TypeVar("Reply")


class Route(Generic[Fields, Reply]):
    """A method that is its client's `request`, and so is awaited only on the AsyncClient."""

    def __init__(self, method: str, path: str, declaration: Callable[Concatenate[Any, Fields], Reply]) -> None:
        self.method, self.path, self.declaration = method, path, declaration

    @overload
    def __get__(self, client: "Client", owner: type) -> Callable[Fields, Reply]: ...
    @overload
    def __get__(self, client: "AsyncClient", owner: type) -> Callable[Fields, Coroutine[Any, Any, Reply]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        if client is None:
            return self.declaration
        return update_wrapper(partial(client.request, self.method, self.path), self.declaration)


def route(method: str, path: str) -> Callable[[Callable[Concatenate[Any, Fields], Reply]], Route[Fields, Reply]]:
    return lambda declaration: Route(method, path, declaration)


class Routes:
    @route("POST", "/ingest")
    def remember(self, **fields: Unpack[schema.Message]) -> schema.Receipt:
        """Stores one message."""

    @route("POST", "/ingest")
    def ingest(self, **fields: Unpack[schema.Batch]) -> schema.Receipt:
        """Stores a batch, all or nothing."""

    @route("POST", "/query")
    def query(self, **fields: Unpack[schema.Query]) -> schema.Answer:
        """Gets the block for the next reply, with its evidence."""

    @route("GET", "/profile")
    def profile(self, **fields: Unpack[schema.GetProfileParameters]) -> schema.Profile:
        """Gets a few lines on who a user is now."""

    @route("POST", "/search")
    def search(self, **fields: Unpack[schema.Search]) -> schema.Findings:
        """Finds memories by any mix of criteria."""

    @route("GET", "/facts")
    def facts(self, **fields: Unpack[schema.GetFactsParameters]) -> schema.PageFact:
        """Lists what holds about a user."""

    @route("GET", "/messages")
    def messages(self, **fields: Unpack[schema.GetMessagesParameters]) -> schema.PageEpisode:
        """Lists a user's messages."""

    @route("GET", "/messages/{id}")
    def get(self, **fields: Unpack[schema.GetMessagesByIdParameters]) -> schema.Detail:
        """Gets a message."""

    @route("PATCH", "/messages/{id}")
    def correct(self, *, id: str, **fields: Unpack[schema.PatchMessagesByIdRequest]) -> schema.Detail:
        """Corrects a message."""

    @route("POST", "/forget")
    def forget(self, **fields: Unpack[schema.Erasure]) -> schema.Erased:
        """Erases some of a user's memories, or all."""

    @route("POST", "/feedback")
    def feedback(self, **fields: Unpack[schema.Feedback]) -> schema.Noted:
        """Says which evidence helped and which misled."""

    @route("POST", "/consolidate")
    def consolidate(self, **fields: Unpack[schema.SleepRequest]) -> schema.SleepReport:
        """Runs a pass of sleep."""

    @route("GET", "/export")
    def export(self, **fields: Unpack[schema.GetExportParameters]) -> str:
        """Gets all that is stored of a user, as JSON Lines."""
