"""What the conversation shows, and what its keys do."""

import threading

from tests.support.scripted_model import Reply, call, calls, say

CURSOR = "return { vim.fn.expand('%:.'), vim.fn.line('.') }"


def test_rows_tell_a_story_paths_open_and_a_resumed_session_looks_the_same(start, model, project):
    nvim = start(settings=model.settings)
    for name in ("a.py", "b.py", "my notes.txt"):
        (project / name).write_text("one\ntwo\nthree\n")
    failing = r"""printf '\033[31m  File "b.py", line 3, in f\033[0m\n'; false"""
    model.script(
        Reply(
            thinking="Hmm.",
            calls=calls(*(call("read_file", path=p) for p in ("a.py", "b.py", "no.py"))).calls,
        ),
        call("edit_file", path="a.py", old_string="two", new_string="2\n2"),
        call("bash", command=failing),
        call("bash", command="rm b.py"),
        say("See a.py:3, and `my notes.txt:2`.\nNothing here."),
    )
    nvim.ask("look")
    for answer in ("allow", "allow", "deny"):
        nvim.request()
        nvim.command(f"Chimera {answer}")
    nvim.turn_end()
    live = nvim.chat()
    for row in ("✓ Read 2 files\n✗ ", "✓ Edited a.py +2 -1", ": failed", "⊘ rm b.py: denied"):
        assert row in live
    assert "\x1b" not in live and "three" not in live

    later = start(settings=model.settings)
    later.command("Chimera resume")
    later.wait(lambda: later.chat() == live)

    for text, place in {
        "See a.py": ["a.py", 3],
        "notes.txt": ["my notes.txt", 2],
        "┊   File": ["b.py", 3],
    }.items():
        nvim.go_to(text)
        nvim.keys("gf")
        nvim.wait(lambda place=place: nvim.lua(CURSOR) == place)
    nvim.go_to("Nothing here")
    nvim.keys("gf")
    nvim.see("names no file")
    nvim.go_to("Read 2 files")
    nvim.keys("<CR>j<CR>")
    assert "  ✓ Read a.py\n  ┊ 1\tone" in nvim.chat()
    nvim.keys("k<CR>")
    assert nvim.chat() == live


def test_markup_is_hidden_and_code_blocks_are_yanked_and_inserted_exactly(auto, model):
    auto.open("a.py", "first\nlast\n")
    code = ["def f(*a, **k):", "    return '`x`\u200b'"]
    indented = "".join(f"  {line}\n" for line in ["```python", *code, "```"])
    prose = "## Title\n- **Bold**, *slanted* and `code` in 2 * 3 * 4,\n[docs](a.md)\n"
    model.script(say(f"{prose}{indented}Or:\n````\n```\n**kept**\n````\n"))
    auto.ask("show me")
    auto.turn_end()
    auto.see("│Title")
    auto.see("• Bold, slanted and code in 2 * 3 * 4,")
    auto.see("docs(a.md)")
    auto.see("def f(*a, **k):")
    auto.see("**kept**")
    assert "```python" not in auto.screen()

    auto.command("Chimera")
    auto.keys('<Esc>"agy')
    assert auto.lua("return vim.fn.getreg('a')") == "```\n**kept**\n"
    auto.go_to("return")
    auto.keys("gp")
    assert (auto.current(), auto.lines("a.py")) == ("a.py", ["first", *code, "last"])


def test_a_silent_model_a_broken_stream_and_a_failed_turn(auto, model):
    auto.lua("require('chimera._state').patience_ms = 0")
    silence = threading.Event()
    model.script(
        Reply(text="A broken repl", hold=silence, drop=True),
        say("A whole reply."),
        Reply(status=400, body={"error": {"message": "Out of cheese."}}),
        say("Cheese is back."),
    )
    auto.ask("one")
    auto.see("A broken repl")
    auto.see_no("silent for 0s")
    auto.see("silent for ")
    silence.set()
    auto.turn_end()
    assert "A whole reply." in auto.chat() and "A broken" not in auto.chat()
    assert "silent" not in auto.screen()

    auto.ask("two")
    auto.turn_end("failed")
    auto.go_to("↻ Retry")
    auto.keys("<CR>")
    auto.turn_end()
    assert "Cheese is back." in auto.chat() and "↻" not in auto.chat()


def test_each_subagent_shows_its_own_progress(auto, model, project):
    done = threading.Event()

    def reply(request):
        last = request["messages"][-1]
        if last["role"] == "tool":
            return Reply(text="Found it.", hold=done)
        return call("read_file", path=last["content"].split()[-1])

    for name in ("a.py", "b.py"):
        (project / name).write_text("x\n")
    tasks = (call("task", prompt=f"study {name}", read_only=True) for name in ("a.py", "b.py"))
    model.script(calls(*tasks))
    model.default = reply
    auto.ask("study both")
    for name in ("a.py", "b.py"):
        auto.wait(lambda name=name: f"study {name}\n┊ step 1: Read {name}" in auto.chat())
    done.set()
    auto.turn_end()
    assert "step 1" not in auto.chat()
    auto.go_to("study b.py")
    auto.keys("<CR>")
    auto.see("┊ ✓ Read b.py")


def test_a_plan_is_shown_once_and_trust_is_drawn_as_markdown(start, model, project):
    (project / ".chimera").mkdir()
    (project / ".chimera" / "config.toml").write_text(
        '[[hooks]]\nevent = "Stop"\ncommand = "ls *a*"\n'
    )
    nvim = start(settings=model.settings | {"mode": "plan"})
    nvim.command("Chimera")
    nvim.request()
    nvim.see('command = "ls *a*"')
    assert "`" not in nvim.screen()
    model.script(say("First **measure**."))
    nvim.ask("plan it")
    nvim.see("Begin work on this plan?")
    assert nvim.screen().count("First measure.") == 1
    nvim.command("Chimera toggle")
    nvim.see("First measure.")


def test_a_plugins_error_is_one_message_that_clears(nvim, model, home):
    plugin = home / "plugins" / "mine.py"
    plugin.parent.mkdir()
    plugin.write_text("raise ValueError('first fault')\n")
    nvim.command("Chimera")
    nvim.wait(lambda: "first fault" in nvim.chat())
    plugin.write_text("raise ValueError('the second fault')\n")
    nvim.wait(lambda: "second fault" in nvim.chat())
    assert "first fault" not in nvim.chat()
    plugin.unlink()
    nvim.wait(lambda: "second fault" not in nvim.chat())
