"""What a user below admin may hand to a run: the options of a submit, parameters, a target, an event."""

from collections.abc import Mapping
from typing import Any

from msgspec import json

from nightrun.formats import parts
from nightrun.lifecycle.restart import current_copy
from nightrun.model.errors import Forbidden, refuse_all
from nightrun.model.event import awaited
from nightrun.model.job import JOBS, TREES, Definition, Job, Key
from nightrun.model.start import Start
from nightrun.model.trees.definition import Tree
from nightrun.operations import lookup
from nightrun.operations.access.definitions import beyond_patterns, foreign_vars, offered
from nightrun.operations.call import Call
from nightrun.operations.definitions.applied import shared_definitions
from nightrun.operations.parallel import read_parallel
from nightrun.operations.trees.lookup import find_tree
from nightrun.rules import access
from nightrun.rules.access_inputs import awaited_events, command_inputs, readers, tree_command_inputs
from nightrun.store.applied import catalog, jobs
from nightrun.store.reports import history
from nightrun.store.transaction import Transaction
from nightrun.store.work import definitions, runs

_CHOOSES_A_COMMAND = "can choose a command or an option in {!r}, so only an admin may give it."


def check_submit(call: Call, given: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if name not in access.SUBMIT and value not in (None, (), [], {}):
            raise Forbidden(
                f"Only an admin may submit with '{name}'. Name a program or a predefined command."
            )
    parallel, event = given.get("parallel"), given.get("event")
    job = Job(
        program=given.get("program"),
        parallel=None if parallel is None else read_parallel(parallel),
        start=Start(event=event),
    )
    key = Key(JOBS, given.get("name") or job.program or given.get("command") or "")
    problems = (*beyond_patterns(call.actor, key, job), *access.admin_parts(key, job, offered(call)))
    refuse_all([problem.cause for problem in problems], Forbidden)
    if job.program and given.get("variant"):
        check_vars(call, key, Job(program=job.program, variant=given["variant"]))


def check_vars(call: Call, key: Key, job: Job) -> None:
    """For a job that is not saved, but whose vars would show."""
    if call.actor.jobs:
        with call.read() as tx:
            saved = parts.decode(catalog.entries(tx, parts.KINDS))
        refuse_all([problem.cause for _, problem in foreign_vars(call.actor, {key: job}, saved)], Forbidden)


def check_start(call: Call, given: Mapping[str, Any]) -> None:
    """For an operation that names a `job` or a `run`, and takes `params` or a `target` for it."""
    around: list[Definition] = []  # a member's result goes on to the others of its chain
    with call.read() as tx:
        if "job" in given:
            definition = definitions.get(tx, lookup.find_job(tx, given["job"].partition("/")[0]).definition)
        elif "run" in given:
            run = lookup.find(tx, given["run"])
            definition = current_copy(tx, run).definition
            around = [definitions.get(tx, each.definition) for each in runs.ancestors(tx, run)]
        else:
            raise Forbidden("Only an admin may give parameters or a target here. Leave them out.")
        if given.get("params") and not around:
            _check_readers(call, tx, definition.name, "A parameter, by way of the result,")
    for each in (definition, *around):
        for name in command_inputs(each).among(list(given.get("params") or ())):
            raise Forbidden(f"The parameter {name!r} {_CHOOSES_A_COMMAND.format(each.name)}")
    if given.get("target"):
        _check_move(call, Key(JOBS, definition.name), definition.job)


def check_result(call: Call, given: Mapping[str, Any]) -> None:
    """A member's result goes on to the others of its chain, and a job's to those that follow it."""
    if given.get("result") is None:
        return
    with call.read() as tx:
        if "job" in given:
            name, _, member = given["job"].partition("/")
            job = lookup.find_job(tx, name)
            name, chains = job.name, [job.definition] if member else []
        else:
            run = lookup.find_to_bypass(tx, given["run"])
            above = runs.ancestors(tx, run)
            name = [run, *above][-1].job  # a sub-job's is part of its parent's
            # A restart of the chain takes today's definition.
            today = filter(None, (jobs.get(tx, each.job) for each in above))
            chains = [*(each.definition for each in above), *(each.definition for each in today)]
        for chain in (definitions.get(tx, number) for number in chains):
            if command_inputs(chain).everything:
                raise Forbidden(f"A result {_CHOOSES_A_COMMAND.format(chain.name)}")
        _check_readers(call, tx, name, "A result")


def _check_readers(call: Call, tx: Transaction, job: str, what: str) -> None:
    in_force = definitions.of_jobs(tx, jobs.every(tx).values())
    for each in readers(job, in_force.values()):
        if command_inputs(each).everything:
            name = each.name if call.actor.sees(each.name) else f"a successor of {job}"
            raise Forbidden(f"{what} {_CHOOSES_A_COMMAND.format(name)}")


def check_tree_create(call: Call, given: Mapping[str, Any]) -> None:
    if not given.get("params"):
        return
    with call.read() as tx:
        shared = shared_definitions(tx)
    if (tree := shared.trees.get(given["name"])) and tree_command_inputs(tree, shared.variants):
        raise Forbidden(f"A parameter {_CHOOSES_A_COMMAND.format(given['name'])}")


def check_tree_execute(call: Call, given: Mapping[str, Any]) -> None:
    if given.get("target"):
        with call.read() as tx:
            found = find_tree(tx, given["tree"])
        _check_move(call, Key(TREES, found.name), json.decode(found.body, type=Tree))


def _check_move(call: Call, key: Key, value: Job | Tree) -> None:
    """On another machine, the same command line can mean something else."""
    if any(access.admin_parts(key, value, offered(call))):
        raise Forbidden(f"The {key} is an admin's, so only an admin may give it a target.")


def check_raise(call: Call, given: Mapping[str, Any]) -> None:
    name, param = given["name"], given.get("param") or None
    if not (param or call.actor.jobs):
        return
    with call.read() as tx:
        waiters = _waiters(tx, name, param)
        for definition, takes_any in waiters:
            if param and takes_any and call.actor.sees(definition.name):
                _check_readers(call, tx, definition.name, "The event's parameter, by way of a result,")
        waiting = runs.awaiting(tx, [name, awaited(name, param)]) if call.actor.jobs else []
        own = [history.sees_run(tx, run) for run in waiting] + [
            call.actor.sees(each.name) for each, _ in waiters
        ]
    if call.actor.jobs and not (own and all(own)):
        raise Forbidden(
            "You are limited to some jobs, so you may raise only events that they alone wait for."
        )
    for definition, takes_any in waiters:
        if param and takes_any and command_inputs(definition).event:
            raise Forbidden(f"The event's parameter {_CHOOSES_A_COMMAND.format(definition.name)}")


def _waiters(tx: Transaction, name: str, param: str | None) -> list[tuple[Definition, bool]]:
    """The jobs that this raise counts for, each with whether it would take any parameter."""
    in_force = definitions.of_jobs(tx, jobs.every(tx).values()).values()
    return [
        (definition, event.param is None)
        for definition in in_force
        for event in awaited_events(definition.job)
        if event.name == name and event.param in (None, param)
    ]
