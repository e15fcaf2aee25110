"""search and list_files as a model meets them."""

import re

from tests.support.scripted_model import call, calls, say


def test_an_empty_result_says_when_ignored_files_hold_some(agent, project, monkeypatch):
    monkeypatch.setattr("chimera_lsp.tools._find._SECONDS_IN_IGNORED_FILES", 600)
    (project / ".gitignore").write_text("dist/\n")
    (project / "dist").mkdir()
    (project / "dist/app.js").write_text("needle\n")
    word, name, absent, reached = agent.results(
        calls(
            call("search", pattern="needle"),
            call("list_files", glob="app.js"),
            call("search", pattern="absent"),
            call("search", pattern="needle", include_ignored=True),
        )
    )
    assert "include_ignored" in word and "include_ignored" in name
    assert (absent, reached) == ("No matches.", "dist/app.js:1:needle")


def test_pages_that_are_cut_to_the_window_skip_nothing(agent, project):
    agent.window = 8000
    (project / "a").write_text(f"hit {'x' * 200}\n" * 60)
    first = agent.result(call("search", pattern="hit"))
    offset = int(re.search(r"of 60\..*offset=(\d+)", first)[1])
    second = agent.result(call("search", pattern="hit", offset=offset))
    assert re.findall(r"^a:(\d+):", f"{first}\n{second}", re.MULTILINE) == [
        str(n + 1) for n in range(60)
    ]


async def test_every_workspace_folder_is_told_searched_and_named_one_way(connect, model, project):
    other = project.parent / "b"
    other.mkdir()
    for folder in (project, other):
        (folder / "old.md").write_text("hit\n")
    editor = await connect({"mode": "accept-edits"}, folders=[project, other])
    model.script(
        calls(call("search", pattern="hit"), call("list_files", offset=1)),
        call("write_file", path="b/notes.md", content="x"),
        call("write_file", path=f"{other}/notes.md", content="x"),
        say("Done."),
    )

    await editor.run()

    assert str(other) in model.requests[0]["messages"][0]["content"]
    found, listed, unclear, created = model.results()
    assert found == f"old.md:1:hit\n{other}/old.md:1:hit"
    assert listed == f"{other}/old.md\n[Files 2-2 of 2.]"
    assert f"use {other}/notes.md" in unclear and not (project / "b").exists()
    assert created == f"Created {other}/notes.md."
