"""The commands' names, apart from their code: `initialize` needs them before that is loaded."""

COMMANDS = [
    f"chimera.{name}"
    for name in (
        "run",
        "cancel",
        "retry",
        "queue.withdraw",
        "pending",
        "respond",
        "show",
        "status",
        "configure",
        "models",
        "complete",
        "locate",
        "changes",
        "undo",
        "redo",
        "session.new",
        "session.list",
        "session.rename",
        "session.resume",
        "session.compact",
        "session.delete",
        "session.rewind",
        "plugin.list",
        "plugin.load",
        "plugin.unload",
        "plugin.reload",
        "command",
        "rules.list",
        "rules.forget",
        "review",
        "review.dismiss",
        "trust",
    )
]
