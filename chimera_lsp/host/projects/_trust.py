"""Whether the user has agreed to what a project's .chimera/ folder holds now."""

import json
from pathlib import Path

from chimera_lsp._system.folders import PROJECT_FOLDER, project_data_folder, stamp, write_private
from chimera_lsp._values.changes import Save, same_content
from chimera_lsp._values.errors import ChimeraError
from chimera_lsp.host.projects._project_files import ProjectFiles, files_under
from chimera_lsp.settings._layers import CONFIG_FILE, Layer

FORMAT = 1

_SUSPENDED = "echo 'Its script has changed. Trust the project again to go on.' >&2; exit 2"


class Trust:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._file = project_data_folder(root) / "trust.json"
        self.current = ProjectFiles(root, {})
        self.accepted: ProjectFiles | None = None
        """What is in effect. It lags behind `current` while a change awaits an answer."""
        self.decision: bool | None = None
        """The user's answer about `current`."""
        self.was_asked = False
        self._own_saves: list[Save] = []

    @property
    def is_trusted(self) -> bool | None:
        """None where there is nothing to trust."""
        return bool(self.decision) if self.current.contents else None

    def stamps(self) -> object:
        """Changes whenever `check` could find something new."""
        try:
            paths = [*files_under(self._root / PROJECT_FOLDER), *self.current.scripts]
        except ChimeraError:
            return None
        if not paths:
            return ()
        return [(path, stamp(path)) for path in (*paths, self._file)], len(self._own_saves)

    def note_save(self, save: Save) -> None:
        watched = (self._root / PROJECT_FOLDER, *self.current.scripts)
        if save.by_user and any(save.path.is_relative_to(path) for path in watched):
            self._own_saves.append(save)

    def check(self) -> None:
        """Read the folder and the stored answer. This blocks."""
        try:
            current = ProjectFiles.read(self._root)
            decision = self._stored_decision(current) if current.contents else None
        except ChimeraError:
            self.current, self.decision = ProjectFiles(self._root, {}), None
            raise
        self.current, self.decision = current, decision
        if decision is None and self._is_users_own(current):
            self.decide(current, True)
        elif decision is not None or not current.contents:
            self._settle(current, decision)

    def decide(self, files: ProjectFiles, trusted: bool) -> None:
        self._stored_decision(files)
        stored = {"format": FORMAT, "root": str(self._root), "digest": files.digest}
        write_private(self._file, json.dumps({**stored, "trusted": trusted}))
        if files.digest == self.current.digest:
            self._settle(files, trusted)

    @property
    def layer(self) -> Layer | None:
        """The project's settings, as far as they are in effect."""
        if self.accepted is None:
            return None
        layer, accepted = self.accepted.layer, self.accepted
        # Settings, commands and plugins are held as they were trusted. A script cannot be.
        held = [accepted.folder / name for name in (CONFIG_FILE, "commands", "plugins")]
        if not any(
            path in accepted.scripts or not any(map(path.is_relative_to, held))
            for path in accepted.differences(self.current)
        ):
            return layer
        required = (hook for hook in layer.settings.hooks if hook.required)
        hooks = [hook.model_copy(update={"command": _SUSPENDED}) for hook in required]
        settings = layer.settings.model_copy(update={"hooks": hooks, "mcp_servers": {}})
        return Layer(layer.source, settings, layer.problems)

    def _settle(self, files: ProjectFiles, decision: bool | None) -> None:
        self.decision, self.accepted = decision, files if decision else None
        self.was_asked, self._own_saves = False, []

    def _is_users_own(self, current: ProjectFiles) -> bool:
        """Whether the user's own saves alone lead from what was trusted to what is there now."""
        if self.accepted is None or self.was_asked:
            return False
        for path in self.accepted.differences(current):
            text = _text(self.accepted, path)
            for save in self._own_saves:
                if save.path == path and same_content(save.before, text):
                    text = save.after
            if path not in current.contents or not same_content(text, _text(current, path)):
                return False
        return bool(self._own_saves)

    def _stored_decision(self, files: ProjectFiles) -> bool | None:
        try:
            stored = json.loads(self._file.read_bytes())
            if stored["format"] > FORMAT:
                raise ChimeraError(f"{self._file} is from a newer Chimera LSP. Upgrade to use it.")
            return stored["trusted"] is True if stored["digest"] == files.digest else None
        except FileNotFoundError:
            return None
        except (OSError, ValueError, LookupError, TypeError):
            raise ChimeraError(f"{self._file} is damaged. Delete it to be asked again.") from None


def _text(files: ProjectFiles, path: Path) -> str:
    return files.contents.get(path, b"").decode(errors="surrogateescape")
