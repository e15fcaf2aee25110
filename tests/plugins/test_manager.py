import importlib
import importlib.util
import os
import sys
import textwrap
import threading

import pytest

from chimera_lsp.hooks.emitter import HookEmitter
from chimera_lsp.plugins import BasePlugin, PluginError, PluginManager, _errors
from chimera_lsp.providers.registry import get_provider_factory
from tests.plugins.sources import said, saying, source, write


@pytest.fixture
def folder(home):
    return home / "plugins"


@pytest.fixture
def manager():
    manager = PluginManager(reserved_tools=["bash"])
    yield manager
    for name in manager.plugins:
        manager.unload(name)


EVERYTHING = """
from chimera_lsp.auth.base import AuthProvider, Credential

class Login(AuthProvider):
    provider_name = "gateway"
    def authenticate(self): return Credential("gateway", "token")
    def refresh(self, credential): return credential

def double(n: int) -> int:
    "Double a number."
    return 2 * n
"""
REGISTER_EVERYTHING = """
registry.register_tool(double)
registry.register_command("hello", lambda context, args: args)
registry.register_provider("gateway", lambda **options: None)
registry.register_provider("ollama", lambda **options: "mine")
registry.register_auth(Login())
registry.register_hook("Stop", lambda hook: HookOutput(system_message="hi"))
"""


def test_unloading_takes_back_everything(manager, folder):
    built_in = get_provider_factory("ollama")
    write(folder / "all.py", source("all", REGISTER_EVERYTHING, EVERYTHING))
    assert manager.discover() == ["all"]
    plugin = manager.load("all")
    assert manager.plugins == {"all": plugin} and manager.load("ALL") is plugin
    assert [tool.name for tool in manager.tools] == ["double"]
    assert manager.commands["hello"](None, "x") == "x"
    assert manager.auth_manager.get_token("gateway") == "token"
    assert (get_provider_factory("ollama")(), said(manager)) == ("mine", "hi")

    manager.unload("all")
    assert (manager.plugins, manager.tools, manager.commands, said(manager)) == ({}, [], {}, None)
    assert not manager.auth_manager.has("gateway")
    assert (get_provider_factory("gateway"), get_provider_factory("ollama")) == (None, built_in)
    assert [path.name for path in folder.rglob("*")] == ["all.py"]


def test_two_managers_load_one_file_apart(manager, folder):
    built_in = get_provider_factory("ollama")
    write(folder / "all.py", source("all", REGISTER_EVERYTHING, EVERYTHING))
    other = PluginManager()
    assert type(other.load("all")).__module__ != type(manager.load("all")).__module__
    other.unload("all")
    assert get_provider_factory("ollama")() == "mine"
    manager.unload("all")
    assert get_provider_factory("ollama") is built_in


def test_an_unknown_name_is_a_key_error_with_the_nearest(manager, folder):
    write(folder / "file.py", saying("guard", "'x'"))
    with pytest.raises(KeyError, match="No plugin 'guard' is loaded"):
        manager.reload("guard")
    with pytest.raises(KeyError, match="Did you mean 'file'"):
        manager.load("fiel")
    assert manager.load("guard").name == "guard"
    with pytest.raises(KeyError, match="Did you mean 'guard'"):
        manager.unload("gaurd")


@pytest.mark.parametrize(
    ("plugin", "helper", "statement"),
    [
        ("p.py", "_words.py", "from _words import WORD"),
        ("p.py", "words.py", "import words; WORD = words.WORD"),
        ("p.py", "_words.py", "from ._words import WORD"),
        ("my-p.v2.py", "_lib/words.py", "import _lib.words; WORD = _lib.words.WORD"),
        ("p/__init__.py", "p/words.py", "from .words import WORD"),
        ("p/__init__.py", "p/words.py", "from p import words; WORD = words.WORD"),
        ("p/__init__.py", "p/deep/words.py", "from p.deep.words import WORD"),
        ("p/__init__.py", "_words.py", "from .. import _words; WORD = _words.WORD"),
    ],
)
def test_a_helper_edit_of_the_same_size_and_time_is_seen(
    manager, folder, plugin, helper, statement
):
    write(folder / plugin, saying("p", "WORD", statement))
    write(folder / helper, "WORD = 'v0'")
    instances = [manager.load("p")]
    for word in ("v1", "v2", "v3"):
        write(folder / helper, f"WORD = '{word}'")
        os.utime(folder / helper, (1, 1))
        instances.append(manager.reload("p"))
        assert said(manager) == word
    assert len(set(map(id, instances))) == 4
    assert not list(folder.rglob("__pycache__"))


def test_old_versions_leave_no_modules_behind(manager, folder):
    write(folder / "p.py", saying("p", "'x'"))
    before = {name for name in sys.modules if name.startswith("_chimera_plugin")}
    manager.load("p")
    manager.reload("p")
    manager.unload("p")
    assert {name for name in sys.modules if name.startswith("_chimera_plugin")} == before


