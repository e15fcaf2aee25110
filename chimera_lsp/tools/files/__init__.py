"""Reading, editing and moving files."""
