"""A stored conversation as its messages, and as the Wire messages that draw it again."""

from collections.abc import Iterator
from typing import Any

from chimera_lsp.agent.calls._approval import title_of
from chimera_lsp.sessions._format import Record
from chimera_lsp.wire.types import (
    Notice,
    PromptJoined,
    StepBegin,
    TextDelta,
    ToolBegin,
    ToolEnd,
    TurnBegin,
    TurnEnd,
    WireMessage,
)

_COMPACTED = "The conversation was compacted here."


def turn_ids(records: list[Record]) -> list[str | None]:
    """The turn of each record. Where a prompt was stored without one, its place names it."""
    ids: list[str | None] = []
    turn = None
    for index, record in enumerate(records):
        if record["type"] == "user":
            turn = record.get("turn") or f"stored-{index}"
        ids.append(turn)
    return ids


def messages_of(records: list[Record]) -> Iterator[dict[str, Any]]:
    unsent = _unsent(records)
    for index, (record, turn) in enumerate(zip(records, turn_ids(records), strict=True)):
        if message := _message(record, index in unsent):
            yield message | {"turnId": turn}


def _message(record: Record, is_unsent: bool) -> dict[str, Any] | None:
    match record["type"]:
        case "queued" if is_unsent:
            return {"role": "note", "content": f"[Not sent to the model: {record['text']}]"}
        case "user":
            return {"role": "user", "content": record["typed"]}
        case "assistant":
            calls = [
                {key: call[key] for key in ("id", "name", "arguments")}
                | {"title": title_of(call["name"], call["arguments"])}
                for call in record["calls"]
            ]
            return {"role": "assistant", "content": record["content"], "toolCalls": calls}
        case "tool":
            return {
                "role": "tool",
                "content": record["content"],
                "toolCallId": record["id"],
                "toolName": record["name"],
                "isError": record["is_error"],
                "status": _status(record),
            }
        case "note":
            return {"role": "note", "content": record["content"]}
        case "compaction":
            return {"role": "note", "content": f"[{_COMPACTED}]"}
    return None


def events_of(records: list[Record]) -> Iterator[WireMessage]:
    unsent, end = _unsent(records), None
    for index, (record, turn) in enumerate(zip(records, turn_ids(records), strict=True)):
        if turn and (end is None or end.turn_id != turn):
            if end:
                yield end
            end = TurnEnd(turn)
            yield TurnBegin(turn, record["typed"])
            continue
        match record["type"]:
            case "queued" if index in unsent:
                yield Notice(f"Not sent to the model: {record['text']}", "warning")
            case "user":
                yield PromptJoined(record["typed"])
            case "assistant" if end:
                end.steps, end.output = end.steps + 1, record["content"] or end.output
                yield StepBegin(end.steps)
                if record["content"]:
                    yield TextDelta(record["content"])
                for call in record["calls"]:
                    name, arguments = call["name"], call["arguments"]
                    yield ToolBegin(call["id"], name, arguments, title_of(name, arguments))
            case "tool":
                yield ToolEnd(record["id"], record["name"], _status(record), record["content"])
            case "compaction":
                yield Notice(_COMPACTED)
    if end:
        yield end


def _status(record: Record) -> Any:
    return record.get("status") or ("error" if record["is_error"] else "ok")


def _unsent(records: list[Record]) -> set[int]:
    """The places of the prompts that waited for a step which never came."""
    waiting: dict[str, list[int]] = {}
    for index, record in enumerate(records):
        if record["type"] == "queued":
            waiting.setdefault(record["text"], []).append(index)
        elif record["type"] == "user" and waiting.get(record["typed"]):
            waiting[record["typed"]].pop()
    return {index for places in waiting.values() for index in places}
