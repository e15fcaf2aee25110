"""Help for a model that slips. The agent works without it."""

__all__: list[str] = []
