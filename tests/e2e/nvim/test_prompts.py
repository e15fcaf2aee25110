"""The prompt window: what goes along, the queue, the history, and several sessions."""

import base64
import threading

from tests.support.scripted_model import Reply, call, say

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def box(nvim):
    return "\n".join(nvim.lines("chimera://prompt"))


def send(nvim, model, keys):
    nvim.keys(keys + "<CR>")
    nvim.turn_end()
    return str(model.requests[-1]["messages"][-1]["content"])


def test_the_cursor_a_selection_and_an_image_go_along_and_are_shown(nvim, model, project):
    model.default = say("Fine.")
    nvim.keys("iscratch one<CR>scratch two<Esc>V:Chimera<CR>")
    sent = send(nvim, model, "what is this?")
    assert "scratch two" in sent and "lines 2-2" in sent
    nvim.see("↳ ")

    nvim.keys("<Esc><C-w>p")
    nvim.open("secret.py", "a = 1\nb = 2\nc = 3\n")
    nvim.keys("G:Chimera<CR><C-f>")
    nvim.see("no file")
    assert "secret.py" not in send(nvim, model, "and now?")
    sent = send(nvim, model, "<C-f>with it")
    assert "c = 3" in sent and "line 3" in sent

    (project / "shot.png").write_bytes(PNG)
    (project / "user_service.py").write_text("served = True\n")
    nvim.command("Chimera attach shot.png")
    nvim.see("secret.py, shot.png")
    nvim.keys("isee @usrsrv")
    nvim.see("@user_service.py")
    nvim.keys("<Tab><CR><CR>")
    nvim.turn_end()
    assert base64.b64encode(PNG).decode() in str(model.requests[-1]["messages"])
    shown = nvim.chat().rpartition("▌ You")[2]
    assert all(name in shown.partition("↳")[2] for name in ("shot.png", "user_service.py"))
    assert "shot.png" not in next(row for row in nvim.screen().splitlines() if "Enter send" in row)


def test_queued_prompts_are_edited_and_return_on_stop_and_history_is_kept(start, model):
    nvim = start(settings=model.settings)
    model.script(Reply(text="Working", hold=threading.Event()))
    nvim.command("Chimera")
    nvim.keys("first<CR>")
    nvim.see("Working")
    nvim.keys("second<CR>third<CR>")
    nvim.see("» Queued: third")
    nvim.keys("<Up>")
    nvim.wait(lambda: box(nvim) == "third")
    nvim.see_no("Queued: third")
    nvim.keys(", edited<CR>")
    nvim.see("» Queued: third, edited")
    nvim.keys("a draft<C-c>")
    nvim.turn_end("cancelled")
    assert box(nvim) == "second\nthird, edited\na draft"
    assert "Queued" not in nvim.chat() and "sent" not in nvim.chat()

    nvim.keys("<Esc>ggdGinew<Up><Up>")
    assert box(nvim) == "third"
    nvim.keys("<Down><Down>")
    assert box(nvim) == "new"
    shada = nvim.project.parent / "shada"
    nvim.command(f"wshada {shada}")
    later = start(settings=model.settings)
    later.command(f"rshada {shada} | Chimera")
    later.keys("<Up>")
    assert box(later) == "third, edited"


def test_an_unsent_prompt_returns_to_its_own_session_with_its_image(nvim, model, project):
    (project / "shot.png").write_bytes(PNG)
    model.script(Reply(text="Working", hold=threading.Event()))
    nvim.command("Chimera")
    nvim.keys("first<CR>")
    nvim.see("Working")
    nvim.command("Chimera attach shot.png")
    nvim.keys("<Esc>ilook<CR>")
    nvim.see("» Queued: look")
    first = nvim.lua("return require('chimera._state').session")
    nvim.command("Chimera new")
    nvim.see_no("Working")
    nvim.lua("require('chimera').execute('chimera.cancel', ...)", {"sessionId": first})
    nvim.turn_end("cancelled")
    assert box(nvim) == ""

    nvim.picks("first")
    nvim.command("Chimera sessions")
    nvim.wait(lambda: box(nvim) == "look")
    nvim.see("shot.png")


def test_each_session_has_its_own_work_and_says_whose_a_request_is(nvim, model):
    going = threading.Event()
    touch = call("bash", command="touch ran").calls
    model.script(Reply(text="The reply's start.", hold=going, calls=touch), say("Done."))
    nvim.ask("word " * 30 + "walrus")
    nvim.see("The reply's start.")
    nvim.command("Chimera rename The first")
    nvim.see("renamed")
    nvim.ask("/new")
    nvim.see_no("The reply's start.")
    nvim.see("1 busy elsewhere")
    nvim.command("Chimera stop")
    nvim.see("Nothing is running in this session")

    nvim.picks("The first")
    nvim.command("Chimera sessions walrus")
    nvim.see("The reply's start.")
    (listed,) = nvim.offered()
    assert listed.endswith("[working] The first")
    nvim.command("Chimera new")
    nvim.see_no("The reply's start.")
    going.set()
    nvim.request()
    nvim.see("From another session: The first")
    nvim.command("Chimera allow")
    nvim.turn_end()
    assert "Done." not in nvim.chat()


def test_stop_ends_a_review_too(nvim, model):
    nvim.open("a.py", "x = 1\n")
    model.script(Reply(text="Looking", hold=threading.Event()))
    nvim.command("Chimera review %")
    nvim.wait(lambda: "reviewing" in nvim.lua("return require('chimera').statusline()"))
    nvim.command("Chimera stop")
    nvim.see("The review was stopped.")
