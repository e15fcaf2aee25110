"""The agent's one way to ask a model, which gives each provider only what it says it takes."""

from collections.abc import Collection

from chimera_lsp._values.messages import Message, Response, ToolSpec
from chimera_lsp.providers._checks import checked_response
from chimera_lsp.providers._images import NOTICE, images_in, new_images, with_newest, without
from chimera_lsp.providers.base import Provider, StreamListener


async def ask(
    provider: Provider,
    messages: list[Message],
    tools: list[ToolSpec] | None,
    listener: StreamListener,
    must_call: Collection[str] = (),
) -> Response:
    """With `must_call` the reply calls one of those tools, where the server can see to it."""
    if images := images_in(messages):
        takes_them = provider.supports_images
        if new_images(messages) and not takes_them:
            listener.on_notice(NOTICE.format(provider.model_name))
        messages = with_newest(messages) if takes_them else without(messages, set(images))
    options = {"must_call": must_call} if must_call and provider.supports_must_call else {}
    reply = await provider.stream(messages, tools, listener, **options)
    # A plugin's provider may override `stream`, and so skip the checks in it.
    return checked_response(reply, messages, provider.model_name)
