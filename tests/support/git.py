import io
import subprocess
import tarfile
from pathlib import Path

RELEASES = ["a9d8058"]
GIT = "git -c user.name=Test -c user.email=test@example.com -c commit.gpgsign=false"


def git(folder, *arguments):
    command = [*GIT.split(), *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def commit_all(folder):
    git(folder, "init", "--quiet")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "--message", "Commit")


def extract_release(commit, folder):
    """Its package and its Neovim client, from this checkout's history."""
    command = ["git", "archive", commit, "chimera_lsp", "editors/nvim"]
    archive = subprocess.check_output(command, cwd=Path(__file__).parents[2])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder
