"""What a client sends, and what it means to the host. Unknown fields are ignored."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from chimera_lsp._values.errors import ArgumentError
from chimera_lsp._values.limits import PROMPT_CHARS
from chimera_lsp.agent.prompt._attachments import Attachment, Prompt

# Zed writes #L10:20. Others write #L10-20, #L10-L20 or #L10.
_LINES = re.compile(r"L([1-9]\d{0,8})(?:[:-]L?(\d{1,9}))?")


def _folder(path: str) -> str:
    if not (os.path.isabs(path) and os.path.isdir(path)):
        raise ValueError(f"{path} is not the absolute path of a folder")
    return path


Folder = Annotated[str, AfterValidator(_folder)]


class Params(BaseModel):
    model_config = ConfigDict(strict=True, alias_generator=to_camel, defer_build=True)


class Files(Params):
    read_text_file: bool = False
    write_text_file: bool = False


class _Capabilities(Params):
    fs: Files | None = None


class Initialize(Params):
    protocol_version: int
    client_capabilities: _Capabilities | None = None


class _Pair(Params):
    name: str
    value: str


class _McpServer(Params):
    name: str
    type: Literal["stdio", "http"] = "stdio"
    command: str | None = None
    args: list[str] = []
    env: list[_Pair] = []
    url: str | None = None
    headers: list[_Pair] = []

    def settings(self) -> dict[str, Any]:
        if self.type == "http":
            return {"url": self.url, "headers": {each.name: each.value for each in self.headers}}
        env = {each.name: each.value for each in self.env}
        return {"command": self.command, "args": self.args, "env": env}


class NewSession(Params):
    cwd: Folder
    additional_directories: list[Folder] | None = None
    mcp_servers: list[_McpServer] | None = None


class ListSessions(Params):
    cwd: Folder | None = None


class InSession(Params):
    session_id: str


class LoadSession(NewSession, InSession):
    pass


class SetMode(InSession):
    mode_id: str


class SetOption(InSession):
    config_id: Literal["mode", "model"]
    value: str


class _Resource(Params):
    uri: str = ""
    text: str | None = None
    blob: str | None = None


class _Block(Params):
    type: Literal["text", "image", "resource_link", "resource"]
    text: str = ""
    data: str = ""
    resource: _Resource | None = None
    uri: str | None = None


class Prompting(InSession):
    prompt: list[_Block]

    def for_host(self, *, sees_buffers: bool) -> Prompt:
        words, attachments = [], []
        for block in self.prompt:
            resource = block.resource or _Resource(uri=block.uri or "")
            if block.type == "text":
                words.append(block.text)
            elif block.type == "image" or resource.blob:
                attachments.append(Attachment.of_image(resource.blob or block.data))
            else:
                attachment = _attachment(resource, sees_buffers)
                attachments += filter(None, [attachment])
                words.append(str(attachment.path) if attachment else resource.uri)
        text = ""
        for word in words:
            text += " " * bool(text[-1:].strip() and word[:1].strip()) + word
        if len(text) > PROMPT_CHARS or not (text.strip() or attachments):
            raise ArgumentError(f"'prompt' must hold 1 to {PROMPT_CHARS:,} characters.")
        return Prompt(text.strip() or "See the image.", tuple(attachments))


def _attachment(resource: _Resource, sees_buffers: bool) -> Attachment | None:
    address = urlsplit(resource.uri)
    if address.scheme != "file":
        return Attachment(Path(resource.uri), text=resource.text) if resource.text else None
    named = Path(unquote(address.path, errors="surrogateescape"))
    path, span = named.resolve(), _LINES.fullmatch(address.fragment)
    if resource.text is None or (sees_buffers and path.is_file()):
        lines = (int(span[1]), max(int(span[1]), int(span[2] or 0))) if span else None
        return Attachment(path, lines, named=named)
    # A selection's text is not its file's, though the file's rules cover it.
    if span:
        return Attachment(Path(f"{path}#{span[0]}"), text=resource.text, named=path)
    return Attachment(path, text=resource.text, named=named)
