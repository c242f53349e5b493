"""The test run of a parallel step."""

import datetime as dt
import os
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import json, msgpack, structs

from nightrun.model.errors import BadInput, NotFound, Refused, Unavailable, did_you_mean
from nightrun.model.job import Definition
from nightrun.model.messages import Assignment
from nightrun.model.parallel import Plan, PlanAnswer
from nightrun.operations import arguments, lookup
from nightrun.operations.call import Call
from nightrun.operations.operation import Cli, Section, operation
from nightrun.rules import chains, past_times
from nightrun.store.work import definitions


@operation(
    "operator", patterns="lookup", cli=Cli("plan", Section.DEFINE, 70, layout="plan:plan", rows="sub_jobs")
)
def plan(
    call: Call,
    job: str,
    params: Mapping[str, Any] | None = None,
    *,
    date: str | dt.date | None = None,
    step: int | None = None,
    show_sql: bool = False,
) -> Plan:
    """Show how a parallel step would be split into sub-jobs, and start nothing.

    Parameters:
        job: The job's name, or CHAIN/MEMBER.
        params: Parameters, on top of the job's.
        date: The day that the run would work on, if not today.
        step: Which step, counted from 1, if several are parallel.
        show_sql: Show the query that preselects the worklist.

    Example:
        nightrun plan billing -p company=2000 --show-sql
    """
    from nightrun.operations.new_runs import params_checker

    if call.home is None:
        raise Refused("A plan needs the home's sources and programs. Connect to a home, not to a database.")
    given = arguments.params(params)
    with call.read() as tx:
        whole, now = definitions.get(tx, lookup.find_job(tx, job.partition("/")[0]).definition), tx.now
    definition = _member(whole, job)
    index = _parallel_step(definition, step)
    params_checker(call, whole)(given)
    day = arguments.day("today" if date is None else date, whole.zone, now)
    assignment = Assignment(
        run=0,
        claim=0,
        step=index,
        definition_id=0,
        definition=json.encode(definition),
        params=arguments.params_json(given),
        user=call.user,
        date=day.isoformat(),
        due=past_times.due_on(whole, day, now) if date else now,
    )
    answer = _ask(call.home.path, os.path.expanduser(definition.job.python or sys.executable), assignment)
    if answer.plan is None:
        raise (Unavailable if answer.unavailable else BadInput)(f"job {job!r}: {answer.error}")
    return answer.plan if show_sql else structs.replace(answer.plan, queries=[])


def _member(whole: Definition, name: str) -> Definition:
    """A chain stands for its only parallel member."""
    known = {each.name: each for each in (whole, *chains.all_members(whole))}
    if name not in known:
        raise NotFound(f"There is no member {name[:200]!r}.{did_you_mean(name[:200], known)}")
    if not known[name].job.members:
        return known[name]
    parallel = [
        each for each in chains.all_members(known[name]) if any(step.parallel for step in each.job.all_steps)
    ]
    if len(parallel) > 1:
        raise BadInput(f"Name one of its parallel members: {', '.join(each.name for each in parallel[:20])}.")
    return parallel[0] if parallel else known[name]


def _parallel_step(definition: Definition, step: int | None) -> int:
    name = definition.name
    numbers = [number for number, each in enumerate(definition.job.all_steps, 1) if each.parallel]
    if not numbers:
        raise BadInput(f"Job '{name}' has no parallel step. Add 'parallel' to a step.")
    if step not in numbers and (step is not None or len(numbers) > 1):
        raise BadInput(
            f"Job '{name}': give --step with a parallel step's number: {', '.join(map(str, numbers))}."
        )
    return (step or numbers[0]) - 1


def _ask(home: Path, python: str, assignment: Assignment) -> PlanAnswer:
    """Users' code runs in a throwaway process. Files carry the messages, since a pipe could be left open."""
    import subprocess
    from tempfile import TemporaryFile

    with TemporaryFile() as request, TemporaryFile() as answer, TemporaryFile() as said:
        request.write(msgpack.encode(assignment))
        request.seek(0)
        command = [python, "-P", "-m", "nightrun.worker.planner", str(home), str(answer.fileno())]
        try:
            process = subprocess.Popen(
                command,
                stdin=request,
                stdout=said,
                stderr=said,
                pass_fds=[answer.fileno()],
                cwd=home,
                start_new_session=True,
            )
        except OSError as error:
            raise BadInput(f"Python cannot be started: {error.filename}: {error.strerror}.") from None
        with process:
            try:
                process.wait()
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
        answer.seek(0)
        if not process.returncode and (data := answer.read()):
            return msgpack.decode(data, type=PlanAnswer)
        said.seek(0)
        last_words = said.read().decode(errors="replace").strip().rpartition("\n")[2]
    cause = last_words or "Look at what its programs do as they are imported or give rows."
    return PlanAnswer(error=f"the process that plans it ended with code {process.returncode}. {cause}")
