"""What each vendor refuses, in the words that its documentation and its users report.

A rule takes the mock and a request's body, and yields objections.
"""

import hashlib
import itertools
import json
import re

from tests.providers.vendors.sdk_types import mismatch, request_type
from tests.support.scripted_model import history_problem

UNSIGNED = "skip_thought_signature_validator"


def objects_in(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from objects_in(item)


def signature(body, turns):
    """Claude's is bound to all that came before the reply."""
    before = [body["model"], body.get("system"), body.get("tools"), body["messages"][:turns]]
    return hashlib.sha256(json.dumps(before).encode()).hexdigest()


def _schemas(body):
    for tool in body.get("tools", ()):
        yield tool.get("input_schema") or tool.get("function", tool)["parameters"]


def _assistants(body):
    return [(i, m) for i, m in enumerate(body["messages"]) if m["role"] == "assistant"]


def sdk_types(mock, body):
    yield mismatch(body, request_type(mock.vendor.api))


def openai_schemas(mock, body):
    for schema in _schemas(body):
        if schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"}:
            yield (
                "Invalid schema for function: schema must have type 'object' and not have "
                "'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level."
            )
        if any(s.get("type") == "array" and "items" not in s for s in objects_in(schema)):
            yield "Invalid schema for function: array schema is missing items."


def chat_order(mock, body):
    messages = body["messages"]
    if any(m["role"] != "user" and isinstance(m["content"], list) for m in messages):
        yield "Image URLs are only allowed for messages with role 'user'."
    yield history_problem([m | {"content": m["content"] and str(m["content"])} for m in messages])


def claude(mock, body):
    if any(schema.keys() & {"oneOf", "anyOf", "allOf"} for schema in _schemas(body)):
        yield "input_schema does not support oneOf, allOf, or anyOf at the top level"
    if "thinking" in body and body.get("tool_choice", {}).get("type") == "any":
        yield "Thinking may not be enabled when tool_choice forces tool use."
    waiting = []
    for index, turn in enumerate(body["messages"]):
        blocks = turn["content"]
        results = itertools.takewhile(lambda block: block["type"] == "tool_result", blocks)
        if [block["tool_use_id"] for block in results] != waiting:
            yield "`tool_use` ids were found without `tool_result` blocks immediately after"
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        if not all(re.fullmatch(r"[a-zA-Z0-9_-]+", each) for each in waiting):
            yield "tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"
        for block in objects_in(blocks):
            if block.get("type") == "text" and not block["text"].strip():
                yield "messages: text content blocks must be non-empty"
            if block.get("type") == "thinking" and block["signature"] != signature(body, index):
                yield f"messages.{index}.content.0: Invalid `signature` in `thinking` block"


def responses(mock, body):
    items = body["input"]
    calls, outputs = (
        [item["call_id"] for item in items if item["type"] == kind]
        for kind in ("function_call", "function_call_output")
    )
    if calls != outputs:
        yield "No tool output found for function call."
    for item, following in zip(items, [*items[1:], {}], strict=True):
        if item["type"] == "reasoning" and item["encrypted_content"] not in mock.issued:
            yield "The encrypted content could not be verified."
        if item["type"] == "reasoning" and "id" not in following:
            yield "Item of type 'reasoning' was provided without its required following item."


def gemini(mock, body):
    for schema in (each for root in _schemas(body) for each in objects_in(root)):
        if "properties" in schema and schema.get("type", "object") != "object":
            yield "parameters.properties: only allowed for OBJECT type"
    prompt = max(i for i, m in enumerate(body["messages"]) if m["role"] == "user")
    for index, message in _assistants(body):
        for call in message.get("tool_calls", ())[:1]:
            signed = call.get("extra_content", {}).get("google", {}).get("thought_signature")
            if signed is None and index > prompt:
                yield "Function call is missing a thought_signature in functionCall parts."
            if signed not in (None, UNSIGNED, *mock.issued):
                yield "Corrupted thought signature."


def deepseek(mock, body):
    if any("reasoning_content" not in message for _, message in _assistants(body)):
        yield "The `reasoning_content` in the thinking mode must be passed back to the API."
    if any(isinstance(message["content"], list) for message in body["messages"]):
        yield "Failed to deserialize the JSON body: unknown variant `image_url`, expected `text`"


def kimi(mock, body):
    for index, message in _assistants(body):
        if message.get("tool_calls") and not message.get("reasoning_content"):
            yield (
                "thinking is enabled but reasoning_content is missing in assistant tool call "
                f"message at index {index}"
            )


def mistral(mock, body):
    for before, message in itertools.pairwise(body["messages"]):
        if (before["role"], message["role"]) == ("tool", "user"):
            yield "Unexpected role 'user' after role 'tool'"
        if "reasoning_content" in message:
            yield "body.messages.assistant.reasoning_content: Extra inputs are not permitted"
        for call in message.get("tool_calls", ()):
            if not re.fullmatch(r"[a-zA-Z0-9]{9}", call["id"]):
                yield (
                    f"Tool call id was {call['id']} but must be a-z, A-Z, 0-9, with a length of 9."
                )


def groq(mock, body):
    for index, message in enumerate(body["messages"]):
        if "reasoning_content" in message:
            yield f"'messages.{index}': property 'reasoning_content' is unsupported"
        if isinstance(message["content"], list):
            yield f"messages[{index}].content must be a string"


def xai(mock, body):
    if "reasoning_effort" in body:
        yield f"Model {body['model']} does not support parameter reasoningEffort."


def openrouter(mock, body):
    for index, message in _assistants(body):
        for detail in message.get("reasoning_details", ()):
            if detail["signature"] != signature(body, index):
                yield "Provider returned error: Invalid `signature` in `thinking` block"


def alternating(mock, body):
    """The chat templates of Mistral's and Google's open models."""
    roles = [m["role"] for m in body["messages"][1:] if m["role"] != "tool"]
    if ("user", "user") in itertools.pairwise(roles):
        yield "Conversation roles must alternate user/assistant/user/assistant/..."


def ollama(mock, body):
    for message in body["messages"]:
        if not isinstance(message["content"], str):
            yield "json: cannot unmarshal array into Go struct field content of type string"
        if any(image.startswith("data:") for image in message.get("images", ())):
            yield "illegal base64 data at input byte 4"
        for call in message.get("tool_calls", ()):
            if not isinstance(call["function"]["arguments"], dict):
                yield "json: cannot unmarshal string into Go struct field arguments"
