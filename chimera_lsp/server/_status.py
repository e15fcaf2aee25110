"""What a status line shows, sent whenever it changes."""

from collections.abc import Callable, Mapping
from typing import Any

from chimera_lsp._errors import describe
from chimera_lsp.server._editor import Editor
from chimera_lsp.server._project import Project
from chimera_lsp.server._session import Session


class Status:
    def __init__(
        self,
        editor: Editor,
        current: Callable[[], tuple[Project, Session | None]],
        sessions: Mapping[str, Session],
    ) -> None:
        self._editor = editor
        self._current = current
        self._sessions = sessions
        self._provider_problem: str | None = None
        self._model: tuple[str | None, int] = (None, 0)
        self._published: dict[str, Any] | None = None

    async def fresh(self) -> dict[str, Any]:
        """The status after a look at the settings and an attempt to choose the model."""
        project, _ = self._current()
        await project.refresh()
        try:
            if not project.blockers:
                await project.assembly.current_provider()
            self._provider_problem = None
        except Exception as error:
            self._provider_problem, self._model = describe(error), (None, 0)
        return self._publish()

    def settings_changed(self) -> None:
        self._editor.tasks.start(self.fresh)

    def publish(self) -> None:
        if self._published is not None:
            self._publish()

    def _publish(self) -> dict[str, Any]:
        status = self._snapshot()
        if status != self._published:
            self._published = status
            self._editor.client.notify("chimera/statusChanged", status)
        return status

    def _snapshot(self) -> dict[str, Any]:
        project, session = self._current()
        settings, provider = project.assembly.settings, project.assembly.provider
        if provider:
            self._provider_problem = None
            self._model = provider.model_name, provider.context_window
        conversation = session.conversation if session else None
        problems = [*map(str, project.blockers)] or [*filter(None, [self._provider_problem])]
        return {
            "sessionId": session and session.id,
            "provider": settings.provider,
            "model": self._model[0] or settings.model,
            "mode": settings.mode,
            "contextTokens": conversation.context_tokens if conversation else 0,
            "maxTokens": self._model[1],
            "totalCost": conversation.cost if conversation else 0.0,
            "priceKnown": conversation.price_known if conversation else True,
            "running": [
                {"sessionId": each.id, "turnId": job.end.turn_id}
                for each in self._sessions.values()
                for job in each.jobs
            ],
            "trusted": project.trust.is_trusted,
            "problems": problems,
        }
