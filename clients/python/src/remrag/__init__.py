"""The client of remrag, a memory engine for AI agents. Its adapters are in remrag.langchain and remrag.agents."""

from .client import AsyncClient, Client, RemragError
from .memory import Memory

__all__ = ["AsyncClient", "Client", "Memory", "RemragError"]
