"""The rule that "Always allow" remembers for a command."""

import shlex

from chimera_lsp.permissions._wrappers import RUNNERS, Command, runs_module

_LONGEST_RULE = 300

# Only these get a rule that takes further words. Any other command is remembered word for word.
_OPEN_ENDED = {
    "": "cat diff du echo file grep head ls pwd stat tail tree wc which black eslint flake8 isort "
    "jest mypy prettier pylint pyright pytest rspec tsc unittest vitest",
    "bun": "test",
    "cargo": "bench build check clippy doc fmt test tree",
    "docker": "images logs ps",
    "dotnet": "build test",
    "git": "add blame commit describe diff log ls-files rev-parse shortlog show status",
    "go": "build fmt list test vet",
    "npm": "ls outdated test",
    "pip": "freeze list show",
    "pnpm": "build lint test",
    "ruff": "check format",
    "yarn": "build lint test",
}
_PREFIXES = {
    f"{program} {name}".strip() for program, names in _OPEN_ENDED.items() for name in names.split()
}
_SCRIPT_RUNNERS = {"npm run", "pnpm run", "yarn run", "bun run"}


def propose(command: Command, *, exact: bool, name: str) -> str | None:
    """The narrowest useful rule that allows a simple command, if there is one."""
    length = 0 if exact else _prefix_length(command)
    kept = command[: length or len(command)]
    words = shlex.join(word.text for word in kept) + " *" * bool(length)
    fits = len(words) <= _LONGEST_RULE and words.isprintable()
    return f"{name}({words})" if fits and all(word.is_fixed for word in kept) else None


def _prefix_length(command: Command) -> int:
    """How many words say what the command does, or 0 if all of them may."""
    if not command:
        return 0
    program = command[0].text.rpartition("/")[2]
    pair = f"{program} {command[1].text}" if len(command) > 1 else ""
    if runs_module(command) or pair in RUNNERS:
        return length + 2 if (length := _prefix_length(command[2:])) else 0
    if program == "npx":
        return length + 1 if (length := _prefix_length(command[1:])) else 0
    if pair in _SCRIPT_RUNNERS:
        return 3 if len(command) > 2 and not command[2].is_option else 0
    return 2 if pair in _PREFIXES else 1 if program in _PREFIXES else 0
