"""Checks JSON against the official SDKs' request types. Unlike pydantic, it allows no other key."""

import functools
import types
import typing
from collections.abc import Iterable, Sequence

import typing_extensions as te


@functools.cache
def request_type(api):
    if api == "messages":
        from anthropic.types.message_create_params import MessageCreateParamsStreaming as kind
    elif api == "responses":
        from openai.types.responses.response_create_params import (
            ResponseCreateParamsStreaming as kind,
        )
    else:
        from openai.types.chat.completion_create_params import (
            CompletionCreateParamsStreaming as kind,
        )
    return kind


@functools.cache
def _fields(kind):
    return te.get_type_hints(kind, include_extras=True)


def mismatch(value, kind, where="body"):
    """Where the value does not fit, or None."""
    origin, arguments = te.get_origin(kind), te.get_args(kind)
    if origin in (te.Required, te.NotRequired, te.Annotated):
        return mismatch(value, arguments[0], where)
    if origin in (typing.Union, types.UnionType):
        problems = [mismatch(value, each, where) for each in arguments]
        return (all(problems) and max(problems, key=lambda problem: problem.count("."))) or None
    if origin in (typing.Literal, te.Literal):
        fits = any(value == each and type(value) is type(each) for each in arguments)
    elif te.is_typeddict(kind) and isinstance(value, dict):
        return _object_mismatch(value, _fields(kind), where)
    elif origin in (list, Iterable, Sequence) and isinstance(value, list):
        return _first(mismatch(v, arguments[0], f"{where}.{i}") for i, v in enumerate(value))
    elif origin is dict and isinstance(value, dict):
        return _first(mismatch(v, arguments[1], f"{where}.{k}") for k, v in value.items())
    else:
        fits = kind in (object, type(value)) or (kind is float and type(value) is int)
    return None if fits else f"{where}: Input is not valid"


def _object_mismatch(value, fields, where):
    required = {name for name, kind in fields.items() if te.get_origin(kind) is te.Required}
    if missing := required - value.keys():
        return f"{where}: Field required ({min(missing)})"
    if extra := value.keys() - fields.keys():
        return f"{where}: Extra inputs are not permitted ({min(extra)})"
    return _first(mismatch(item, fields[name], f"{where}.{name}") for name, item in value.items())


def _first(problems):
    return next(filter(None, problems), None)
