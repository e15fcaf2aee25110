"""Auth backends. The public names are in `base` and `manager`."""

__all__: list[str] = []
