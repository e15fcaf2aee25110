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
        "undo",
        "session.new",
        "session.list",
        "session.rename",
        "session.resume",
        "session.compact",
        "session.delete",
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
