"""The lists that a key opens: each call's details, the files named, and background commands."""

from collections.abc import Iterable
from functools import partial

from rich.text import Text

from chimera_lsp.cli.chat._calls import Call
from chimera_lsp.cli.chat._places import open_in_editor
from chimera_lsp.cli.chat._server import Server
from chimera_lsp.cli.chat.terminal._drawing import Block, words
from chimera_lsp.cli.chat.terminal._panels import Browser, Key, Page, Row
from chimera_lsp.cli.chat.terminal._screen import Screen
from chimera_lsp.cli.client._connection import Json
from chimera_lsp.cli.client._text import counted, one_line


def _lines(text: str) -> list[Block]:
    return [words(line) for line in text.splitlines()]


def list_of_details(details: Iterable[Call | str]) -> Browser:
    rows = [
        Row(Text(f"Thought: {one_line(each)}", "italic"), partial(_lines, each))
        if isinstance(each, str)
        else Row(Text(each.title), each.details)
        for each in details
    ]
    browser = Browser(Page("Calls and thoughts" if rows else "There have been no calls", rows))
    browser.move(-1)
    return browser


def list_of_places(places: dict[str, Json]) -> Browser:
    async def open_and_close(place: Json | None) -> None:
        if place:
            await open_in_editor(place)
        browser.close()

    rows = [Row(Text(one_line(name)), list, place) for name, place in reversed(places.items())]
    page = Page("Files named, the latest first" if rows else "No file has been named", rows)
    browser = Browser(page, {"\r": Key("Enter open in your editor", open_and_close)})
    return browser


async def show_processes(screen: Screen, server: Server) -> None:
    async def row_of(process: Json) -> Row:
        output = (await server.command("process.output", processId=process["processId"]))["text"]
        ending = "stopped" if process["exitCode"] is None else f"exit {process['exitCode']}"
        state = ("running", "green") if process["running"] else (ending, "dim")
        label = Text.assemble(state, "  ", one_line(process["command"]))
        return Row(label, partial(_lines, output), process["processId"])

    async def page() -> Page:
        rows = [await row_of(each) for each in reversed(await server.command("process.list"))]
        return Page(counted(len(rows), "background command"), rows, from_end=True)

    async def refresh() -> None:
        browser.show(await page())

    async def stop(process_id: str | None) -> None:
        if process_id is not None:
            await server.command("process.stop", processId=process_id)
            await refresh()

    browser = Browser(await page(), {"s": Key("s stop", stop)})
    await screen.open(browser, refresh)
