"""What the model is told: the system prompt, rules files, attachments and a first look."""

__all__: list[str] = []
