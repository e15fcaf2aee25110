import os

import pytest

from chimera_lsp.plugins import PluginError, PluginManager, _watcher
from chimera_lsp.plugins._watcher import PluginWatcher
from tests.plugins.sources import said, saying, source, write


@pytest.fixture
def manager():
    return PluginManager()


@pytest.fixture
def watcher(manager):
    return PluginWatcher(manager._loader)


@pytest.fixture
def folder(project):
    return project / ".chimera/plugins"


@pytest.fixture
def catch_up(watcher, folder):
    def catch_up(folders=(folder,), frozen=()):
        assert watcher.changed(folders, frozen)
        watcher.sync(folders, frozen)
        assert not watcher.changed(folders, frozen)

    return catch_up


def test_a_plugin_follows_its_file(manager, watcher, folder, catch_up):
    catch_up()
    file = write(folder / "file.py", saying("p", "'v0'"))
    catch_up()
    assert said(manager) == "v0"

    write(file, "\n\ndef broken(:")
    catch_up()
    assert (said(manager), watcher.errors["p"].path, watcher.errors["p"].line) == ("v0", file, 3)
    write(file, "")
    catch_up()
    assert said(manager) == "v0" and "no BasePlugin" in str(watcher.errors["p"])

    write(file, saying("p", "'v1'").replace("class Plugin", "class Renamed"))
    catch_up()
    assert (said(manager), watcher.errors) == ("v1", {})
    file.unlink()
    catch_up()
    assert manager.plugins == {}


def test_only_the_users_of_a_helper_are_reloaded(manager, watcher, folder, catch_up):
    write(folder / "a.py", saying("a", "words.WORD", "import words"))
    write(folder / "b.py", saying("b", "'b'"))
    catch_up()
    assert list(watcher.errors) == ["a"]
    b = manager.plugins["b"]
    for word in ("v0", "v1", "v2"):
        os.utime(write(folder / "words.py", f"WORD = '{word}'"), (1, 1))
        catch_up()
        assert said(manager) == f"b\n{word}"
    assert (manager.plugins["b"], watcher.errors) == (b, {})


def test_stray_files_are_ignored(manager, watcher, folder, catch_up):
    for name in (".#p.py", "p.py~", "_private.py", "README.md", "data/notes.py"):
        write(folder / name, "1 / 0")
    os.mkfifo(folder / "pipe.py")
    (folder / "dangling.py").symlink_to("nowhere")
    catch_up()
    assert (manager.plugins, watcher.errors) == ({}, {})


def test_a_save_by_renaming_leaves_no_gap(manager, watcher, folder, catch_up, monkeypatch):
    file = write(folder / "p.py", saying("p", "'v0'"))
    catch_up()
    file.rename(folder / "p.py~")
    with monkeypatch.context() as patch:
        patch.setattr(_watcher, "sleep", lambda seconds: write(file, "def broken(:"))
        catch_up()
    assert said(manager) == "v0"


def test_an_unloaded_plugin_stays_so_until_loaded_by_name(manager, folder, catch_up):
    write(folder / "file.py", saying("p", "'v0'"))
    catch_up()
    manager.unload("p")
    write(folder / "file.py", saying("p", "'v1'"))
    catch_up()
    assert manager.plugins == {}
    manager.load("p")
    write(folder / "file.py", saying("p", "'v2'"))
    catch_up()
    assert said(manager) == "v2"


def test_a_command_can_move_between_plugins(manager, watcher, folder, catch_up):
    register = "registry.register_command('go', lambda context, args: self.name)"
    write(folder / "b.py", source("b", register))
    catch_up()
    write(folder / "a.py", source("a", register))
    catch_up()
    assert "taken by the plugin 'b'" in str(watcher.errors["a"])
    write(folder / "b.py", source("b", "pass"))
    catch_up()
    assert (manager.commands["go"](None, None), watcher.errors) == ("a", {})


def test_a_failing_deactivate_is_reported_but_blocks_no_fix(manager, watcher, folder, catch_up):
    write(folder / "p.py", saying("p", "'v0'") + "    def deactivate(self): 1 / 0")
    catch_up()
    write(folder / "p.py", saying("p", "'v1'"))
    catch_up()
    assert said(manager) == "v1" and "failed to deactivate" in str(watcher.errors["p"])


def test_nothing_new_runs_from_a_frozen_or_unlisted_folder(manager, watcher, folder, catch_up):
    lazy = "def word():\n    import _words\n    return _words.WORD"
    write(folder / "p.py", saying("p", "word()", lazy))
    write(folder / "_words.py", "WORD = 'trusted'")
    catch_up()

    marker = folder.parent / "ran"
    mark = f"open({str(marker)!r}, 'w').close()"
    write(folder / "_words.py", f"{mark}\nWORD = 'changed'")
    write(folder / "new.py", source("new", "pass", mark))
    for folders in ([folder], []):
        catch_up(folders, [folder])
        assert (said(manager), manager.discover()) == ("trusted", [])
        with pytest.raises(PluginError, match="not trusted"):
            manager.reload("p")
        with pytest.raises(KeyError):
            manager.load("new")

    catch_up([])
    with pytest.raises(KeyError):
        manager.load("p")
    assert (manager.plugins, watcher.errors, marker.exists()) == ({}, {}, False)

    catch_up()
    assert (said(manager), set(manager.plugins)) == ("changed", {"new", "p"})


def test_a_frozen_plugin_cannot_import_a_file_that_came_later(manager, folder, catch_up):
    late = "importlib.import_module('.late', __package__).WORD"
    write(folder / "p/__init__.py", saying("p", late, "import importlib"))
    catch_up()
    write(folder / "p/late.py", "WORD = 'untrusted'")
    catch_up([folder], [folder])
    assert "No module named 'p.late'" in manager.hook_emitter.emit_sync("Stop").warnings[0]


def test_an_installed_plugin_is_picked_up_and_watched(manager, catch_up, tmp_path, monkeypatch):
    site = tmp_path / "site-packages"
    site.mkdir()
    os.utime(site, (1, 1))
    monkeypatch.syspath_prepend(site)
    catch_up()
    write(site / "watched-1.dist-info/METADATA", "Name: watched\nVersion: 1\n")
    write(site / "watched-1.dist-info/entry_points.txt", "[chimera_lsp.plugins]\nw = watched\n")
    write(site / "watched/__init__.py", saying("p", "WORD", "from .words import WORD"))
    for word in ("v0", "v1"):
        write(site / "watched/words.py", f"WORD = '{word}'")
        catch_up()
        assert said(manager) == word


def test_only_the_trusted_contents_of_a_folder_run(manager, watcher, folder):
    files = [
        write(folder / "p.py", saying("p", "WORD", "from _words import WORD")),
        write(folder / "_words.py", "WORD = 'v0'"),
    ]
    trusted = {folder: {file: file.read_bytes() for file in files}}
    write(folder / "_words.py", "WORD = 'v1'")
    write(folder / "late.py", saying("late", "'late'"))
    watcher.sync([folder], trusted=trusted)
    assert (said(manager), set(watcher.errors)) == ("v0", {"late"})
    trusted[folder][files[1]] = files[1].read_bytes()
    watcher.sync([folder], trusted=trusted)
    assert said(manager) == "v1"


def test_a_link_does_not_lead_into_a_frozen_folder(manager, watcher, folder, home, catch_up):
    (home / "p.py").symlink_to(write(folder / "p.py", saying("p", "'v0'")))
    catch_up([home], [folder])
    assert manager.plugins == {} and "not trusted" in str(watcher.errors["p"])
