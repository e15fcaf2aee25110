"""The one schema that every layer of settings shares."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator


def _folded(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


Mode = Annotated[Literal["ask", "accept-edits", "plan", "auto"], BeforeValidator(_folded)]


class _Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, allow_inf_nan=False
    )


class RuleSettings(_Section):
    allow: list[str] = []
    ask: list[str] = []
    deny: list[str] = []


class HookSettings(_Section):
    event: str
    command: str = Field(min_length=1)
    matcher: str | None = None
    timeout: float = Field(default=60, gt=0)
    required: bool = False


class McpServerSettings(_Section):
    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    url: str | None = None
    headers: dict[str, str] = {}
    timeout: float = Field(default=120, gt=0)

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either 'command' or 'url'")
        return self


class Settings(_Section):
    provider: str | None = None
    model: str | None = None
    base_url: str | None = Field(default=None, pattern=r"^(?i)https?://\S+$")
    api_key_env: str | None = None
    context_window: int | None = Field(default=None, ge=1024)
    mode: Mode = "ask"
    max_steps: int = Field(default=100, ge=1)
    max_cost: float | None = Field(default=None, gt=0)
    approval_timeout: float | None = Field(default=None, gt=0)
    permissions: RuleSettings = RuleSettings()
    hooks: list[HookSettings] = []
    mcp_servers: dict[str, McpServerSettings] = {}


PROVIDER_KEYS = ("provider", "model", "base_url", "api_key_env", "context_window")
"""Those that choose the model. None of them follows a change of provider."""
SESSION_KEYS = frozenset({*PROVIDER_KEYS, "mode", "max_steps", "max_cost", "approval_timeout"})
"""Those in which one session can differ from the others."""
