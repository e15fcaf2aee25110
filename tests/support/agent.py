"""The library's agent on a project folder, with the scripted model over HTTP."""

from chimera_lsp import Agent, LocalEnvironment, LoopConfig, ReAct, Wire, create_provider
from chimera_lsp.hooks.emitter import HookEmitter
from chimera_lsp.wire.types import ApprovalRequest, ApprovalResponse
from tests.support.scripted_model import say


class LibraryAgent:
    """`on_approval` is the fields of each ApprovalResponse, or a function that returns them."""

    def __init__(self, project, model):
        self.project, self.model = project, model
        self.wire, self.hooks, self.messages = Wire(), HookEmitter(), []
        self.config = LoopConfig(wire=self.wire, hook_emitter=self.hooks)
        self.tools, self.max_steps, self.window = None, 50, None
        self.on_approval = {"approved": True}
        self.wire.on_message(self._listen)

    def build(self, provider=None):
        provider = provider or create_provider(
            "openai-compatible", model="m", base_url=self.model.url, context_window=self.window
        )
        return Agent(provider, self.tools, ReAct(self.max_steps, self.config))

    def run(self, *replies, task="Go.", provider=None):
        self.model.script(*replies)
        return self.build(provider).run(task, LocalEnvironment(self.project))

    def results(self, *replies):
        """What the model is told of these replies' calls."""
        result = self.run(*replies, say("Done."))
        assert result.success, result.error
        return self.model.results()

    def result(self, *replies):
        return self.results(*replies)[-1]

    def sent(self, message_type):
        return [message for message in self.messages if isinstance(message, message_type)]

    def _listen(self, message):
        self.messages.append(message)
        if isinstance(message, ApprovalRequest):
            fields = self.on_approval(message) if callable(self.on_approval) else self.on_approval
            if fields is not None:
                self.wire.respond(ApprovalResponse(message.request_id, **fields))
