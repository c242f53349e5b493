"""How runs look: the list, one run in full, its state in a sentence, and its deliveries."""

import datetime as dt
from collections.abc import Iterator, Sequence

from nightrun.cli import terminal
from nightrun.model.blocker import Why
from nightrun.model.night_change import ChangedNight
from nightrun.model.run import Member, Run, RunDetail, Status, StepState, SubJobDetail
from nightrun.model.sizes import spell_size
from nightrun.model.text import counted, printable
from nightrun.model.views.deliveries import Delivery
from nightrun.timing import durations

_NOTE_LENGTH = 200
_NAMED = 5


def runs(found: Sequence[Run]) -> Iterator[str]:
    if not found:
        terminal.note("There are no such runs.")
        return
    rows = [
        (
            run.id,
            run.job,
            run.date,
            run.job_class,
            _status(run),
            minute(run.started or run.due),
            _took(run),
            _note(run),
        )
        for run in found
    ]
    yield from terminal.table(["RUN", "JOB", "DATE", "CL", "STATUS", "START", "TOOK", "NOTE"], rows, cut=True)


def state(run: Run) -> list[str]:
    return terminal.lines(f"{title(run)} {outcome(run)}")


def states(found: Sequence[Run]) -> list[str]:
    return [line for run in found for line in state(run)]


def changed_nights(found: Sequence[ChangedNight]) -> list[str]:
    def sentence(night: ChangedNight) -> str:
        verb = "is" if night.run or night.change == "released" else "will be"
        return (
            f"{night.job} of {night.date} {verb} {night.change}{f' (run {night.run})' if night.run else ''}."
        )

    return [printable(sentence(night)) for night in found]


def dismissed(run: Run) -> list[str]:
    return terminal.lines(f"{title(run)} needs no more attention. It stays {run.status}/{run.reason}.")


def outcome(run: Run) -> str:
    """The rest of a sentence about the run."""
    if run.bypassed and not run.reason:
        return "was bypassed." if run.ended else "will be bypassed when its start condition is met."
    if run.status == Status.FINISHED:
        return f"finished in {_took(run)}."
    if run.status == Status.CANCELLED:
        return f"was cancelled ({run.reason}). {run.message or ''}".strip()
    return f"is {_status(run) if run.intercepted else run.status}."


def detail(run: RunDetail) -> Iterator[str]:
    yield f"{title(run)}: {_status(run)}"
    yield ""
    yield from terminal.fields(
        {
            "Message": run.message,
            "Approval": run.approval
            and f"{run.approval.user} asks to {run.approval.action} it: {run.approval.reason}\n"
            f"For another user to approve that: nightrun approve {run.id}",
            "Result": run.result,
            "Files": "\n".join(f"{each.name} ({spell_size(each.size)})" for each in run.files),
            "Progress": _progress(run),
            "Time left": None if run.seconds_left is None else f"about {durations.spell(run.seconds_left)}",
            "At once": run.at_once,
            "Variant": run.sub_job and run.sub_job.variant,
            "Workload": _workload(run.sub_job),
            "Return code": run.return_code,
            "Class": run.job_class,
            "User": run.user,
            "Owner": run.owner,
            "Parameters": "\n".join(f"{name}={terminal.spell(value)}" for name, value in run.params.items()),
            "Event": run.event and f"{run.event.name} {run.event.param or run.event.path or ''}".strip(),
            "Parent": run.parent,
            "Restart of": run.restart_of,
            "Attempt": run.attempt if run.attempt > 1 else None,
            "Target": run.target,
            "Instance": run.instance,
            "Engine": run.engine,
            "Image": run.image,
            "Code": run.code,
            "Date": run.date,
            "Created": _exact(run.created),
            "Due": _exact(run.due),
            "Started": _exact(run.started),
            "Ended": _exact(run.ended),
            "Deadline": _exact(run.deadline),
            "Took": _took(run),
            "CPU time": None if run.cpu_seconds is None else durations.spell(run.cpu_seconds),
            "Peak memory": spell_size(run.peak_memory) if run.peak_memory else None,
        }
    )
    if run.steps:
        yield ""
        steps = [(s.number, s.status, s.started, _took(s), s.return_code, s.name) for s in run.steps]
        yield from terminal.table(["STEP", "STATUS", "STARTED", "TOOK", "RC", "NAME"], steps)
        for step in run.steps:
            if step.message and step.message != run.message:
                yield printable(f"Step {step.number} was passed over. {step.message}")
    if run.members:
        yield ""
        kind = "SUB-JOB" if run.members[0].sub_job else "CHILD" if run.steps else "MEMBER"
        heading = ["RUN", kind, "STATUS", "STARTED", "TOOK", "NOTE"]
        yield from terminal.table(heading, _tree(run, run.members, ""), cut=True)
    if run.members_left_out:
        yield f"And {run.members_left_out:,} more. To list them: nightrun runs --parent {run.id}"
    yield from _deliveries_of(run)
    if run.dump:
        yield from ["", "Dump", *terminal.lines(run.dump, "  ")]
    if run.history:
        yield ""
        history = [(each.time, each.user, each.action, each.reason) for each in run.history]
        yield from terminal.table(["HISTORY", "USER", "ACTION", "REASON"], history)


