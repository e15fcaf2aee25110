"""What a user with no plugin does: read pages, and take code actions."""

from tests.support.editor import path_of


async def actions(editor, path, first=(0, 0), last=None, **context):
    """The code actions at a position, or on the range between two."""
    start, end = ({"line": line, "character": column} for line, column in (first, last or first))
    params = {
        "textDocument": {"uri": path.as_uri()},
        "range": {"start": start, "end": end},
        "context": {"diagnostics": [], **context},
    }
    return await editor.request("textDocument/codeAction", params)


async def titles(editor, path, *span, **context):
    return [action["title"] for action in await actions(editor, path, *span, **context)]


async def take(editor, title, path, *span, **context):
    offered = {each["title"]: each for each in await actions(editor, path, *span, **context)}
    assert title in offered, list(offered)
    command = offered[title]
    assert command["command"] in editor.initialized.capabilities.execute_command_provider.commands
    return await editor.execute(command["command"], *command["arguments"])


async def next_page(editor):
    """Opens the next page that the server shows."""
    path = path_of((await editor.next("window/showDocument"))["uri"])
    editor.open(path)
    return path


def place(editor, path, text):
    """The position of the first line that holds the text."""
    lines = editor.buffers[path].split("\n")
    return next(number for number, line in enumerate(lines) if text in line), 0


def messages(editor):
    return "\n".join(each["message"] for each in editor.sent("window/showMessage"))
