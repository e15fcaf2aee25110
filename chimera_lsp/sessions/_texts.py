"""The file texts that undo needs: each stored once, compressed, under its SHA-256."""

import gzip
import hashlib
import os
import re
import zlib
from pathlib import Path

from chimera_lsp._system import secrets
from chimera_lsp._system.folders import make_private_folder
from chimera_lsp._values.errors import ToolError
from chimera_lsp.sessions._log import explained


class Texts:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, text: str) -> str:
        """Store a text, and return its name."""
        try:
            data = secrets.seal(text).encode("utf-8", "surrogateescape")
        except UnicodeEncodeError:
            raise ToolError("The text holds half of a surrogate pair. Write it whole.") from None
        name = hashlib.sha256(data).hexdigest()
        path, temporary = self._folder / f"{name}.gz", self._folder / ".writing"
        with explained(self._folder, "written"):
            if not path.exists():
                make_private_folder(self._folder)
                flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
                with open(os.open(temporary, flags, 0o600), "wb") as file:
                    file.write(gzip.compress(data, compresslevel=1, mtime=0))
                temporary.replace(path)
        return name

    def get(self, name: str) -> str:
        try:
            is_named = re.fullmatch("[0-9a-f]{64}", name)
            data = gzip.decompress((self._folder / f"{name}.gz").read_bytes()) if is_named else b""
        except (OSError, EOFError, zlib.error):
            data = b""
        if hashlib.sha256(data).hexdigest() != name:
            raise ToolError(f"Its earlier text in {self._folder} is missing or damaged.")
        return secrets.unseal(data.decode("utf-8", "surrogateescape"))
