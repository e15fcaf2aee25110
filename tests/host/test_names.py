"""Completing a name, and finding the place that one means."""

from tests.plugins.sources import write


async def test_completion_is_fuzzy_and_offers_folders_in_every_workspace_folder(connect, project):
    other = project.parent / "b"
    for name in ("src/user_service.py", "src/us/er/s/rv.txt", "my notes/[x].md"):
        write(project / name, "")
    write(other / "lib/theirs.py", "")
    editor = await connect(folders=[project, other])

    async def found(prefix):
        return [each["text"] for each in await editor.execute("chimera.complete", prefix)]

    assert await found("@usrsrv") == ["@src/user_service.py", "@src/us/er/s/rv.txt"]
    assert (await found("@SR"))[0] == "@src/"
    assert await found("@[x]") == ['@"my notes/[x].md"']
    assert (await found("@theirs"))[0] == f"@{other}/lib/theirs.py"
    assert "/compact" in await found("/cmpt")


async def test_a_name_is_located_however_a_tool_writes_it(editor, project):
    uri = write(project / "src/a.py", "").as_uri()
    lines = {
        "src/a.py": None,
        "b/src/a.py": None,
        "src/a.py::test_it": None,
        "src/a.py:12": 11,
        "./src/a.py:12:5:": 11,
        "src/a.py:12-20": 11,
        "src/a.py(12,5)": 11,
        f"{project}/src/a.py#L12": 11,
    }
    places = await editor.execute("chimera.locate", {"names": [*lines, "src", "no.py:1", "\0", ""]})
    assert places == [*({"uri": uri, "line": line} for line in lines.values()), *[None] * 4]