def _tree(parent: Run, members: Sequence[Member], indent: str) -> Iterator[tuple[object, ...]]:
    for member in members:
        branch, below = ("`- ", "   ") if member is members[-1] else ("|- ", "|  ")
        name = indent + branch + member.job.removeprefix(f"{parent.job}/")
        notes = (
            f"workload {_workload(member.sub_job)}" if member.sub_job else "",
            "" if member.parent == parent.id else f"{'kept ' * (not member.failed)}from run {member.parent}",
            f"after {', '.join(member.after[:_NAMED])}" + ", ..." * (len(member.after) > _NAMED)
            if member.after
            else "",
            _note(member),
        )
        yield member.id, name, _status(member), member.started, _took(member), "; ".join(filter(None, notes))
        yield from _tree(member, member.members, indent + below)


def why(answer: Why) -> Iterator[str]:
    commands = tuple(each.command for each in answer.causes if each.command)
    for line in terminal.lines(answer.text):
        words = line.lstrip()
        indent = " " * (len(line) - len(words))
        # A command stays on one line, so that it can be copied.
        first, *rest = (
            [words]
            if ": nightrun " in line or line.endswith(commands)
            else terminal.wrap(words, len(indent) + 2)
        )
        yield indent + first
        yield from (f"{indent}  {part}" for part in rest)


def title(run: Run) -> str:
    return printable(f"Run {run.id} ({run.job})")


def minute(moment: dt.datetime | None) -> str:
    return terminal.spell(moment)[:-3]


def _exact(moment: dt.datetime | None) -> str | None:
    return f"{terminal.spell(moment)} {moment:%Z}" if moment else None


def _status(run: Run) -> str:
    status = f"{run.status}/{run.reason}" if run.reason else run.status
    if run.bypassed and not run.reason:
        status += ", bypassed" if run.ended else ", to be bypassed"
    status += ", held" * run.held + ", restart" * run.restart
    status += f", restarted as {run.restarted_as}" if run.restarted_as else ""
    status += f", bypassed as {run.bypassed_as}" if run.bypassed_as else ""
    status += f", {run.approval.action} requested" if run.approval else ""
    status += ", intercepted" * run.intercepted + ", dismissed" * run.dismissed
    return status + (", late" if run.late else ", at risk" if run.at_risk else "")


def _took(work: Run | StepState) -> str:
    if not work.started:
        return ""
    return durations.spell(durations.between(work.started, work.ended or dt.datetime.now(dt.UTC)))


def _progress(run: Run) -> str:
    return "" if run.progress is None or run.status == Status.FINISHED else f"{run.progress:.0%}"


def _workload(sub_job: SubJobDetail | None) -> str:
    if sub_job is None:
        return ""
    return f"{sub_job.workload:,.12g} in {counted(sub_job.documents, 'document', 'documents')}"


def _note(run: Run) -> str:
    result = "(a large result)" if "result" in run.left_out else run.result
    if isinstance(result, list) and all(each is None for each in result):  # of sub-jobs that gave none
        result = None
    text = terminal.spell(run.message or result).partition("\n")[0]
    return f"{_progress(run)} {text if len(text) <= _NOTE_LENGTH else text[:_NOTE_LENGTH] + '...'}".strip()


def deliveries(found: Sequence[Delivery]) -> Iterator[str]:
    if not found:
        yield "There are none."
        return
    rows = [
        (
            each.id,
            each.run,
            each.kind,
            each.status,
            each.ended or each.next_try,
            each.to,
            each.error or each.subject,
        )
        for each in found
    ]
    yield from terminal.table(["DELIVERY", "RUN", "KIND", "STATUS", "WHEN", "TO", "NOTE"], rows)


def _deliveries_of(run: RunDetail) -> Iterator[str]:
    if run.deliveries:
        yield from ["", *deliveries(run.deliveries)]
    if sum(run.delivery_counts.values()) > len(run.deliveries):
        counts = ", ".join(f"{count:,} {status}" for status, count in sorted(run.delivery_counts.items()))
        yield f"In all {counts}. To list them: nightrun deliveries --run {run.id}"
