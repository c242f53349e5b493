"""What users have to do with a run: its own is locked or has expired, or somebody asks to end it."""

from collections.abc import Iterator

from nightrun.explain.facts import Facts
from nightrun.explain.sentences import command, one_line, since
from nightrun.model.blocker import Cause, Finding
from nightrun.model.run import Status
from nightrun.model.state import RunState
from nightrun.store.administration import users
from nightrun.store.work import approvals


def findings(facts: Facts, run: RunState) -> Iterator[Finding]:
    user = None if run.status == Status.ACTIVE else users.get(facts.tx, run.username)
    if user and (denial := user.denial(max(facts.now, run.not_before or 0))):
        state = denial if user.denial(facts.now) else "expires before its time"
        yield Finding(
            cause=Cause.USER,
            subject=user.name,
            sentence=f"Its user '{user.name}' {state}, so it will be cancelled when it comes to start.",
            purpose="To let it run",
            command=command("user unlock" if user.locked else "user set --never-expires", user.name),
        )
    if request := approvals.get(facts.tx, run.id):
        yield Finding(
            cause=Cause.APPROVAL,
            subject=request.user,
            sentence=f"It is protected. {request.user} asked {since(facts, request.time)} ago "
            f"to {request.action} it: {one_line(request.reason)}",
            purpose="For another user to approve that",
            command=command("approve", run.id),
        )
