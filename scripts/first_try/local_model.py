"""A small real model, served by an Ollama of our own for as long as the script runs."""

import contextlib
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import httpx
from common import CACHE, HERE, CondaProgram, Stop, cache_lock, pip_install, run, say
from download import File, download

NAME = "smollm3-3b"
SOURCE = "HuggingFaceTB/SmolLM3-3B"
FILES = [
    File("config.json", 1_915, "c72b1031274ff4626e434d0019e88e95a767460135db9ee492eb80652b786af1"),
    File(
        "tokenizer.json",
        17_208_819,
        "7b6a500b662a34eb3f0374db856ba4ad7de4c81040571d78dc0d357238930005",
    ),
    File(
        "tokenizer_config.json",
        50_387,
        "59a64b39f05ee0acf7479bbccf99a44d9e481c1a4a494eb03838ae3c35eb29be",
    ),
    File(
        "model.safetensors.index.json",
        26_899,
        "e3a7254c086c4a78f95ad5864f435d165ffed1ed8998326ce5107b4423c15b76",
    ),
    File(
        "model-00001-of-00002.safetensors",
        4_966_315_264,
        "e5eed4113a925264c33e3cdf76cd9f547c06a207ef2270914a7274a2bf685ffd",
    ),
    File(
        "model-00002-of-00002.safetensors",
        1_183_919_744,
        "6c3ad90646457295723e4da5ee8afac47006e20407b122df5174693dd8d68a43",
    ),
]
CONVERTED_SIZE = 1_910_000_000
CONVERTER_NEEDS = ("gguf==0.19.0", "ml_dtypes>=0.5,<1", "safetensors>=0.5,<1")

FOLDER = CACHE / NAME
WEIGHTS = FOLDER / "weights"
CONVERTED = FOLDER / "model.gguf"
STAMP = FOLDER / "created"
LOG = FOLDER / "ollama.log"

OWN_MODEL = (
    "set ANTHROPIC_API_KEY or OPENAI_API_KEY, or start an Ollama that has a model with tools"
)
OLLAMA = CondaProgram(
    "ollama",
    "ollama=0.24.*=cpu*",
    "No model is configured, and a local one needs Ollama. Install it from https://ollama.com, "
    f"or install micromamba or conda so that this script can. Or {OWN_MODEL}.",
)


@contextlib.contextmanager
def serve(*, agreed: bool) -> Iterator[dict[str, object]]:
    """Set up whatever the cache lacks, and give the settings that reach the model."""
    program = shutil.which("ollama") or OLLAMA.cached()
    if not program:
        OLLAMA.installer()
    if not _is_created() and not CONVERTED.exists():
        _ask_to_download(agreed=agreed)
    program = program or OLLAMA.install()
    FOLDER.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        with cache_lock():
            environment = stack.enter_context(_ollama(program))
            if not _is_created():
                _create(program, environment)
        yield {
            "provider": "ollama",
            "model": NAME,
            "base_url": environment["OLLAMA_HOST"],
            "context_window": 16384,
            "max_steps": 8,
        }


def _recipe() -> str:
    return hashlib.sha256((HERE / "Modelfile").read_bytes()).hexdigest()


def _is_created() -> bool:
    return STAMP.exists() and STAMP.read_text() == _recipe()


def _ask_to_download(*, agreed: bool) -> None:
    have = sum(path.stat().st_size for path in WEIGHTS.glob("*"))
    left = max(0, sum(file.size for file in FILES) - have)
    needed = left + CONVERTED_SIZE
    say(
        f"No model is configured. This can download {SOURCE} from Hugging Face "
        f"({left / 1e9:.1f} GB), with about 0.1 GB of tools, and run it on this machine.\n"
        f"That takes {needed / 1e9:.1f} GB of disk in {CACHE}, of which "
        f"{CONVERTED_SIZE / 1e9:.1f} GB stay, and about 4 GB of memory."
    )
    if (free := shutil.disk_usage(CACHE).free) < needed:
        raise Stop(
            f"Only {free / 1e9:.1f} GB are free there. Make room, or set XDG_CACHE_HOME to a "
            "folder on a larger disk."
        )
    if agreed:
        return
    with contextlib.suppress(EOFError):
        if input("Download it? [y/N] ").strip().lower() in ("y", "yes"):
            return
    raise Stop(f"Nothing was downloaded. Run this again with --yes, or {OWN_MODEL}.")


def _convert() -> None:
    pip_install(Path(sys.executable), *CONVERTER_NEEDS)
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    WEIGHTS.mkdir(exist_ok=True)
    say(f"Downloading {SOURCE}.")
    for file in FILES:
        download(f"{hub}/{SOURCE}/resolve/main", file, WEIGHTS)
    say("Converting it to 4 bits.")
    partial = CONVERTED.with_suffix(".part")
    run(
        *(sys.executable, "-B", HERE / "convert.py", WEIGHTS, partial),
        failure="The conversion failed. Check that 4 GB of memory are free, then run this again.",
    )
    partial.rename(CONVERTED)


def _create(program: str | Path, environment: dict[str, str]) -> None:
    if not CONVERTED.exists():
        _convert()
    shutil.rmtree(WEIGHTS, ignore_errors=True)
    say("Adding it to Ollama.")
    # Ollama stores a file under its digest. Linking it there first spares a second copy.
    with CONVERTED.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    blob = FOLDER / "models" / "blobs" / f"sha256-{digest}"
    with contextlib.suppress(OSError):
        blob.hardlink_to(CONVERTED)
    recipe = shutil.copy(HERE / "Modelfile", FOLDER)
    created = subprocess.run(
        [program, "create", NAME, "--file", recipe], env=environment, capture_output=True, text=True
    )
    if created.returncode:
        reason = created.stderr.strip().rpartition("\n")[2]
        raise Stop(f"Ollama refused the model: {reason!r}. Update {program} to 0.24 or newer.")
    STAMP.write_text(_recipe())


@contextlib.contextmanager
def _ollama(program: str | Path) -> Iterator[dict[str, str]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"http://127.0.0.1:{probe.getsockname()[1]}"
    environment = os.environ | {
        "HOME": str(FOLDER),
        "OLLAMA_HOST": address,
        "OLLAMA_MODELS": str(FOLDER / "models"),
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_KEEP_ALIVE": "1h",
    }
    # The pipe closes however this script ends, even by SIGKILL, and that stops Ollama.
    watched = 'exec 3<&0; (read -r _ <&3; kill 0) & exec "$0" serve'
    with LOG.open("w") as log:
        server = subprocess.Popen(
            ["/bin/sh", "-c", watched, program],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            process_group=0,
        )
    with server:
        try:
            _wait_until_up(server, address)
            yield environment
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(server.pid, signal.SIGKILL)


def _wait_until_up(server: subprocess.Popen[bytes], address: str) -> None:
    deadline = time.monotonic() + 180
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(httpx.HTTPError):
            if httpx.get(f"{address}/api/version", trust_env=False).is_success:
                return
        time.sleep(0.2)
    raise Stop(f"Ollama did not start. {LOG} says why.")
