"""The product's logic, for any front. Private, and free of any protocol."""

__all__: list[str] = []
