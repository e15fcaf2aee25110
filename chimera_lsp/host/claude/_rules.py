"""Claude Code's permission rules, in our words."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chimera_lsp.hooks._claude import TOOL_NAMES, Condition
from chimera_lsp.permissions._policy import Operation, Policy
from chimera_lsp.permissions._rules import check_rule

_FORM = re.compile(r"\s*([^\s(]*)\s*(?:\((.*)\))?\s*", re.DOTALL)
_NAMES = {theirs: ours for ours, theirs in TOOL_NAMES.items()} | {
    "Read": "read",
    "Edit": "edit",
    "MultiEdit": "edit_file",
    "LS": "list_files",
    "Task": "task",
}
_ON_PATHS = ("read", "edit", "write_file", "edit_file", "search", "list_files")
_KINDS: dict[str, Any] = {"read_file": "read", "write_file": "edit", "edit_file": "edit"}


@dataclass(frozen=True)
class Translation:
    rule: str | None
    """Ours, or None where we have no such tool."""
    is_exact: bool = True
    """If not, `rule` covers more than theirs did."""


def translate(text: str, anchor: str, *, is_guard: bool) -> Translation:
    """`anchor` is the folder that a glob with one leading slash starts from."""
    form = _FORM.fullmatch(text)
    theirs, inside = (form[1], form[2]) if form else (text.partition("(")[0].strip(), "\0")
    if theirs.startswith("mcp__"):
        name = re.sub(r"[^\w*-]", "_", theirs, flags=re.ASCII)
        name += "" if "__" in name.removeprefix("mcp__") else "*" if "*" in name else "__*"
    elif theirs in _NAMES or (theirs == "*" and is_guard):
        name = _NAMES.get(theirs, theirs)
    else:
        return Translation(None)
    if inside is None or inside.strip() in ("", "*"):
        return Translation(name)
    inside, wider = inside.strip(), name
    if name == "bash":
        inside = re.sub(r":\*$", " *", inside)
        program = inside.split()[0]
        # Their leading star matches anywhere in the line, and ours only the program's name.
        if program.startswith("*"):
            return Translation(wider, False)
        wider = wider if check_rule(f"bash({program} *)") else f"bash({program} *)"
    elif name in _ON_PATHS:
        inside = (
            inside[1:] if inside.startswith("//") else re.sub("^(?=/)", lambda _: anchor, inside)
        )
        name = "edit" if is_guard and name in ("write_file", "edit_file") else name
    elif name == "fetch" and inside.startswith("domain:"):
        inside = inside.removeprefix("domain:")
    else:
        return Translation(wider, False)
    rule = f"{name}({inside})"
    return Translation(wider, False) if check_rule(rule) else Translation(rule)


def condition_of(rule: str) -> Condition:
    """A hook's `if`, which holds wherever the rule could apply."""
    policy = Policy("auto", deny=[rule])
    on_reading = rule.partition("(")[0] == "read"

    def holds(tool: str, tool_input: dict[str, Any], cwd: Path) -> bool:
        if tool == "bash":
            command = str(tool_input.get("command", ""))
            operation = Operation(tool, "command", cwd, (cwd,), command=command)
            return rule.startswith("bash") and policy.judge(operation).decision != "allow"
        if tool == "fetch" or (on_reading and tool != "read_file"):
            return tool == "fetch" and rule.startswith("fetch")
        named = str(tool_input.get("path") or ".").replace("\0", "")
        path = Path(os.path.realpath(cwd / os.path.expanduser(named)))
        operation = Operation(tool, _KINDS.get(tool, "other"), cwd, (cwd,), (path,), None, (named,))
        return policy.judge(operation).decision != "allow"

    return holds
