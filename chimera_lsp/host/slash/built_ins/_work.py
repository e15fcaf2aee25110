"""Commands that put the model to work."""

from dataclasses import replace

from chimera_lsp._values.errors import ChimeraError
from chimera_lsp.host.review._review import NOTHING_TO_REVIEW, Review, subject_named
from chimera_lsp.host.sessions._job import Job
from chimera_lsp.host.slash._built_in import Call, built_in
from chimera_lsp.host.slash._turn import run_as_turn

_INIT = (
    "Write an AGENTS.md at the top of this project, for coding agents that will work in it. First "
    "find out from its files how it is built, tested and linted, how it is laid out, and which "
    "conventions its code keeps. Put down only what you have checked and what a newcomer would "
    "otherwise get wrong, with exact commands, in under 60 lines. If there is an AGENTS.md or a "
    "CLAUDE.md already, improve that file and keep what it says that is still true."
)


@built_in("init", "Write an AGENTS.md for this project")
async def init(call: Call) -> Job:
    return call.session.submit(replace(call.prompt, expansion=f"{_INIT}\n\n{call.args}".strip()))


@built_in("review", "Review the uncommitted changes, or a file")
async def review(call: Call) -> Job:
    session, name = call.session, call.args.removeprefix("@").strip('"')
    if session.is_working:
        raise ChimeraError("A turn is running in this session. Cancel it, or wait for its end.")
    subject = subject_named(name, session.project.env) if name else None
    job = await Review(session, call.host.board, is_guest=True).begin(subject)

    async def nothing() -> str:
        return NOTHING_TO_REVIEW

    return job or run_as_turn(session, call.prompt, nothing, is_aside=True)
