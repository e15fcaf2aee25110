"""The line under the box."""

from chimera_lsp.cli.chat.terminal._drawing import Block, row
from chimera_lsp.cli.client._connection import Json
from chimera_lsp.cli.client._text import one_line

_MODE_STYLES = {"accept-edits": "green", "plan": "cyan", "auto": "red"}


def status_line(status: Json, hint: str) -> Block:
    if not status:
        return Block(row(("Starting…", "dim")), "  ")
    own, window = status["sessionId"], status["maxTokens"]
    waiting = set(status["waiting"]) - {own}
    working = {turn["sessionId"] for turn in status["running"]} - {own} - waiting
    facts = [
        one_line(status["model"] or "no model"),
        status["trusted"] is False and "project not trusted",
        status["processes"] and f"{status['processes']} in the background (Ctrl-T)",
        working and f"{len(working)} more working",
        waiting and f"{len(waiting)} more waiting",
        {"on": "sandbox", "unavailable": "no sandbox"}.get(status["sandbox"]),
        window and status["contextTokens"] and f"context {status['contextTokens'] / window:.0%}",
        status["priceKnown"] and status["totalCost"] and f"${status['totalCost']:.2f}",
    ]
    mode = status["mode"], f"bold {_MODE_STYLES.get(status['mode'], '')}"
    rest = "".join(f" · {fact}" for fact in facts if fact)
    return Block(row((hint and f"{hint} · ", "yellow"), mode, (rest, "dim")), "  ")
