"""The process that `chimera-lsp acp` runs."""

from collections.abc import Callable
from typing import NoReturn

from chimera_lsp._system.serving import Service, serve_on
from chimera_lsp._system.stdio import Stdio
from chimera_lsp.acp._agent import Agent
from chimera_lsp.acp._rpc import Peer, read_line


def serve() -> NoReturn:
    stdio = Stdio(read_line, lambda body: body + b"\n")

    def start(end: Callable[[], None]) -> Service:
        peer = Peer(stdio.send)
        return Service(peer.receive, peer.refuse, Agent(peer).stop)

    serve_on(stdio, start)