@pytest.mark.parametrize("name", ["json", "anyio"])
def test_a_plugin_named_like_a_library_can_import_it(manager, folder, name):
    write(folder / f"{name}.py", saying("p", f"{name}.__name__", f"import {name}"))
    manager.load(name)
    assert said(manager) == name


def test_a_bom_crlf_and_dataclasses_work(manager, folder):
    top = "from dataclasses import dataclass\n@dataclass\nclass Word:\n    text: 'str'"
    text = "\ufeff" + saying("p", "Word('é').text", top).replace("\n", "\r\n")
    write(folder / "p.py", text)
    manager.load("p")
    assert said(manager) == "é"


def test_a_reload_keeps_the_order_and_drops_what_is_gone(manager, folder):
    write(folder / "a.py", source("a", REGISTER_EVERYTHING, EVERYTHING))
    write(folder / "b.py", saying("b", "'b'"))
    manager.load("a")
    manager.load("b")
    write(folder / "a.py", saying("renamed", "'a'"))
    manager.reload("a")
    assert (said(manager), list(manager.plugins)) == ("a\nb", ["renamed", "b"])
    assert (manager.tools, manager.commands, get_provider_factory("gateway")) == ([], {}, None)


def test_an_emit_during_a_reload_sees_one_version(manager, folder):
    write(folder / "p.py", saying("p", "'old'"))
    manager.load("p").deactivate = lambda: seen.append(said(manager))
    seen = []
    write(folder / "p.py", saying("p", "'new'"))
    manager.reload("p")
    assert [*seen, said(manager)] == ["old", "new"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (saying("p", "'new'", "def broken(:  # here"), "SyntaxError"),
        (saying("p", "'new'", "import not_installed  # here"), "not_installed"),
        (saying("p", "'new'", "import sys\nsys.exit(1)  # here"), "SystemExit"),
        (source("p", "registry.register_command('a', print)\n1 / 0  # here"), "ZeroDivision"),
        (source("p", "raise SystemExit  # here"), "SystemExit"),
        (source("p", "registry.register_hook('Stopp', print)  # here"), "Did you mean 'Stop'"),
        (source("p", "registry.register_command('a b', print)  # here"), "one word"),
        (source("p", "registry.register_tool(lambda: 1)  # here"), "docstring"),
        (source("p", "registry.register_tool(bash)  # here", "def bash(): 'Run.'"), "a built-in"),
        ("# here\n" + saying("p", "'new'").replace("class Plugin", "class Other"), "named Plugin"),
        ("# here\n" + saying("", "'new'"), "needs a name"),
        ("# here\n\0", "null bytes"),
        ("# here", "no BasePlugin subclass"),
    ],
    ids=range(13),
)
def test_a_broken_version_is_shown_at_its_line_and_the_old_one_stays(manager, folder, text, cause):
    file = write(folder / "p.py", saying("p", "'old'"))
    old = manager.load("p")
    write(file, text)
    with pytest.raises(RuntimeError, match=cause) as raised:
        manager.reload("p")
    assert raised.value.path == file
    assert "# here" in text.splitlines()[raised.value.line - 1]
    assert (manager.plugins, said(manager), manager.commands) == ({"p": old}, "old", {})


@pytest.mark.parametrize("line", ["def broken(:", "1 / 0"])
def test_an_error_in_a_helper_is_shown_there(manager, folder, line):
    write(folder / "p.py", saying("p", "'x'", "import _helper"))
    helper = write(folder / "_helper.py", f"\n\n{line}")
    with pytest.raises(PluginError) as raised:
        manager.load("p")
    assert (raised.value.path, raised.value.line, manager.plugins) == (helper, 3, {})


def test_the_old_version_is_touched_only_once_the_new_one_imports(manager, folder):
    write(folder / "p.py", saying("p", "'old'"))
    old, calls = manager.load("p"), []
    old.activate = lambda registry: calls.append("activate")
    old.deactivate = lambda: calls.append("deactivate")
    for text, expected in [("1 / 0", []), (source("p", "1 / 0"), ["deactivate", "activate"])]:
        write(folder / "p.py", text)
        with pytest.raises(PluginError):
            manager.reload("p")
        assert calls == expected


def test_a_guard_stays_even_if_it_cannot_be_activated_again(manager, folder):
    write(folder / "p.py", saying("p", "'old'"))
    manager.load("p").activate = lambda registry: [][0]
    write(folder / "p.py", source("p", "1 / 0"))
    with pytest.raises(PluginError, match=r"(?s)ZeroDivisionError.*IndexError"):
        manager.reload("p")
    assert said(manager) == "old"


HANG = "import threading; threading.Event().wait(20)"


