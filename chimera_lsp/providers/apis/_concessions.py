"""What to change in a request that a service has refused.

A gateway hides its vendor, and vendors change. So each difference is also learnt from a refusal.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from chimera_lsp._values.messages import Message
from chimera_lsp.providers._failures import ServiceError
from chimera_lsp.providers._images import images_in, new_images
from chimera_lsp.providers._vendors import Form

_IMAGES = r"image|\bvision|multi.?modal|content.? must be a string"
_STALE_STATE = r"signature|thinking.{0,30} block|encrypted.content.{0,80}verif"
_BY_WORDING: dict[str, dict[str, Any]] = {
    r"missing a .?thought.signature": {"signs_calls": True},
    # Kimi refuses an empty one.
    r"reasoning_content.{0,60}(passed back|missing)|missing .?reasoning_content": {
        "reasoning_pad": " "
    },
    r"reasoning(_content)?\W.{0,40}(unsupported|not permitted)": {"returns_reasoning": False},
    r"length of 9|9 (alphanumeric )?char|length 9": {"short_ids": True},
    r"after role|must alternate": {"alternates": True},
    r"max_completion_tokens": {"limit_field": "max_completion_tokens"},
    r"tool.?choice|grammar": {"demands_calls": False},
    r"must start with a thinking block": {"thinks": False},
}


def concessions(
    form: Form, failure: ServiceError, optional: Iterable[str], messages: list[Message]
) -> Iterator[Form]:
    """The likeliest first. Any may leave the request as it was."""
    if not failure.may_be_objection:
        return

    def says(pattern: str) -> bool:
        return bool(re.search(pattern, failure.body, re.IGNORECASE))

    fewer_images = [
        replace(form, refused_images=form.refused_images | set(images))
        for images in (new_images(messages), images_in(messages))
    ]
    yield from (replace(form, **change) for words, change in _BY_WORDING.items() if says(words))
    if says(_IMAGES):
        yield from fewer_images
    if not failure.is_objection:
        return
    if says(_STALE_STATE):
        yield replace(form, disowned=form.disowned + 1)
    for position in (-1, 0):
        for path in optional:
            if says(path.split(".")[position].replace("_", "_?")):
                yield replace(form, refused_fields=form.refused_fields | {path})
    # The words name nothing, so try without what servers most often lack.
    yield replace(form, demands_calls=False)
    yield replace(form, alternates=True)
    yield from fewer_images
