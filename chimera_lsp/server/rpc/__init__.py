"""Framing, the repairs to pygls, and the client at the other end."""

__all__: list[str] = []
