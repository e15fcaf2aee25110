"""What the chat is drawn with."""

__all__: list[str] = []
