import pytest

from tests.support.git import commit_all, git
from tests.support.scripted_model import call

ENTER, EXIT = call("enter_worktree", name="try"), call("exit_worktree")
COMMIT = "git add -A && git -c user.name=T -c user.email=t@example.com commit -qm work"


@pytest.fixture
def repository(project):
    (project / ".gitignore").write_text(".env\n")
    commit_all(project)
    return project


def test_an_unused_worktree_leaves_nothing_behind(agent, repository):
    results = agent.results(ENTER, call("bash", command="git branch --show-current"), EXIT)
    assert results[1] == "chimera/try"
    assert len(git(repository, "worktree", "list").splitlines()) == 1
    assert "chimera" not in git(repository, "branch")


@pytest.mark.parametrize("name", ["new.py", ".env"])
def test_uncommitted_work_is_never_removed(agent, repository, home, name):
    read = call("read_file", path=name)
    results = agent.results(ENTER, call("write_file", path=name, content="x"), EXIT, ENTER, read)
    assert "uncommitted work" in results[2]
    assert results[4] == "x"
    assert not (repository / name).exists()


def test_commits_stay_on_their_branch(agent, repository):
    agent.results(ENTER, call("bash", command=f"echo x > new.py && {COMMIT}"), EXIT)
    assert git(repository, "show", "chimera/try:new.py") == "x\n"
    assert len(git(repository, "worktree", "list").splitlines()) == 1


def test_mistakes_get_clear_results(agent):
    outside, not_in, bad = agent.results(ENTER, EXIT, call("enter_worktree", name="../x"))
    assert "not a git repository" in outside
    assert "not in a worktree" in not_in
    assert "'name'" in bad
