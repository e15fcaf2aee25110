"""The glob inside `read(...)` and `edit(...)`."""

import itertools
import os
import re
import sys
from collections.abc import Callable, Sequence

Covers = Callable[[str], bool]
"""Takes an absolute path; a folder's ends with a slash."""

_ESCAPE = re.compile(r"\\(.)")
_SPECIAL = re.compile(r"[\\*?\[\]{}]|\s$")
_FLAGS = re.DOTALL | (re.IGNORECASE if sys.platform == "darwin" else 0)


def escape(path: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", path)


def real_path(folder: str, parts: Sequence[str]) -> str:
    """Like `realpath`, but quicker for a folder that is known to be real."""
    path = folder
    for part in parts:
        path = f"{path.rstrip('/')}/{part}"
        if part in (".", "..") or os.path.islink(path):
            path = os.path.realpath(path)
    return path


def _compile(glob: str) -> re.Pattern[str]:
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    try:
        if regex := GitIgnoreSpecPattern.pattern_to_regex(glob)[0]:
            return re.compile("" if regex == "." else regex, _FLAGS)
    except (ValueError, re.error):
        pass
    raise ValueError(r"its glob is not valid, so close each [ or write it as \[")


def _is_literal(segment: str) -> bool:
    return not re.search(r"[*?\[]", _ESCAPE.sub("", segment))


class PathPattern:
    def __init__(self, text: str) -> None:
        """Raises ValueError with the cause."""
        if text.startswith("!"):
            raise ValueError("a glob cannot be negated, so put it in another list instead")
        if re.search(r"\{.*,.*\}", _ESCAPE.sub("", text)):
            raise ValueError("a glob takes no {a,b}, so write a rule for each choice")
        self._in_home = text.partition("/")[0] == "~"
        self._is_absolute = text.startswith("/")
        floats = text.startswith("**/") or not ("/" in text.rstrip("/") or text in ("~", ".", ".."))
        self._anywhere = (
            _compile(re.sub("^#", r"\\#", text)) if floats and text.strip("/.~") else None
        )

        segments = [s for s in text.removeprefix("**/").split("/") if s][self._in_home :]
        literal = list(itertools.takewhile(_is_literal, segments))
        self._literal = [_ESCAPE.sub(r"\1", segment) for segment in literal]
        rest = "/".join(segments[len(literal) :])
        self._rest = _compile(f"/{rest}{'/' * text.endswith('/')}") if rest else None

    def within(self, roots: Sequence[str]) -> Covers:
        """The test for these real workspace folders, with links as they are now."""
        starts = [os.path.realpath(os.path.expanduser("~"))] if self._in_home else [*roots]
        if self._is_absolute:
            starts.append("/")  # A leading slash is the disk's root or, as in .gitignore, ours.
        places = {real_path(start, self._literal) for start in starts}
        places |= {os.path.join(start, *self._literal) for start in starts}
        folders = tuple(_folded(place.rstrip("/") + "/") for place in places)
        prefixes = tuple(root.rstrip("/") + "/" for root in roots)
        anywhere, rest = self._anywhere, self._rest

        def covers(path: str) -> bool:
            if anywhere is not None:
                inside = [path[len(prefix) :] for prefix in prefixes if path.startswith(prefix)]
                if any(map(anywhere.search, inside or [path[1:]])):
                    return True
            slashed = _folded(path + "/")
            if not slashed.startswith(folders):
                return False
            return rest is None or any(
                slashed.startswith(folder)
                and len(path) >= len(folder)
                and rest.search(path[len(folder) :])
                for folder in folders
            )

        return covers


def _folded(path: str) -> str:
    return path.lower() if _FLAGS & re.IGNORECASE else path
