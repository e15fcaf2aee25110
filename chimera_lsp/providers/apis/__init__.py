"""One module for each HTTP API, and what they share."""

__all__: list[str] = []
