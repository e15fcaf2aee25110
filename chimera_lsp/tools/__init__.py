"""The agent's tools, and the way to write more."""

from chimera_lsp.tools._bash import bash
from chimera_lsp.tools._dialogue import ask_user, task, todo
from chimera_lsp.tools._fetch import fetch
from chimera_lsp.tools._find import list_files, search
from chimera_lsp.tools._process import process
from chimera_lsp.tools._tool import tool
from chimera_lsp.tools._worktrees import enter_worktree, exit_worktree
from chimera_lsp.tools.files._files import delete_file, edit_file, read_file, write_file
from chimera_lsp.tools.files._move import move_file

__all__ = ["AGENT_TOOLS", "tool"]

AGENT_TOOLS = [
    read_file,
    write_file,
    edit_file,
    bash,
    search,
    list_files,
    ask_user,
    delete_file,
    todo,
    task,
    enter_worktree,
    exit_worktree,
    move_file,
    process,
    fetch,
]
