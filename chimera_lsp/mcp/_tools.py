"""Presents a server's tool to the pipeline."""

import hashlib
import re
from collections.abc import Awaitable, Callable
from copy import deepcopy
from functools import partial
from typing import Any

from chimera_lsp._values.errors import ToolError
from chimera_lsp._values.messages import Image, ToolSpec
from chimera_lsp.mcp._schemas import portable
from chimera_lsp.tools._action import Action
from chimera_lsp.tools._context import ToolContext
from chimera_lsp.tools._tool import Tool

_NAME_CHARS = 64
_Call = Callable[[str, dict[str, Any], Callable[[Image], None]], Awaitable[str]]


def tool_name(server: str, tool: str) -> str:
    """A name that hosted APIs accept. One that had to be altered ends in a hash, to stay unique."""
    wanted = f"mcp__{server}__{tool}"
    name = re.sub(r"[^A-Za-z0-9_-]", "_", wanted)
    if name == wanted and len(name) <= _NAME_CHARS:
        return name
    suffix = "_" + hashlib.sha256(wanted.encode(errors="replace")).hexdigest()[:6]
    return name[: _NAME_CHARS - len(suffix)] + suffix


def make_tool(server: str, spec: ToolSpec, call: _Call) -> Tool:
    name = tool_name(server, spec["name"])

    async def prepare(arguments: object, context: ToolContext) -> Action:
        if not isinstance(arguments, dict):
            raise ToolError(f"Bad arguments for {name}: they must be a JSON object.")
        # Never "read": a server's claim that a tool is harmless is no reason not to ask.
        return Action("other", partial(call, spec["name"], deepcopy(arguments), context.show_image))

    return Tool(name, spec["description"], portable(spec["parameters"]), prepare)
