"""One request to a model, and the milder one to send if it is refused."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from chimera_lsp._values.messages import Message, ToolSpec
from chimera_lsp.providers._failures import ServiceError
from chimera_lsp.providers._images import images_in, new_images, without
from chimera_lsp.providers._vendors import Form
from chimera_lsp.providers.apis._concessions import concessions


@dataclass(frozen=True)
class Request:
    messages: list[Message]
    tools: list[ToolSpec]
    max_tokens: int | None
    temperature: float | None
    must_call: frozenset[str]
    form: Form

    @classmethod
    def of(
        cls,
        messages: list[Message],
        tools: list[ToolSpec] | None,
        options: Mapping[str, Any],
        form: Form,
    ) -> "Request":
        if not form.takes_images:
            form = replace(form, refused_images=frozenset(images_in(messages)))
        limit, temperature = options.get("max_tokens"), options.get("temperature")
        must_call = frozenset(options.get("must_call") or ())
        return cls(messages, tools or [], limit, temperature, must_call, form)

    @property
    def demanded(self) -> list[ToolSpec]:
        """The tools of which the reply must call one, if the service can see to that."""
        names = self.must_call if self.form.demands_calls else ()
        return [tool for tool in self.tools if tool["name"] in names]

    @property
    def leaves_out_a_new_image(self) -> bool:
        return not self.form.refused_images.isdisjoint(new_images(self.messages))

    def sent_messages(self) -> list[Message]:
        refused = self.form.refused_images
        return without(self.messages, refused) if refused else self.messages

    def milder(
        self,
        failure: Exception,
        optional: Iterable[str],
        encode: Callable[["Request"], tuple[list[bytes], object]],
    ) -> "Request | None":
        """Each concession is made once at most, since a second time it would change no byte."""
        if isinstance(failure, ServiceError):
            for form in concessions(self.form, failure, optional, self.messages):
                if encode(request := replace(self, form=form))[0] != encode(self)[0]:
                    return request
        return None