@pytest.mark.parametrize("text", [source("p", "pass", HANG), source("p", HANG)], ids=range(2))
def test_a_hang_is_given_up_on(manager, folder, monkeypatch, text):
    monkeypatch.setattr(_errors, "PATIENCE_SECONDS", 0.5)
    write(folder / "p.py", text)
    with pytest.raises(PluginError, match=r"still busy after 0\.5 s"):
        manager.load("p")
    assert manager.plugins == {}


def test_a_hanging_deactivate_is_reported_and_the_plugin_goes(manager, folder, monkeypatch):
    write(folder / "p.py", saying("p", "'x'"))
    manager.load("p").deactivate = lambda: threading.Event().wait(20)
    monkeypatch.setattr(_errors, "PATIENCE_SECONDS", 0.1)
    with pytest.raises(PluginError, match="failed to deactivate"):
        manager.unload("p")
    assert (manager.plugins, said(manager)) == ({}, None)


def test_a_name_that_another_plugin_holds_is_an_error(manager, folder):
    write(folder / "a.py", source("a", "registry.register_tool(double)", EVERYTHING))
    write(folder / "b.py", source("b", "registry.register_tool(double)", EVERYTHING))
    write(folder / "c.py", source("a", "pass"))
    manager.load("a")
    with pytest.raises(PluginError, match="'double' is taken by the plugin 'a'"):
        manager.load("b")
    with pytest.raises(PluginError, match=r"that name is loaded from .*a\.py"):
        manager.load("c")


def test_a_file_holds_one_plugin_but_may_hold_its_base(manager, folder):
    write(folder / "p.py", saying("p", "'x'") + "\nclass Child(Plugin): pass")
    assert type(manager.load("p")).__name__ == "Child"
    write(folder / "q.py", saying("q", "'x'") + "\nclass Other(BasePlugin): pass")
    with pytest.raises(PluginError, match="Other and Plugin"):
        manager.load("q")


async def test_an_instance_loads_inside_a_running_loop_and_cannot_register_late():
    class Local(BasePlugin):
        @property
        def name(self):
            return "local"

        def activate(self, registry):
            self.registry = registry

    emitter = HookEmitter()
    manager = PluginManager(emitter)
    plugin = manager.load_plugin(Local())
    assert (manager.plugins, manager.hook_emitter) == ({"local": plugin}, emitter)
    with pytest.raises(Exception, match="only during activate"):
        plugin.registry.register_command("late", print)
    with pytest.raises(TypeError, match="instance"):
        manager.load_plugin(Local)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder on sys.path, with module names that no other test uses."""
    folder = tmp_path / "site"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    return folder


@pytest.mark.parametrize(
    ("file", "helper"),
    [
        ("on_path_a", "on_path_words"),
        ("on_path_b/plugin", "on_path_b/words"),
        ("on_path_space/c/plugin", "on_path_space/c/words"),
    ],
)
def test_an_instance_from_an_imported_module_reloads(manager, site, file, helper):
    statement = f"from {helper.replace('/', '.')} import WORD"
    path = write(site / f"{file}.py", saying("p", "WORD", statement))
    if "/" in file:
        write(path.with_name("__init__.py"), "")
    os.utime(write(site / f"{helper}.py", "WORD = 'v0'"), (1, 1))
    importlib.invalidate_caches()
    name = file.replace("/", ".")
    manager.load_plugin(importlib.import_module(name).Plugin())

    os.utime(write(site / f"{helper}.py", "WORD = 'v1'"), (1, 1))
    good = manager.reload("p")
    assert said(manager) == "v1"
    write(path, "x = 1")
    with pytest.raises(RuntimeError, match="named Plugin"):
        manager.reload("p")
    assert (said(manager), sys.modules[name].Plugin) == ("v1", type(good))


def test_an_instance_from_a_file_outside_sys_path_reloads(manager, tmp_path):
    file = write(tmp_path / "loose.py", saying("p", "'v0'"))
    spec = importlib.util.spec_from_file_location("whatever", file)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    manager.load_plugin(module.Plugin())
    write(file, saying("p", "'v1'"))
    manager.reload("p")
    assert said(manager) == "v1"


def test_an_entry_point_is_found_loaded_and_loaded_afresh(manager, site):
    write(site / "pointed-1.dist-info/METADATA", "Name: pointed\nVersion: 1\n")
    points = """\
        [chimera_lsp.plugins]
        pointed = pointed_at:Plugin
        dangling = not_there:Plugin
    """
    write(site / "pointed-1.dist-info/entry_points.txt", textwrap.dedent(points))
    write(site / "pointed_at/__init__.py", saying("p", "'v0'"))
    assert manager.discover() == ["dangling", "pointed"]
    assert "pointed_at" not in sys.modules
    manager.load("pointed")
    manager.unload("p")
    write(site / "pointed_at/__init__.py", saying("p", "'v1'"))
    manager.load("p")
    assert said(manager) == "v1"
    with pytest.raises(PluginError, match="not_there"):
        manager.load("dangling")
