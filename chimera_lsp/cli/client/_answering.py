"""Shows an approval or a question whole, and gets its answer: the argument of chimera.respond."""

import json
from collections.abc import Callable

from chimera_lsp._values.changes import split_lines
from chimera_lsp.cli.client._connection import Json
from chimera_lsp.cli.client._terminal import Screen
from chimera_lsp.cli.client._text import counted, exact, one_line

Ask = Callable[[str], str | None]
"""Shows a prompt and gives the line typed, or None if the request has closed meanwhile."""

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_HUNK_CONTEXT_LINES = 3
_SHORT_COMMAND_CHARS = 200


def show_approval(screen: Screen, request: Json) -> None:
    for change in request["changes"]:
        for line in split_lines(change["diff"]):
            screen.line("  " + exact(line.removesuffix("\n")), _DIFF_STYLES.get(line[0], ""))
    if request.get("command") is not None:
        for number, line in enumerate(request["command"].split("\n")):
            screen.line(f"  {'>' if number else '$'} {exact(line)}", "bold")
    elif not request["changes"]:
        arguments = json.dumps(request["toolArgs"], indent=2, ensure_ascii=False)
        for line in f"{request['toolName']} {arguments}".split("\n"):
            screen.line(f"  {exact(line)}", "bold")
    if unsaved := request.get("unsavedFiles"):
        screen.line(f"  It will not see unsaved edits in {exact(', '.join(unsaved))}.", "yellow")
    if request.get("reason"):
        screen.line(f"  {one_line(request['reason'], 1000)}", "dim")


def ask_approval(screen: Screen, request: Json, ask: Ask) -> Json | None:
    offers, answers = ["[y]es", "[n]o", "n REASON"], {"y": "allow", "yes": "allow"}
    for option in request["options"][2:]:
        key = option["id"].rpartition("-")[2][0]
        key = option["id"] if key in (*answers, "n", "h") else key
        answers |= {key: option["id"], option["id"]: option["id"]}
        title = one_line(option["title"]).lower()
        offers.append(f"[{key}]{title[1:]}" if title[0] == key else f"[{key}] {title}")
        screen.line(f"  {key}: {one_line(option.get('detail', title), 1000)}", "dim")
    if by_hunk := sum(len(change["hunks"]) for change in request["changes"]) > 1:
        offers.append("[h]unk by hunk")
    while (typed := ask(f"Allow {_subject(request)}? {', '.join(offers)}: ")) is not None:
        word, _, reason = typed.partition(" ")
        # Only a bare word allows: "a test is missing" is not "always".
        if typed.lower() in answers:
            return {"option": answers[typed.lower()]}
        if by_hunk and typed.lower() in ("h", "hunk", "hunks"):
            return _ask_by_hunk(screen, request["changes"], ask)
        if word.lower().rstrip(",.:") in ("", "n", "no"):
            return {"option": "deny", "reason": reason.strip()}
    return None


def _subject(request: Json) -> str:
    """Gives a long command's size, since its start may have scrolled out of sight."""
    command = request.get("command")
    if command is None:
        return "this edit" if request["changes"] else one_line(request["toolName"])
    if "\n" in command:
        return "this command of " + counted(command.count("\n") + 1, "line")
    if len(command) > _SHORT_COMMAND_CHARS:
        return "this command of " + counted(len(command), "character")
    return "this command"


def _ask_by_hunk(screen: Screen, changes: list[Json], ask: Ask) -> Json | None:
    hunks = [(change, hunk) for change in changes for hunk in change["hunks"]]
    accepted = []
    for number, (change, hunk) in enumerate(hunks, 1):
        _show_hunk(screen, change, hunk)
        typed: str | None = "?"
        while typed is not None and typed.lower() not in ("y", "yes", "n", "no", ""):
            typed = ask(f"Allow hunk {number} of {len(hunks)}? [y]es, [n]o: ")
        if typed is None:
            return None
        if typed.lower().startswith("y"):
            accepted.append(hunk["index"])
    return {"approved": True, "hunks": accepted} if accepted else {"approved": False}


def _show_hunk(screen: Screen, change: Json, hunk: Json) -> None:
    old, new = split_lines(change["before"] or ""), split_lines(change["after"] or "")
    start, end = hunk["oldStart"], hunk["oldStart"] + hunk["oldLines"]
    screen.line(f"  {one_line(change['path'], 1000)}:{start + 1}", "cyan")
    for mark, lines in (
        (" ", old[max(0, start - _HUNK_CONTEXT_LINES) : start]),
        ("-", old[start:end]),
        ("+", new[hunk["newStart"] : hunk["newStart"] + hunk["newLines"]]),
        (" ", old[end : end + _HUNK_CONTEXT_LINES]),
    ):
        for line in lines:
            screen.line(f"  {mark}" + exact(line.removesuffix("\n")), _DIFF_STYLES.get(mark, ""))


def show_question(screen: Screen, request: Json) -> None:
    # A plan's detail is the reply that was just shown.
    if request.get("detail") and request["kind"] != "plan":
        screen.stream(exact(request["detail"].replace("\r\n", "\n")), margin="  ")
    screen.line(request["question"], "bold")
    for number, choice in enumerate(request.get("choices") or [], 1):
        screen.line(f"  {number}. {one_line(choice, 1000)}")


def ask_question(request: Json, ask: Ask) -> str | None:
    """The answer, which is empty if the user gave none."""
    choices: list[str] = request.get("choices") or []
    named = {str(number): choice for number, choice in enumerate(choices, 1)}
    named |= {choice.casefold(): choice for choice in choices if choice not in named}
    free = request["kind"] == "question"
    prompt = "Number, or your own answer: " if free else "Number: "
    while (typed := ask(prompt if choices else "Answer: ")) is not None:
        if free or not typed or typed.casefold() in named:
            return named.get(typed.casefold(), typed)
    return None
