"""A private temp folder that goes when this process does, however it ends."""

import functools
import os
import subprocess
import tempfile
from pathlib import Path

# Its input ends when this process does. The pause lets our commands end first.
_SWEEPER = 'read -r _; rm -rf "$1" || { sleep 2; chmod -R u+rwX "$1"; rm -rf "$1"; }'
_OUTPUT = "output"


@functools.cache
def _made() -> tuple[Path, "subprocess.Popen[bytes]"]:
    folder = Path(tempfile.mkdtemp(prefix="chimera-lsp-")).resolve()
    return folder, subprocess.Popen(
        ["/bin/sh", "-c", _SWEEPER, "chimera-lsp-sweeper", folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env={"PATH": f"{os.defpath}:{os.environ.get('PATH', '')}"},
        start_new_session=True,
    )


def root() -> Path:
    return _made()[0]


def output_folder() -> Path:
    """Holds output that was too long for a result. The model may read it unasked."""
    return root() / _OUTPUT


def is_saved_output(path: Path) -> bool:
    return path.parent.parent.name == _OUTPUT and path.parent.parent == output_folder()
