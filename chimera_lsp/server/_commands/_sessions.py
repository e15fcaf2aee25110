"""Commands on stored sessions."""

from collections.abc import Iterator
from typing import Any

from chimera_lsp._threads import in_thread
from chimera_lsp.agent._approval import title_of
from chimera_lsp.server._commands._registry import Params, SessionParams, command
from chimera_lsp.server._host import Host
from chimera_lsp.server._notifications import camel
from chimera_lsp.sessions._format import Record


class _Named(Params):
    session_id: str


@command("session.new", Params)
async def new(host: Host, params: Params) -> dict[str, str]:
    session = host.new_session()
    host.switch_to(session)
    return {"sessionId": session.id}


@command("session.list", Params)
async def list_sessions(host: Host, params: Params) -> list[dict[str, str]]:
    summaries = [s for each in host.every_project() for s in await in_thread(each.sessions.list)]
    summaries.sort(key=lambda summary: summary.updated_at, reverse=True)
    return [{camel(key): value for key, value in vars(each).items()} for each in summaries]


@command("session.resume", SessionParams, from_words="sessionId")
async def resume(host: Host, params: SessionParams) -> dict[str, Any]:
    session = await host.earlier_session(params.session_id)
    records = await session.load()
    host.switch_to(session)
    summary = session.stored.summary()
    return {
        "sessionId": session.id,
        "title": summary.title if summary else "",
        "messages": await in_thread(list, _transcript(records)),
        "todos": session.conversation.todos,
    }


def _transcript(records: list[Record]) -> Iterator[dict[str, Any]]:
    unsent = _unsent(records)
    for index, record in enumerate(records):
        match record["type"]:
            case "queued" if index in unsent:
                yield {"role": "note", "content": f"[Not sent to the model: {record['text']}]"}
            case "user":
                yield {"role": "user", "content": record["typed"]}
            case "assistant":
                calls = [
                    {key: call[key] for key in ("id", "name", "arguments")}
                    | {"title": title_of(call["name"], call["arguments"])}
                    for call in record["calls"]
                ]
                yield {"role": "assistant", "content": record["content"], "toolCalls": calls}
            case "tool":
                yield {
                    "role": "tool",
                    "content": record["content"],
                    "toolCallId": record["id"],
                    "toolName": record["name"],
                    "isError": record["is_error"],
                }
            case "note":
                yield {"role": "note", "content": record["content"]}
            case "compaction":
                yield {"role": "note", "content": "[The conversation was compacted here.]"}


def _unsent(records: list[Record]) -> set[int]:
    """The places of the prompts that waited for a step which never came."""
    waiting: dict[str, list[int]] = {}
    for index, record in enumerate(records):
        if record["type"] == "queued":
            waiting.setdefault(record["text"], []).append(index)
        elif record["type"] == "user" and waiting.get(record["typed"]):
            waiting[record["typed"]].pop()
    return {index for places in waiting.values() for index in places}


@command("session.compact", SessionParams, from_words="sessionId")
async def compact(host: Host, params: SessionParams) -> dict[str, bool]:
    compacted = await (await host.earlier_session(params.session_id)).compact()
    host.status.publish()
    return {"compacted": compacted}


@command("session.delete", _Named, from_words="sessionId")
async def delete(host: Host, params: _Named) -> None:
    session = host.find_session(params.session_id)
    await session.delete()
    host.plans.withdraw(session)
    host.sessions.pop(session.id, None)
    if host.current is session:
        host.current = None
    host.status.publish()


@command("undo", SessionParams)
async def undo(host: Host, params: SessionParams) -> dict[str, Any]:
    session = await host.earlier_session(params.session_id)
    undone = await session.undo()
    label, conflicts = session.project.env._label, undone.conflicts
    restored = ", ".join(map(label, undone.restored))
    nothing = f"There are no {'other ' if undone.passed_over else ''}file changes to undo."
    sentences = [
        *(
            f"Passed over a turn whose changes to {label(path)} still cannot be undone. {why}"
            for path, why in undone.passed_over.items()
        ),
        restored and f"Restored {restored}.",
        *(f"{label(path)} is unsaved in the editor." for path in undone.unsaved),
        *(f"{label(path)} was left as it is. {why}" for path, why in conflicts.items()),
        "" if restored or conflicts else nothing,
        "What shell commands did is not undone.",
    ]
    message = " ".join(filter(None, sentences))
    if "chat" not in host.editor.client.flags:
        host.editor.client.show_message(message, "warning" if conflicts else "info")
    return {
        "restored": [str(path) for path in undone.restored],
        "conflicts": [str(path) for path in undone.conflicts],
        "message": message,
    }
