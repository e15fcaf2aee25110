"""Documents that the server writes for the user to read in the editor."""

import json

from lsprotocol import types

from chimera_lsp._folders import data_folder, write_private
from chimera_lsp._secrets import redact
from chimera_lsp.server._client import Client, visible
from chimera_lsp.server._protocol import ClientError
from chimera_lsp.server._requests import OpenRequest


class Pages:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def show(self, entry: OpenRequest) -> None:
        """Open the whole of a request: its diff, command, arguments or question."""
        params = entry.params
        text = (
            "".join(change["diff"] for change in params.get("changes", ()))
            or params.get("command")
            or "\n\n".join(filter(None, [params.get("question"), params.get("detail")]))
            or json.dumps(params["toolArgs"], indent=2, ensure_ascii=False)
        )
        path = data_folder() / "pages" / f"{entry.request.request_id}.diff"
        write_private(path, visible(redact(text)))
        try:
            await self._client.request(types.WINDOW_SHOW_DOCUMENT, {"uri": path.as_uri()})
        except ClientError:
            self._client.show_message(f"Open {path} to read the request.")

    async def offer(self, entry: OpenRequest) -> None:
        await self.show(entry)
