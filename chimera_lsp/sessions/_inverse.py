"""Takes one change out of a text that may have been edited since."""

from chimera_lsp._values.changes import (
    BOM,
    FileChange,
    Hunk,
    displayable,
    find_hunks,
    same_content,
    split_lines,
    usual_ending,
)
from chimera_lsp._values.errors import ToolError

_OVERLAP = "Later edits overlap the agent's."
_ENDINGS = ("\n", "\r")


def without(change: FileChange, current: str | None) -> str | None:
    """The text less the change. Raises ToolError if a later edit would be lost."""
    before, after = change.before, change.after
    if current == after:
        return before
    if same_content(current, before):
        return current
    if before is None and same_content(current, after):
        return None
    if current is None:
        raise ToolError("It has been deleted or moved since.")
    if before is None or after is None:
        raise ToolError(_OVERLAP)
    return _merged(before, after, current)


def _merged(before: str, after: str, current: str) -> str:
    # Lines are compared bare: the text may have moved between disk and buffer since.
    old, new, lines = (split_lines(text.removeprefix(BOM)) for text in (before, after, current))
    bare_old, bare_new, bare_now = ([s.rstrip("\r\n") for s in text] for text in (old, new, lines))
    ending = usual_ending(current)
    if usual_ending(after) != ending:
        old = [line + ending for line in bare_old]
    is_recoded = _is_utf8(after) != _is_utf8(current)
    later = find_hunks(bare_new, bare_now)
    for hunk in reversed(find_hunks(bare_new, bare_old)):
        wanted = bare_old[hunk.new_start : hunk.new_end]
        edits = [(edit, bare_now[edit.new_start : edit.new_end]) for edit in _near(hunk, later)]
        if any(_span(edit) == _span(hunk) and typed == wanted for edit, typed in edits):
            continue
        if any(_clashes(hunk, wanted, edit, typed) for edit, typed in edits):
            raise ToolError(_OVERLAP)
        if is_recoded and not "".join(wanted).isascii():
            raise ToolError("It is not UTF-8, and was opened or closed since. Reverse that first.")
        above = [edit for edit in later if edit.old_end <= hunk.old_start]
        shift = above[-1].new_end - above[-1].old_end if above else 0
        lines[hunk.old_start + shift : hunk.old_end + shift] = old[hunk.new_start : hunk.new_end]
    lines = [line if line.endswith(_ENDINGS) else line + ending for line in lines]
    if lines and current and not current.endswith(_ENDINGS):
        lines[-1] = lines[-1].rstrip("\r\n")
    return (BOM if current.startswith(BOM) else "") + "".join(lines)


def _is_utf8(text: str) -> bool:
    return displayable(text) == text


def _span(hunk: Hunk) -> tuple[int, int]:
    return hunk.old_start, hunk.old_end


def _near(hunk: Hunk, edits: list[Hunk]) -> list[Hunk]:
    return [e for e in edits if e.old_start <= hunk.old_end and hunk.old_start <= e.old_end]


def _clashes(hunk: Hunk, wanted: list[str], edit: Hunk, typed: list[str]) -> bool:
    overlaps = edit.old_start < hunk.old_end and hunk.old_start < edit.old_end
    # Lines that the user has partly put back would otherwise be there twice.
    return overlaps or any(line.strip() for line in set(wanted) & set(typed))
