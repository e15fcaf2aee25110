"""Commands that show and take back what turns did to files."""

import re

from chimera_lsp._values.errors import ChimeraError
from chimera_lsp._values.markdown import code, inert
from chimera_lsp.host._events import ShowChanges
from chimera_lsp.host.changes import _rewind, _undo
from chimera_lsp.host.changes._view import RecordedChange, changes_of, prompts_of
from chimera_lsp.host.slash._built_in import Call, aside

_PATH_AND_HUNKS = re.compile(r'@?"?(.*?)"?((?:[ ,]+\d{1,6}){0,1000})')
_WITH_FILES = {"Keep the files as they are": False, "Undo the changes to files too": True}
_PROMPT_CHARS = 70


@aside("changes", "Review what the last turn changed; `all` for the whole session")
async def changes(call: Call) -> str:
    if call.args.lower() not in ("", "all"):
        raise ChimeraError("Use /changes, or /changes all.")
    session, whole_session = call.session, bool(call.args)
    found = await changes_of(session, whole_session=whole_session)
    if found.changes:
        session.wire.send(ShowChanges(found.turn_id, whole_session))
    rows = [_row(each, session.env.label(each.change.path)) for each in found.changes]
    return "\n\n".join(["\n".join(rows) or "No file has changed.", *map(inert, found.notes)])


def _row(recorded: RecordedChange, label: str) -> str:
    change, undone = recorded.change, len(recorded.undone_hunks)
    state = " (undone)" if recorded.is_undone else " (partly undone)" if undone else ""
    return f"- {code(label)} +{change.added} -{change.removed}{state}"


@aside("undo", "Take back the last turn's changes; or a file's, or its hunks: /undo a.py 2")
async def undo(call: Call) -> str:
    found = _PATH_AND_HUNKS.fullmatch(call.args)
    if found is None:
        raise ChimeraError("Use /undo, /undo PATH, or /undo PATH and the numbers of hunks.")
    hunks = [int(number) - 1 for number in re.findall(r"\d+", found[2])]
    return inert((await _undo.undo(call.session, None, found[1] or None, hunks or None)).message)


@aside("redo", "Take back the last undo")
async def redo(call: Call) -> str:
    return inert((await _undo.redo(call.session)).message)


@aside("rewind", "Go back to before a prompt, with or without the files")
async def rewind(call: Call) -> str:
    prompts = await prompts_of(call.session)
    if not prompts:
        return "There is no prompt to go back to."
    turns = {
        f"{number}. {' '.join(prompt[:_PROMPT_CHARS].split())}": turn_id
        for number, (turn_id, prompt) in reversed(list(enumerate(prompts.items(), 1)))
        if call.args in ("", str(number))
    }
    if not turns:
        raise ChimeraError(f"Give the number of a prompt, from 1 to {len(prompts)}, or nothing.")
    question = "Go back to before which prompt?"
    turn_id = next(iter(turns.values())) if call.args else await call.pick(question, turns)
    if turn_id is None or (files := await call.pick("And the files?", _WITH_FILES)) is None:
        return ""
    rewound = await _rewind.rewind(call.host, call.session, turn_id, files=files)
    call.switch_to(rewound.session, rewound.prompt)
    return inert(rewound.outcome.message)
