"""The `glob` argument of a search or listing."""

import re
import unicodedata
from pathlib import Path

from chimera_lsp._values.errors import ToolError

_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_TOKEN = re.compile(r"(?<![^/])\*\*(?:/|$)|\*+|\[[!^]?[^\]/]+\]|\\.|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "?": "[^/]"}
_PLAIN_NAME = re.compile(r"(?:[A-Za-z0-9_.-]|\*(?!\*))+")
_MOST_ALTERNATIVES = 256


class Glob:
    """With no slash it matches file names; with one, paths from the searched or working folder.

    `{a,b}` gives alternatives, and a leading `!` leaves the matches out.
    """

    def __init__(self, text: str, folder: Path, prefix: str) -> None:
        text = unicodedata.normalize("NFC", text.strip())
        self._prefix = prefix
        self._is_empty = not text
        self._negated = text.startswith("!")
        text = re.sub(rf"^(?:{re.escape(str(folder))}|\.)/", "/", text.removeprefix("!"))
        globs = [glob + "**" if glob.endswith("/") else glob for glob in _expand(text or "*")]
        try:
            self._regex = re.compile("|".join(map(_translate, globs)), re.DOTALL)
        except re.error as error:
            raise ToolError(f"'{text}' is not a valid glob: {error.msg}. Try *.py.") from None
        names = [glob.rpartition("/")[2] for glob in globs]
        narrows = not self._negated and "*" not in names and all(map(_PLAIN_NAME.fullmatch, names))
        self.names = names if narrows else []
        """If there are any, the name of every matching file fits one of these simple globs."""

    def matches(self, relative: str) -> bool:
        if self._is_empty:
            return True
        match, relative = self._regex.fullmatch, unicodedata.normalize("NFC", relative)
        found = match(relative) or (self._prefix and match(self._prefix + relative))
        return bool(found) != self._negated


def _expand(text: str) -> list[str]:
    pending, done = [text], []
    while pending:
        glob = pending.pop()
        if braces := _BRACES.search(glob):
            start, end = braces.span()
            pending += [glob[:start] + choice + glob[end:] for choice in braces[1].split(",")]
        else:
            done.append(glob)
        if len(pending) + len(done) > _MOST_ALTERNATIVES:
            raise ToolError(f"The glob has over {_MOST_ALTERNATIVES} alternatives. Simplify it.")
    return done


def _translate(glob: str) -> str:
    anywhere = "" if "/" in glob else "(?:.*/)?"
    return anywhere + "".join(map(_translate_token, _TOKEN.findall(glob.removeprefix("/"))))


def _translate_token(token: str) -> str:
    if token in _WILDCARDS:
        return _WILDCARDS[token]
    if token.startswith("*"):
        return "[^/]*"
    if token.startswith("[") and len(token) > 1:
        negated = token[1] in "!^"
        members = re.escape(token[1 + negated : -1]).replace(r"\-", "-")
        # Or the brackets themselves, as in the route `app/[id]/page.tsx`.
        return f"(?:[{'^/' * negated}{members}]|{re.escape(token)})"
    return re.escape(token[-1])
