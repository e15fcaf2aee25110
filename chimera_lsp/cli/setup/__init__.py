"""Installs each editor's client, stores keys, and checks the set-up."""

__all__: list[str] = []
