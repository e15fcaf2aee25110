"""In Helix the agent's edits stay unsaved, and the sandbox shows them to commands."""

import sys

from tests.cli.command_line import write_settings
from tests.support.calculator import BROKEN, FIX_ADD
from tests.support.programs import require
from tests.support.scripted_model import call, say


def test_a_test_command_sees_the_agents_unsaved_edit(start, model, project, home, programs):
    for name in ("bwrap", "nsenter"):
        (programs / name).symlink_to(require(name))
    write_settings(home, model.settings | {"sandbox": True, "mode": "accept-edits"})
    test = call("bash", command=f"{sys.executable} -c 'import calc; print(calc.add(3, 2))'")
    model.script(test, FIX_ADD, test, say("It adds now."))
    helix = start()
    helix.wait_for_the_server()

    helix.ask("Fix @calc.py")

    helix.see("It adds now.", "calc.py [+]")
    before, _, after = model.results()
    assert (before, after) == ("1", "5")
    assert (project / "calc.py").read_text() == BROKEN
