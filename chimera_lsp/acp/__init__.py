"""The second front: the Agent Client Protocol, for Zed and the JetBrains IDEs."""

__all__: list[str] = []
