import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chimera_lsp._changes import FileChange, split_lines

PATH = Path("f")
texts = st.lists(st.sampled_from(["a\n", "b\n", "c\n", "\n", "d"]), max_size=20).map("".join)


def test_only_cr_and_lf_end_a_line():
    assert split_lines("a\fb\u2028c\x85\r\nd\re\nf") == ["a\fb\u2028c\x85\r\n", "d\r", "e\n", "f"]


@settings(max_examples=40)
@given(texts, texts)
def test_git_applies_the_diff(tmp_path, before, after):
    if before != after:
        (tmp_path / "f").write_text(before)
        diff = FileChange(PATH, before, after).diff("f")
        subprocess.run(["git", "apply"], input=diff, text=True, cwd=tmp_path, check=True)
        assert (tmp_path / "f").read_text() == after


def test_only_the_chosen_hunks_are_kept():
    change = FileChange(PATH, "a\r\nb\r\nc", "A\r\nb\r\nC")
    assert change.only([0]).after == "A\r\nb\r\nc"
    assert change.only([1]).after == "a\r\nb\r\nC"
    assert change.only([]).after == change.before
    assert FileChange(PATH, None, "").only([]).after is None


@pytest.mark.parametrize(
    ("current", "expected"),
    [
        ("1\nX\n3\n", "1\n2\n3\n"),
        ("top\n1\nX\n3\nend\n", "top\n1\n2\n3\nend\n"),
        ("one\nX\nthree\n", "one\n2\nthree\n"),
        ("X\n3\n", "2\n3\n"),
        ("\ufeff1\r\nX\r\n3\r\nend", "\ufeff1\r\n2\r\n3\r\nend"),
        ("1\n2\n3\n", "1\n2\n3\n"),
        ("1\nX mine\n3\n", None),
        (None, None),
    ],
)
def test_undoing_keeps_later_edits_or_reports_an_overlap(current, expected):
    inverse = FileChange(PATH, "1\n2\n3\n", "1\nX\n3\n").undone(current)
    assert (inverse and inverse.after) == expected


@given(st.sets(st.integers(0, 11), min_size=1), st.sets(st.integers(0, 11)), st.integers(0, 3))
def test_undoing_takes_out_exactly_the_agents_lines(agents, users, size):
    def text(edited_by_agent, edited_by_user):
        lines = []
        for n in range(12):
            lines += [f"agent {n} {i}" for i in range(size)] if n in edited_by_agent else [f"a{n}"]
            lines += [
                f"gap {n}",
                f"user {n}\nmore {n}" if n in edited_by_user else f"u{n}",
                f"z{n}",
            ]
        return "\n".join(lines) + "\n"

    change = FileChange(PATH, text((), ()), text(agents, ()))
    assert change.undone(text(agents, users)).after == text((), users)
