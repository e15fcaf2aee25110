"""Deny beats ask, ask beats allow, and the mode settles the rest."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from chimera_lsp._values.errors import ChimeraError
from chimera_lsp._values.modes import MODES
from chimera_lsp.permissions._operation import Operation, roots_of
from chimera_lsp.permissions._remembered import RememberedRules
from chimera_lsp.permissions._rules import Rule, parse_rule

__all__ = ["Operation", "Policy", "Verdict"]

_SUBJECTS = {"edit": "edits", "command": "commands", "other": "this tool"}
_PLAN_ONLY = (
    "In plan mode nothing is changed and no command is run. "
    "Keep to reading, then present a plan instead."
)


@dataclass(frozen=True, slots=True)
class Verdict:
    decision: Literal["allow", "ask", "deny"]
    reason: str
    liftable: bool = False
    """Whether this is only the mode's default question, which a hook may answer."""
    rules: tuple[str, ...] = ()
    """What "Always allow" would remember. Empty if no narrow rule can allow the operation."""


class Policy:
    """A mode and rules. Raises ValueError for an unknown mode or a malformed rule."""

    def __init__(
        self,
        mode: str = "ask",
        *,
        allow: Iterable[str] = (),
        ask: Iterable[str] = (),
        deny: Iterable[str] = (),
        remembered: RememberedRules | None = None,
    ) -> None:
        self.mode = mode.strip().lower()
        if self.mode not in MODES:
            raise ValueError(f"{mode!r} is not a mode. Use one of: {', '.join(MODES)}.")
        self._allow, self._ask, self._deny = _parse(allow), _parse(ask), _parse(deny)
        self._remembered = remembered

    def judge(self, operation: Operation) -> Verdict:
        kind = operation.kind
        if rule := next(filter(operation.is_caught_by, self._deny), None):
            return Verdict("deny", f"The deny rule {rule.text} forbids this.")
        if self.mode == "plan" and kind in _SUBJECTS:
            return Verdict("deny", _PLAN_ONLY)
        overreach = None if self.mode == "auto" else operation.overreach()
        if rule := next(filter(operation.is_caught_by, self._ask), None):
            return Verdict(
                "ask", f"The ask rule {rule.text} covers this. {overreach or ''}".strip()
            )
        if rule := next(filter(operation.may_be_caught_by, self._deny + self._ask), None):
            return Verdict(
                "ask", f"What this runs is not plain, so the rule {rule.text} may apply."
            )
        if overreach:
            return Verdict("ask", overreach)
        is_free = kind not in _SUBJECTS or (self.mode == "accept-edits" and kind == "edit")
        if is_free or self.mode == "auto":
            return Verdict("allow", f"This is free in {self.mode} mode.")
        return self._judge_by_allow_rules(operation)

    def _judge_by_allow_rules(self, operation: Operation) -> Verdict:
        allowed, trouble = self._allow, ""
        try:
            allowed = allowed + _parse(self._remembered.list() if self._remembered else ())
        except ChimeraError as error:
            trouble = f" {error}"
        if rules := operation.allowed_by(allowed):
            return Verdict("allow", f"Allowed by {', '.join(rule.text for rule in rules)}.")
        reason = f"In {self.mode} mode, approval is needed for {_SUBJECTS[operation.kind]}."
        if operation.command is not None and (obstacle := operation.script.obstacle):
            reason += f" No rule can allow {obstacle}."
        elif operation.command is not None and (stray := operation.stray_argument()):
            reason += f" {stray}"
        proposed = [] if trouble else operation.proposals(allowed)
        suffices = operation.allowed_by(allowed + _parse(proposed))
        return Verdict("ask", reason + trouble, True, tuple(proposed) if suffices else ())

    def hider(self, workdir: Path, workspace: Iterable[Path]) -> Callable[[Path], bool]:
        """The test for files whose names and text are kept from the model."""
        if any(rule.name == "read" and rule.path is None for rule in self._deny):
            return lambda path: True
        roots = roots_of(workdir, workspace)
        rules = self._deny + self._ask
        patterns = [rule.path for rule in rules if rule.path and rule.is_on_reading]
        if not patterns:
            return lambda path: False
        # Made on first use: it looks at the disk, and most calls never ask.
        tests = functools.cache(lambda: [pattern.guarding(roots) for pattern in patterns])
        return lambda path: any(covers(str(path)) for covers in tests())

    def remember(self, rules: Iterable[str]) -> None:
        if self._remembered is None:
            self._allow += _parse(rules)
        else:
            self._remembered.add(rules)


def _parse(rules: Iterable[str]) -> list[Rule]:
    return [parse_rule(rule) for rule in ([rules] if isinstance(rules, str) else rules)]
