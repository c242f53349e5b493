"""Settle which folder a run's `code` stands for, once for the topmost run and all that is part of it."""

from pathlib import Path

from msgspec.json import decode, encode

from nightrun.model.state import RunState
from nightrun.programs import code_folders
from nightrun.rules.resolving import with_members
from nightrun.store.transaction import Transaction
from nightrun.store.work import definitions, runs


def settle(tx: Transaction, run: RunState, code: str, home: Path) -> str | None:
    """On the machine that is to run its step. None if there is no such folder, which then fails the step."""
    line = [run, *runs.ancestors(tx, run)] if run.parent else [run]
    top = line[-1]
    settled = decode(top.code_folders or "{}", type=dict[str, str])
    if code not in settled:
        # Also for the members that come later, unless they are meant for another machine.
        jobs = with_members(definitions.get(tx, top.definition).job)
        wanted = {code, *(job.code for job in jobs if job.code and job.target in (None, run.target))}
        found = {each: code_folders.resolve(home, each) for each in sorted(wanted - settled.keys())}
        settled |= {each: folder for each, folder in found.items() if folder}
        top.code_folders = encode(settled).decode()
    for each in line:
        folder = settled.get(definitions.get(tx, each.definition).job.code or "")
        if folder and (each is run or not each.code):
            each.code = code_folders.absolute(home, folder)
    return settled.get(code)
