"""The layers of settings that come from the editor."""

import asyncio
import contextlib

import anyio
from lsprotocol import types

from chimera_lsp.server._editor import Editor
from chimera_lsp.server.rpc._client import member
from chimera_lsp.server.rpc._protocol import ClientError

_SECTION = "chimera"
_SOURCE = "The editor's settings"
_FIRST_ANSWER_SECONDS = 2


class EditorSettings:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        options = editor.client.initial_settings
        self._provide = editor.host.settings.provide
        self._provide("initializationOptions", member(options, _SECTION) or options)
        self._provide(_SOURCE, None)

    async def start(self) -> None:
        pulled = asyncio.Event()

        async def pull() -> None:
            await self._pull()
            pulled.set()

        self._editor.tasks.start(pull)
        with anyio.move_on_after(_FIRST_ANSWER_SECONDS):
            await pulled.wait()

    def changed(self, params: types.DidChangeConfigurationParams) -> None:
        if (section := member(params.settings, _SECTION)) is not None:
            self._provide(_SOURCE, section)
        else:
            self._editor.tasks.start(self._pull)

    async def _pull(self) -> None:
        client = self._editor.client
        if client.has_configuration:
            with contextlib.suppress(ClientError):
                params = {"items": [{"section": _SECTION}]}
                answer = await client.request(types.WORKSPACE_CONFIGURATION, params)
                section = answer[0] if isinstance(answer, list) and answer else None
                self._provide(_SOURCE, section)
