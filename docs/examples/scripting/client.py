"""Usage: python client.py TASK

Runs a task in the current folder. Allows edits to Markdown files, and denies all else.
"""

import asyncio
import logging
import os
import sys
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.lsp.client import LanguageClient

client = LanguageClient("docs-only", "1")


async def execute(command: str, argument: dict[str, Any]) -> Any:
    params = types.ExecuteCommandParams(command, [argument])
    return await client.workspace_execute_command_async(params)


@client.feature("chimera/approvalRequest")
async def decide(request: Any) -> None:
    paths = [change.path for change in request.changes]
    answer = {"approved": False, "reason": "Only Markdown files may change."}
    if paths and all(path.endswith(".md") for path in paths):
        answer = {"approved": True}
    await execute("chimera.respond", {"requestId": request.requestId, **answer})


@client.feature("chimera/userQuestion")
async def leave_unanswered(request: Any) -> None:
    if request.kind == "question":
        await execute("chimera.respond", {"requestId": request.requestId, "answer": ""})


async def main(task: str) -> int:
    await client.start_io("chimera-lsp")
    capabilities = types.ClientCapabilities(experimental={"chimera": {"chat": True}})
    await client.initialize_async(
        types.InitializeParams(capabilities, process_id=os.getpid(), root_uri=Path.cwd().as_uri())
    )
    client.initialized(types.InitializedParams())
    try:
        result = await execute("chimera.run", {"prompt": task, "wait": True})
    finally:
        await client.shutdown_async(None)
        client.exit(None)
        await client.stop()
    print(result["output"])
    return 0 if result["status"] == "completed" else 1


if __name__ == "__main__":
    # pygls warns of each notification that has no handler.
    logging.getLogger("pygls").setLevel(logging.ERROR)
    sys.exit(asyncio.run(main(sys.argv[1])))
