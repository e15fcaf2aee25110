"""Downloads that carry on where an earlier run stopped, which huggingface_hub's do not."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import httpx
from common import Stop, say
from rich.progress import DownloadColumn, Progress, TransferSpeedColumn


@dataclass(frozen=True)
class File:
    name: str
    size: int
    sha256: str


def download(address: str, file: File, folder: Path) -> None:
    target, partial = folder / file.name, folder / f"{file.name}.part"
    if target.exists():
        return
    partial.touch()
    if partial.stat().st_size < file.size:
        try:
            _fetch_rest(f"{address}/{file.name}", file, partial)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Stop(
                f"Downloading {address}/{file.name} failed: {str(error) or 'it timed out'}. "
                "Check the network, then run this again to carry on from there."
            ) from None
    with partial.open("rb") as content:
        intact = hashlib.file_digest(content, "sha256").hexdigest() == file.sha256
    if not intact:
        partial.unlink()
        raise Stop(
            f"{file.name} has the wrong checksum, so it was deleted. Run this again. If that "
            "fails too, the model has changed at its source: update this checkout."
        )
    partial.rename(target)


def _fetch_rest(url: str, file: File, partial: Path) -> None:
    have = partial.stat().st_size
    headers = {"Range": f"bytes={have}-", "Accept-Encoding": "identity"} if have else {}
    with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=300) as reply:
        if not reply.is_success:
            raise httpx.HTTPError(f"the server answered {reply.status_code}")
        if reply.status_code == httpx.codes.PARTIAL_CONTENT:
            say(f"Carrying on with {file.name} from {have / 1e6:,.0f} MB.")
        else:
            have = 0
        columns = (*Progress.get_default_columns(), DownloadColumn(), TransferSpeedColumn())
        with Progress(*columns) as progress, partial.open("ab" if have else "wb") as output:
            bar = progress.add_task(file.name, total=file.size, completed=have)
            for piece in reply.iter_bytes():
                output.write(piece)
                progress.advance(bar, len(piece))
