"""Sessions at work: their jobs, settings, plans and replay."""

__all__: list[str] = []
