"""The layers of settings that come from the editor."""

import asyncio
import contextlib
from typing import Any

import anyio
from lsprotocol import types

from chimera_lsp._assembly import checked
from chimera_lsp._errors import ArgumentError
from chimera_lsp.server._client import member
from chimera_lsp.server._editor import Editor
from chimera_lsp.server._protocol import ClientError
from chimera_lsp.settings._layers import Layer, layer_from_values

_SECTION = "chimera"
_FIRST_ANSWER_SECONDS = 2


class EditorSettings:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        options = editor.client.initial_settings
        self._initial = _layer("initializationOptions", member(options, _SECTION) or options)
        self._section = _layer("The editor's settings", None)
        self._overrides: dict[str, Any] = {}
        self._configured = _layer("chimera.configure", None)

    @property
    def layers(self) -> tuple[Layer, ...]:
        return self._initial, self._section, self._configured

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
            self._section = _layer(str(self._section.source), section)
        else:
            self._editor.tasks.start(self._pull)

    def configure(self, values: dict[str, Any]) -> None:
        overrides = self._overrides | values
        layer = _layer(str(self._configured.source), overrides)
        if layer.problems:
            raise ArgumentError(" ".join(problem.message for problem in layer.problems))
        self._overrides, self._configured = overrides, layer

    async def _pull(self) -> None:
        client = self._editor.client
        if client.has_configuration:
            with contextlib.suppress(ClientError):
                params = {"items": [{"section": _SECTION}]}
                answer = await client.request(types.WORKSPACE_CONFIGURATION, params)
                section = answer[0] if isinstance(answer, list) and answer else None
                self._section = _layer(str(self._section.source), section)


def _layer(source: str, values: object) -> Layer:
    return checked(layer_from_values(source, values or {}))
