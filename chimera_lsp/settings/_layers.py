"""Reads layers of settings and merges them."""

import re
import tomllib
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from chimera_lsp._system.folders import config_folder
from chimera_lsp._values.errors import ChimeraError
from chimera_lsp._values.validation import suggestion
from chimera_lsp.settings._lines import Key, line_of
from chimera_lsp.settings._schema import PROVIDER_KEYS, RuleSettings, Settings

CONFIG_FILE = "config.toml"


@dataclass(frozen=True, slots=True)
class Problem:
    source: Path | str
    """A file, or the name of a layer that has none."""
    message: str
    line: int | None = None

    def __str__(self) -> str:
        where = f", line {self.line}" if self.line else ""
        return f"{self.source}{where}: {self.message}"


# Compared by identity: Settings that name a default equal those that name nothing.
@dataclass(frozen=True, eq=False)
class Layer:
    """The settings of one source. With any problem, `settings` is empty."""

    source: Path | str
    settings: Settings = field(default_factory=Settings)
    problems: tuple[Problem, ...] = ()
    text: str = ""

    def with_problems(self, found: Iterable[tuple[Key, str]]) -> "Layer":
        problems = tuple(
            Problem(self.source, message, line_of(self.text, key)) for key, message in found
        )
        return replace(self, settings=Settings(), problems=problems) if problems else self


def layer_from_values(source: Path | str, values: object, text: str = "") -> Layer:
    if not isinstance(values, Mapping):
        return Layer(source, problems=(Problem(source, "Settings must be an object."),))
    # Editors send null or "" for what is not set, and Lua cannot tell {} from [].
    given = {key: value for key, value in values.items() if value not in (None, "", [], {})}
    try:
        return Layer(source, Settings.model_validate(given), text=text)
    except ValidationError as error:
        found = [(problem["loc"], _explain(problem)) for problem in error.errors()]
        return Layer(source, text=text).with_problems(found)


def layer_from_toml(path: Path, content: bytes) -> Layer:
    try:
        text = content.decode("utf-8-sig")
        values = tomllib.loads(text)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        return Layer(path, problems=(Problem(path, "This is not UTF-8. Save it as UTF-8.", line),))
    except tomllib.TOMLDecodeError as error:
        position = re.search(r"at line (\d+)", str(error))
        line = int(position[1]) if position else text.rstrip().count("\n") + 1
        return Layer(path, problems=(Problem(path, f"This is not valid TOML: {error}.", line),))
    return layer_from_values(path, values, text)


def user_layer() -> Layer:
    path = config_folder() / CONFIG_FILE
    try:
        return layer_from_toml(path, path.read_bytes())
    except FileNotFoundError:
        return Layer(path)
    except OSError as error:
        return Layer(path, problems=(Problem(path, f"This cannot be read: {error.strerror}."),))


def load_user_settings() -> Settings:
    layer = user_layer()
    if layer.problems:
        raise ChimeraError("\n".join(map(str, layer.problems)))
    return layer.settings


def merge(layers: Iterable[Settings]) -> Settings:
    """Later layers win, but none can take away another's guard: those add up."""
    merged = Settings()
    for layer in layers:
        update: dict[str, Any] = {name: getattr(layer, name) for name in layer.model_fields_set}
        if layer.provider and merged.provider and layer.provider != merged.provider:
            # One provider's key must not follow a change of provider.
            update = {key: getattr(Settings(), key) for key in PROVIDER_KEYS} | update
        old, new = merged.permissions, layer.permissions
        update["permissions"] = RuleSettings(
            allow=new.allow if "allow" in new.model_fields_set else old.allow,
            ask=_union(old.ask, new.ask),
            deny=_union(old.deny, new.deny),
        )
        update["hooks"] = _union(merged.hooks, layer.hooks)
        update["mcp_servers"] = merged.mcp_servers | layer.mcp_servers
        merged = merged.model_copy(update=update)
    return merged


def _union(first: list[Any], second: list[Any]) -> list[Any]:
    return list(dict.fromkeys([*first, *second]))


def _explain(problem: ErrorDetails) -> str:
    location = problem["loc"]
    key = ".".join(str(part) for part in location)
    if problem["type"] == "extra_forbidden":
        return f"'{key}' is not a setting. {suggestion(str(location[-1]), _keys_beside(location))}"
    if problem["type"] == "missing":
        return f"'{key}' is missing."
    if problem["type"] == "model_type":
        return f"'{key}' must be a table of settings."
    if problem["type"] == "string_pattern_mismatch":
        return f"'{key}' must be an address that begins with http:// or https://."
    return f"'{key}': {problem['msg'].removeprefix('Value error, ')}."


def _keys_beside(location: Key) -> list[str]:
    section: type[BaseModel] = Settings
    if len(location) > 1:
        annotation: Any = Settings.model_fields[str(location[0])].annotation
        kinds = (annotation, *typing.get_args(annotation))
        section = next(kind for kind in kinds if hasattr(kind, "model_fields"))
    return list(section.model_fields)
