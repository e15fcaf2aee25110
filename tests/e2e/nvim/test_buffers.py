import random
import re
import threading
from dataclasses import replace

from tests.support.scripted_model import call, say


def edit(path, old, new):
    return call("edit_file", path=path, old_string=old, new_string=new)


# A file, the text to replace, its replacement, and the file afterwards.
FILES = {
    "crlf.txt": (b"a\r\nb\r\nc\r\n", "a\nb", "a\nX\nY", b"a\r\nX\r\nY\r\nc\r\n"),
    "bom.txt": (b"\xef\xbb\xbfa\nb\n", "a", "X", b"\xef\xbb\xbfX\nb\n"),
    "latin.txt": (b"caf\xe9\nn=1\n", "1", "2", b"caf\xe9\nn=2\n"),
    "empty.txt": (b"", "", "a\nb\n", b"a\nb\n"),
    "unended.txt": (b"a\nb", "b", "X\nY", b"a\nX\nY"),
    "emoji.txt": ("😀é a\x0cb 😀\n".encode(), "b", "🎉", "😀é a\x0c🎉 😀\n".encode()),
    "appended.txt": (b"a\n", "a\n", "a\nb\n", b"a\nb\n"),
    "shortened.txt": (b"a\nb\n", "b\n", "", b"a\n"),
    "no-filetype": (b"\ta\n", "a", "b", b"\tb\n"),
}


def test_an_edit_keeps_the_form_of_every_file(auto, model, project):
    for name, (before, old, new, _) in FILES.items():
        auto.open(name, before)
        model.script(edit(name, old, new))
    model.script(edit("latin.txt", "n=2", "n=😀"), say("Done."))
    auto.ask("edit them")
    auto.turn_end()
    assert {name: (project / name).read_bytes() for name in FILES} == {
        name: after for name, (*_, after) in FILES.items()
    }
    assert "latin1" in model.results()[-1]
    assert auto.lua("return vim.fn.getbufinfo({ bufmodified = 1, buflisted = 1 })") == []
    for name, (before, *_) in FILES.items():
        auto.command(f"buffer {name} | undo | setlocal nofixeol | silent write")
        assert (project / name).read_bytes() in (before, before or b"\n"), name


def test_typing_not_yet_sent_from_a_freshly_opened_buffer_is_kept(auto, model, project):
    (project / "a.txt").write_text("old\n")
    opened = threading.Event()
    model.script(replace(edit("a.txt", "old", "new"), hold=opened), say("Done."))
    auto.ask("edit it")
    auto.wait(lambda: model.requests)
    # The timer that would send the typing never fires, so the edit is sure to come first.
    auto.lua("""
        local defer = vim.uv.new_timer
        vim.cmd.edit("a.txt")
        vim.uv.new_timer = function()
          vim.uv.new_timer = defer
          return { start = function() end, is_closing = function() return true end }
        end
        vim.api.nvim_feedkeys(vim.keycode("Omine<Esc>"), "ntx", false)
    """)
    opened.set()
    auto.turn_end()
    assert auto.lines("a.txt") in (["mine", "old"], ["mine", "new"])
    assert (project / "a.txt").read_text() == "old\n"


def test_an_edit_during_insert_mode_is_its_own_undo_step(auto, model):
    auto.open("a.txt", "old\n")
    typed = threading.Event()
    model.script(replace(edit("a.txt", "old", "new\nnewer"), hold=typed), say("Done."))
    auto.ask("edit it")
    auto.keys("obefore")
    auto.lua("require('chimera').execute('chimera.status', nil, function() _G.sent = true end)")
    auto.wait(lambda: auto.lua("return _G.sent"))
    typed.set()
    auto.turn_end()
    auto.keys(" after<Esc>")
    assert auto.lines("a.txt") == ["new", "newer", "before after"]
    for expected in (["new", "newer", "before"], ["old", "before"], ["old"]):
        auto.keys("u")
        assert auto.lines("a.txt") == expected


def test_the_model_is_told_of_a_formatter_and_its_next_edit_works(auto, model):
    path = auto.open("a.py", "x = 1\n")
    auto.command("""autocmd BufWritePre *.py silent! %s/'/"/g""")
    model.script(edit("a.py", "1", "'a'"), edit("a.py", '"a"', '"b"'), say("Done."))
    auto.ask("edit it")
    auto.turn_end()
    assert "format" in model.results()[0]
    assert path.read_text() == 'x = "b"\n'


def test_a_file_that_a_command_changes_is_not_stale(auto, model, project):
    auto.command("set noautoread")
    auto.open("hidden.txt", "one\n")
    auto.open("created.txt")
    auto.open("touched.txt", "one\n")
    auto.open("shown.txt", "one\n")
    names = ["hidden.txt", "created.txt", "touched.txt", "shown.txt"]
    command = "echo two | tee hidden.txt created.txt shown.txt; touch -t 203001010000 touched.txt"
    model.script(call("bash", command=command), call("read_file", path="hidden.txt"))
    model.script(*(edit(name, "o", "0") for name in names), say("Done."))
    auto.ask("change them")
    auto.turn_end()
    assert model.results()[1].split() == ["1", "two"]
    expected = ["tw0", "tw0", "0ne", "tw0"]
    assert [auto.lines(name) for name in names] == [[line] for line in expected]
    assert [(project / name).read_text().strip() for name in names] == expected


def test_random_typing_during_turns_loses_no_keystroke(auto, model):
    chance = random.Random(7)
    auto.open("a.txt", "count 0\n---\n\n")

    def step(_):
        number = len(model.requests)
        if number % 10 == 0:
            return say("Done.")
        return edit("a.txt", "---\n", f"agent {number} 😀\n---\n")

    model.default = step
    auto.command("set noautoindent")
    auto.keys("Gi")
    typed = ""
    for _ in range(4):
        auto.lua("require('chimera').ask('count', { context = {} })")
        while not auto.unread("ChimeraTurnEnd"):
            for key in chance.choices("abc yé😀1\n", k=chance.randint(1, 4)):
                auto.keys("<CR>" if key == "\n" else key)
                typed += key
            # Now and then a pause, in which an edit can land.
            if chance.random() < 0.15:
                until = len(model.requests) + 3
                auto.wait(lambda n=until: len(model.requests) >= n or auto.unread("ChimeraTurnEnd"))
        auto.turn_end()
    above, below = "\n".join(auto.lines("a.txt")).split("\n---\n")
    assert below == typed
    assert "agent" in above
    assert auto.mode() == "i"

    model.script(call("read_file", path="a.txt"), say("Done."))
    auto.lua("require('chimera').ask('read it')")
    auto.turn_end()
    read = re.sub(r"(?m)^\d+\t", "", model.results()[-1])
    assert read.rstrip("\n") == f"{above}\n---\n{below}".rstrip("\n")
