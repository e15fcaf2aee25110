"""Reads what went wrong from a service's answer, and decides whether to try again."""

import json
import math
import random
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from chimera_lsp._system.secrets import redact
from chimera_lsp._values.errors import ContextOverflowError, ProviderError, describe

RETRIES = 4
CONNECT_RETRIES = 2
FIRST_DELAY = 0.5
LONGEST_WAIT = 120

_OVERFLOW = re.compile(
    r"prompt is too long|context_length_exceeded|maximum context length|exceed_context_size_error"
    r"|exceeds? (the )?(available |model's )?context (window|length|size|limit)"
    r"|input token count.{0,30} exceeds|maximum prompt length",
    re.IGNORECASE,
)
_STATED_WINDOW = re.compile(
    r"(?:maximum context length is |available context size \(|tokens > )(\d{3,9})"
)
# An error inside a stream has no status of its own, only a kind.
_STATUS_OF_KIND = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "insufficient_quota": 429,
    "api_error": 500,
    "server_error": 500,
    "timeout_error": 504,
    "overloaded_error": 529,
}


class KeyRefusedError(ProviderError):
    status_code = 401


class DroppedError(Exception):
    """The connection ended before the reply did."""


@dataclass(eq=False)
class ServiceError(Exception):
    """An error that the service sent, as a status or inside a stream."""

    status: int | None
    body: str
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def in_stream(cls, error: Any) -> "ServiceError":
        fields = error if isinstance(error, dict) else {}
        code = fields.get("code")
        status = _STATUS_OF_KIND.get(str(code)) or _STATUS_OF_KIND.get(str(fields.get("type")))
        return cls(code if isinstance(code, int) else status, json.dumps({"error": error}))

    @property
    def message(self) -> str:
        try:
            found = json.loads(self.body)
        except (ValueError, RecursionError):
            return self.body
        found = found[0] if isinstance(found, list) and found else found
        for name in ("error", "detail", "message"):
            if isinstance(found, dict) and found.get(name):
                found = found[name]
        return found if isinstance(found, str) else self.body

    @property
    def is_overflow(self) -> bool:
        return self.status == 413 or (self.status != 429 and bool(_OVERFLOW.search(self.body)))

    @property
    def stated_window(self) -> int | None:
        found = _STATED_WINDOW.search(self.message)
        return int(found[1]) if found else None

    @property
    def is_out_of_credit(self) -> bool:
        return self.status == 402 or "insufficient_quota" in self.body

    @property
    def is_passing(self) -> bool:
        if (told := self.headers.get("x-should-retry")) in ("true", "false"):
            return told == "true"
        status = self.status or 0
        return (status in (408, 409, 429) or status >= 500) and not self.is_out_of_credit

    @property
    def asked_wait(self) -> float | None:
        from email.utils import mktime_tz, parsedate_tz

        for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
            try:
                seconds = float(self.headers.get(name, "")) / per_second
            except ValueError:
                continue
            if 0 <= seconds < math.inf:
                return seconds
        try:
            date = parsedate_tz(self.headers.get("retry-after", ""))
            return max(0, mktime_tz(date) - time.time()) if date else None
        except (ValueError, OverflowError):
            return None


def backoff(retries_so_far: int) -> float:
    return FIRST_DELAY * 2.0**retries_so_far * random.uniform(0.75, 1)


def one_line(text: str) -> str:
    """A service's words, short and free of keys and control characters."""
    line = " ".join("".join(c if c.isprintable() else " " for c in redact(text)[:2000]).split())
    return line if len(line) <= 500 else f"{line[:500]}..."


def is_unauthorized(error: BaseException) -> bool:
    holders = (error, getattr(error, "response", None))
    return any(getattr(holder, "status_code", None) == 401 for holder in holders)


def from_exception(error: Exception, provider: str) -> ProviderError:
    """The ProviderError for whatever a plugin's provider raised."""
    message = f"The provider {provider} failed: {one_line(describe(error))}"
    if is_unauthorized(error):
        return KeyRefusedError(message)
    if isinstance(error, ContextOverflowError) or _OVERFLOW.search(message):
        return ContextOverflowError(message)
    return ProviderError(message)
