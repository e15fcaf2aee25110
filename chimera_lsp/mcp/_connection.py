"""One connection to one server. Importing this loads the SDK, which takes about a second."""

import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio
from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.message import SessionMessage

from chimera_lsp import __version__
from chimera_lsp._values.errors import ChimeraError, ToolError, describe
from chimera_lsp._values.messages import ToolSpec
from chimera_lsp.mcp._transports import Transport
from chimera_lsp.settings._schema import McpServerSettings

if TYPE_CHECKING:
    from mcp.client._transport import TransportStreams

_LIST_PAGES = 100


class Connection:
    def __init__(self, name: str, settings: McpServerSettings, workdir: Path) -> None:
        self._name = name
        self._timeout = settings.timeout
        self._transport = Transport(name, settings, workdir)
        self._client: Client | None = None
        self._has_ended = False
        self._wake = anyio.Event()

    @property
    def is_open(self) -> bool:
        return self._client is not None and not self._has_ended

    async def serve(self, on_tools: Callable[[list[ToolSpec]], None]) -> None:
        """Connect, and report the tools now and after each `refresh`. Ends only by raising."""
        try:
            with anyio.move_on_after(self._timeout) as starting:
                identity = types.Implementation(name="chimera-lsp", version=__version__)
                async with Client(self._streams(), client_info=identity, cache=None) as client:
                    tools = await _list_tools(client)
                    starting.deadline = float("inf")
                    self._client = client
                    try:
                        await self._keep_listing(client, tools, on_tools)
                    finally:
                        self._has_ended = True
            cause = "the connection closed"
            if starting.cancelled_caught:
                cause = f"no answer within {self._timeout:g} s"
        except Exception as error:
            cause = describe(error).removeprefix("ConnectionClosedError: ")
        words = await self._transport.last_words()
        raise ChimeraError(f"{cause} ({words})" if words else cause)

    def refresh(self) -> None:
        self._wake.set()

    async def call(self, tool: str, arguments: dict[str, Any]) -> str:
        assert self._client is not None
        server = f"MCP server '{self._name}'"
        try:
            with anyio.fail_after(self._timeout):
                result = await self._client.call_tool(tool, arguments)
        except TimeoutError:
            raise ToolError(
                f"{server} did not answer within {self._timeout:g} s. The call may have had effect."
            ) from None
        except ConnectionClosedError:
            self._end()
            raise ToolError(
                f"{server} stopped during the call, which may have had effect."
            ) from None
        except Exception as error:
            raise ToolError(f"{server} failed: {describe(error)}") from None
        text = _text_of(result)
        if result.is_error:
            raise ToolError(text or f"{server} reported an error.")
        return text or "Done."

    async def _keep_listing(
        self, client: Client, tools: list[ToolSpec], on_tools: Callable[[list[ToolSpec]], None]
    ) -> None:
        while not self._has_ended:
            on_tools(tools)
            await self._wake.wait()
            self._wake = anyio.Event()
            if not self._has_ended:
                tools = await _list_tools(client)

    def _end(self) -> None:
        self._has_ended = True
        self._wake.set()

    @asynccontextmanager
    async def _streams(self) -> AsyncIterator["TransportStreams"]:
        """The transport's streams, watched, since the SDK tells nobody when an idle server dies."""
        sender, receiver = anyio.create_memory_object_stream[SessionMessage | Exception]()

        async def forward() -> None:
            with sender, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for message in incoming:
                    await sender.send(message)
            self._end()

        with sender, receiver:
            async with (
                self._transport.open() as (incoming, outgoing),
                anyio.create_task_group() as tasks,
            ):
                tasks.start_soon(forward)
                yield receiver, outgoing
                tasks.cancel_scope.cancel()


async def _list_tools(client: Client) -> list[ToolSpec]:
    if client.server_capabilities.tools is None:
        return []
    specs: list[ToolSpec] = []
    cursor = None
    for _ in range(_LIST_PAGES):
        page = await client.list_tools(cursor=cursor)
        specs += [
            {"name": t.name, "description": t.description or t.name, "parameters": t.input_schema}
            for t in page.tools
        ]
        if not (cursor := page.next_cursor):
            return specs
    raise ChimeraError(f"its list of tools goes on past {_LIST_PAGES} pages")


def _text_of(result: types.CallToolResult) -> str:
    if not result.content and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(_block_text(block) for block in result.content)


def _block_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink(name=name, uri=uri):
            return f"{name}: {uri}"
    return f"[{block.type} content left out: only text can be shown]"
