"""Code that runs at events of the agent's work: see `events`, `hook_types` and `emitter`."""

__all__: list[str] = []
