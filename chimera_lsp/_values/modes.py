"""The permission modes, with the words that every picker shows."""

MODES = {
    "ask": "Asks before each edit and command",
    "accept-edits": "Edits in the workspace are free; commands ask",
    "plan": "Only reads, and ends with a plan to accept",
    "auto": "Asks only where a rule says so",
}
