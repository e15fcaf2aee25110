"""Asks through `session/request_permission`. Whatever is not a yes is a denial."""

from chimera_lsp._values.markdown import fenced, inert
from chimera_lsp._values.unseen import with_unseen_spelt
from chimera_lsp.acp._rpc import Json, Peer, RpcError
from chimera_lsp.acp._thread import Thread, text_content
from chimera_lsp.host._requests import OpenRequest, Requests
from chimera_lsp.wire.types import ApprovalRequest, ApprovalResponse, UserAnswer, UserQuestion

_KINDS = {"deny": "reject_once", "allow": "allow_once"}


async def ask(peer: Peer, thread: Thread, entry: OpenRequest, requests: Requests) -> None:
    request, request_id = entry.request, entry.request.request_id
    if isinstance(request, ApprovalRequest):
        call, options = _approval(thread, entry, request)
    else:
        assert isinstance(request, UserQuestion)
        call, options = _question(request)
    has_own_row = call["toolCallId"] == request_id
    if has_own_row:
        thread.update("tool_call", **call)
    chosen = None
    try:
        params = {"sessionId": thread.session.id, "toolCall": call, "options": options}
        outcome = (await peer.request("session/request_permission", params)).get("outcome")
        if isinstance(outcome, dict) and outcome.get("outcome") == "selected":
            chosen = next((o for o in options if o["optionId"] == outcome.get("optionId")), None)
    except RpcError:
        pass
    finally:
        status = "in_progress" if not has_own_row else "completed" if chosen else "failed"
        if has_own_row or chosen:
            thread.update("tool_call_update", toolCallId=call["toolCallId"], status=status)
    if isinstance(request, ApprovalRequest):
        requests.answer(ApprovalResponse(request_id), chosen["optionId"] if chosen else None)
    else:
        is_choice = chosen and chosen["optionId"] != "skip"
        requests.answer(UserAnswer(request_id, chosen["name"] if chosen and is_choice else ""))


def _approval(
    thread: Thread, entry: OpenRequest, request: ApprovalRequest
) -> tuple[Json, list[Json]]:
    content = [thread.diff(change) for change in request.changes]
    if request.command is not None:
        content.append(text_content(fenced(_exact(request.command), "sh")))
    notes = [request.reason, *(f"{o.title}: {o.detail}" for o in entry.options if o.detail)]
    if request.unsaved_files:
        notes.append(f"It will not see unsaved edits in {', '.join(request.unsaved_files)}.")
    content.append(text_content("\n\n".join(inert(_exact(note)) for note in notes if note)))
    call = {
        "toolCallId": next(iter(request.call_ids), request.request_id),
        # Zed shows a command's title as the command.
        "title": _exact(request.command or entry.heading),
        "kind": "edit" if request.changes else "execute" if request.command else "other",
        "status": "pending",
        "content": content,
        "rawInput": request.tool_args,
    }
    options = [_option(o.id, o.title, _KINDS.get(o.id, "allow_always")) for o in entry.options]
    return call, options


def _question(request: UserQuestion) -> tuple[Json, list[Json]]:
    options = [_option(str(i), name, "allow_once") for i, name in enumerate(request.choices or ())]
    if request.kind == "question":
        options.append(_option("skip", "Skip (to type an answer, stop the turn)", "reject_once"))
    else:
        options[0]["kind"] = "reject_once"
    # A plan's detail is the reply that was just shown.
    detail = request.detail if request.kind != "plan" else None
    call = {
        "toolCallId": request.request_id,
        "title": request.question,
        "kind": "switch_mode" if request.kind == "plan" else "other",
        "status": "pending",
        "content": [text_content(detail)] if detail else [],
    }
    return call, options


def _option(option_id: str, name: str, kind: str) -> Json:
    return {"optionId": option_id, "name": name, "kind": kind}


def _exact(text: str) -> str:
    return with_unseen_spelt(text, lambda character: f"<U+{ord(character):04X}>")
