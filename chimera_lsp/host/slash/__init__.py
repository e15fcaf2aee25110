"""Commands that run as /name in a prompt."""

__all__: list[str] = []
