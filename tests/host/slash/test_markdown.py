from pathlib import Path

import pytest

from chimera_lsp.host.slash._markdown import expand, from_markdown

OPTED_IN = "---\r\nPositional: true\r\n---\r\n"


@pytest.mark.parametrize(
    ("text", "arguments", "prompt"),
    [
        ("Run awk '{print $1}'.", "a b", "Run awk '{print $1}'.\n\na b"),
        (OPTED_IN + "$1, $ARGUMENTS[0], $ARGUMENTS", "'a b' $0", "$0, a b, 'a b' $0"),
        (OPTED_IN + r"$0 costs \$1 or $20, $2", "it's here", "it's costs $1 or $20, $2"),
        (OPTED_IN + "Go.", "a", "Go.\n\na"),
    ],
)
def test_arguments_are_positional_only_where_a_command_opts_in(text, arguments, prompt):
    command = from_markdown(Path("a.md"), text.encode())
    assert expand(command.body, arguments, command.positional) == prompt
