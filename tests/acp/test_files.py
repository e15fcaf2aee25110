"""Buffers that only the client has."""

from tests.support.scripted_model import call, say

SAVED = "one\n" + "same\n" * 8 + "two\n"
READ = call("read_file", path="a.txt")


def edit(old, new):
    return call("edit_file", path="a.txt", old_string=old, new_string=new)


async def test_typing_is_kept_and_stops_an_edit_of_the_same_lines(zed, model, project):
    def typing(old, new):
        async def then_allow():
            zed.buffers[file] = zed.buffers[file].replace(old, new)
            return "allow"

        return then_allow

    file = project / "a.txt"
    file.write_text(SAVED)
    zed.buffers[file] = SAVED + "typed\n"
    model.script(READ, edit("one", "ONE"), call("search", pattern="typed"), say("Done."))
    zed.answers = [typing("typed", "typed more")]
    await zed.prompt("Go")
    assert zed.buffers[file] == SAVED.replace("one", "ONE") + "typed more\n"
    assert "typed" in model.results()[0] and "typed more" in model.results()[2]

    model.script(READ, edit("two", "TWO"), call("delete_file", path="a.txt"), say("No."))
    zed.answers = [typing("two", "mine"), "allow"]
    await zed.prompt("Again")
    assert "nothing was written" in model.results()[-2].lower()
    assert "unsaved" in model.results()[-1]
    await zed.prompt("/undo")
    assert zed.buffers[file] == SAVED.replace("two", "mine") + "typed more\n"
    assert file.read_text() == SAVED


async def test_a_clean_buffer_gives_way_to_what_a_command_wrote(zed, model, project):
    file = project / "a.txt"
    file.write_text("old\n")
    zed.buffers[file] = "old\n"
    await zed.agent.set_session_mode(zed.session, "auto")
    rewrite = call("bash", command="echo fresh > a.txt")
    model.script(READ, rewrite, READ, edit("fresh", "fresher"), say("Done."))
    await zed.prompt("Go")
    assert "fresh" in model.results()[2]
    assert zed.buffers[file] == "fresher\n"


async def test_an_unsaved_undo_of_what_a_command_wrote_is_kept(zed, model, project):
    def reload_then_answer(request):
        zed.buffers[file] = file.read_text()
        return say("Done.")

    (file := project / "a.txt").write_text(SAVED)
    zed.buffers[file] = SAVED
    await zed.agent.set_session_mode(zed.session, "auto")
    model.script(READ, call("bash", command="sed -i /two/d a.txt"), reload_then_answer)
    await zed.prompt("Go")
    zed.buffers[file] = SAVED
    model.script(READ, edit("one", "ONE"), say("Done."))
    await zed.prompt("Again")
    assert zed.buffers[file] == SAVED.replace("one", "ONE")


async def test_a_linked_folder_and_text_as_editors_hold_it(start, model, project, tmp_path):
    (link := tmp_path / "link").symlink_to(project)
    (project / "a.txt").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    (project / "b.txt").write_bytes(b"caf\xe9 one\r\n")
    zed = await start()
    await zed.open(link)
    await zed.agent.set_session_mode(zed.session, "auto")
    zed.buffers[link / "a.txt"] = "one\ntwo\n"
    latin = call("edit_file", path="b.txt", old_string="one", new_string="1")
    model.script(READ, edit("one", "1"), call("read_file", path="b.txt"), latin)
    model.script(call("write_file", path="new/c.txt", content="c\n"), say("Done."))
    await zed.prompt("Go")
    assert zed.buffers[link / "a.txt"] == "1\ntwo\n"
    assert (project / "b.txt").read_bytes() == b"caf\xe9 1\r\n"
    assert (project / "new/c.txt").read_text() == "c\n"


async def test_a_client_with_no_files_is_never_asked_for_one(start, model, project):
    (project / "a.txt").write_text("one\n")
    zed = await start(files=False)
    await zed.open(project)
    model.script(READ, edit("one", "1"), say("Done."))
    zed.answers = ["allow"]
    await zed.prompt("Go")
    assert (project / "a.txt").read_text() == "1\n" and "fs/" not in str(zed.received)
