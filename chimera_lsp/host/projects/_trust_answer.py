"""The stored answer to a project's trust question, with a copy of what was trusted."""

import base64
import json
from dataclasses import dataclass
from pathlib import Path

from chimera_lsp._system.folders import project_data_folder, stamp, write_private
from chimera_lsp._values.errors import ChimeraError, describe
from chimera_lsp.host.projects._project_files import ProjectFiles

FORMAT = 1
"""`files` and `moved` are additions that the first readers pass over."""


@dataclass(frozen=True)
class Answer:
    digest: str
    trusted: bool
    files: ProjectFiles | None = None
    """The first release stored none."""
    moved: bool = False
    """Whether `files` were trusted only in a folder that the project has left."""


class StoredAnswer:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.path = project_data_folder(root) / "trust.json"
        self._known: tuple[object, Answer | None] = (None, None)

    def read(self) -> Answer | None:
        if (now := stamp(self.path)) != self._known[0]:
            self._known = now, self._parse()
        return self._known[1]

    def write(self, answer: Answer) -> None:
        """If it cannot be stored this raises OSError, and the answer holds in this process."""
        self.read()  # A newer format is left alone.
        stored: dict[str, object] = {
            "format": FORMAT,
            "root": str(self._root),
            "digest": answer.digest,
            "trusted": answer.trusted,
            "moved": answer.moved,
        }
        if answer.files:
            stored["files"] = {
                path.relative_to(self._root).as_posix(): base64.b64encode(content).decode()
                for path, content in answer.files.contents.items()
            }
        try:
            write_private(self.path, json.dumps(stored))
        finally:
            self._known = stamp(self.path), answer

    def _parse(self) -> Answer | None:
        try:
            stored = json.loads(self.path.read_bytes())
            if stored["format"] > FORMAT:
                raise ChimeraError(f"{self.path} is from a newer Chimera LSP. Upgrade to use it.")
            copies = stored.get("files", {}).items()
            contents = {self._root / name: base64.b64decode(each) for name, each in copies}
            files = ProjectFiles(self._root, contents) if "files" in stored else None
            is_trusted, moved = stored["trusted"] is True, stored.get("moved") is True
            if is_trusted and files and files.digest != stored["digest"]:
                raise ValueError
            return Answer(stored["digest"], is_trusted, files, moved)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise ChimeraError(f"Your answer cannot be read. {describe(error)}.") from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise ChimeraError(f"{self.path} is damaged. Delete it to be asked again.") from None
