import pytest

from tests.support.programs import require
from tests.support.scripted_model import call, say


@pytest.fixture
def nvim(auto, project):
    pylsp = require("pylsp", "python-lsp-server and pyflakes")
    (project / "shapes.py").write_text('def area(side):\n    """Of a square."""\n    return side\n')
    (project / "use.py").write_text('from shapes import area\n\nprint("😀", area(2))\n')
    auto.lua(
        """
        local cmd, root = ...
        vim.lsp.config("pylsp", { cmd = { cmd }, filetypes = { "python" }, root_dir = root })
        vim.lsp.enable("pylsp")
        -- pylsp reports after every change, so only a busy machine makes the wait longer.
        require("chimera._server.language").patience_ms = 60000
        """,
        pylsp,
        str(project),
    )
    auto.open("shapes.py")
    warm_up = """
        local client = vim.lsp.get_clients({ name = "pylsp" })[1]
        local params = vim.lsp.util.make_position_params(0, "utf-16")
        params.context = { includeDeclaration = true }
        return client and client:request_sync("textDocument/references", params, 60000) ~= nil
    """
    auto.keys("w")
    auto.wait(lambda: auto.lua(warm_up))
    return auto


def test_the_agent_navigates_open_and_closed_files(nvim, model, project):
    (project / "notes.txt").write_text("area\n")
    model.script(
        call("navigate", kind="references", path="shapes.py", line=1, symbol="area"),
        call("navigate", kind="definition", path="use.py", line=3, symbol="area"),
        call("navigate", kind="hover", path="use.py", line=3, symbol="area"),
        call("navigate", kind="symbols", path="shapes.py"),
        call("navigate", kind="symbols", path="notes.txt"),
        say("Done."),
    )
    nvim.ask("who uses area?")
    nvim.turn_end()
    references, definition, hover, symbols, unserved = model.results()
    assert "use.py:3" in references
    assert "shapes.py:1" in definition
    assert "Of a square." in hover
    assert "area" in symbols
    assert "No language server" in unserved
    assert nvim.lua("return vim.fn.bufloaded('use.py')") == 0


def test_the_agent_is_told_of_an_error_that_it_made_and_is_asked_to_fix_it(nvim, model):
    model.script(
        call("edit_file", path="shapes.py", old_string="return side", new_string="return sied"),
        call("edit_file", path="use.py", old_string="area(2)", new_string="aera(2)"),
        call("diagnostics"),
        say("Oops."),
        say("I will."),
    )
    nvim.ask("change it")
    nvim.turn_end()
    in_open_file, in_closed_file, everywhere = model.results()
    assert "undefined name 'sied'" in in_open_file
    assert "undefined name 'aera'" in in_closed_file
    assert "undefined name 'sied'" in everywhere

    nvim.keys("G")
    nvim.command("Chimera fix")
    nvim.turn_end()
    assert "line 3: undefined name 'sied'" in model.requests[-1]["messages"][-1]["content"]
