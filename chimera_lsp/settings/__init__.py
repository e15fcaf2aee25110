"""Settings: one schema, read from several layers. Private."""

__all__: list[str] = []
