"""A workspace folder: its settings, trust and plugins, assembled into what a turn needs."""

__all__: list[str] = []
