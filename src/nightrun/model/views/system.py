"""Instances, settings and locks as users see them, and what looking after the database finds."""

import datetime as dt
from typing import Literal

from msgspec import Struct


class WorkProcess(Struct, kw_only=True):
    """What one work process is doing."""

    process: int
    run: int | None = None
    job: str | None = None
    since: dt.datetime | None = None


class EngineUse(Struct, kw_only=True):
    name: str
    at_once: int
    busy: int  # the steps that count against `at_once`, also those that other instances follow
    shared: bool = False  # with the instances that have an engine of this name; else each has its own


class InstanceState(Struct, kw_only=True):
    name: str
    host: str
    pid: int
    state: Literal["running", "stopping", "drained", "out of touch", "dead"]
    groups: list[str]
    started: dt.datetime
    mode: str | None
    work_processes: int
    reserved_for_a: int
    processes: list[WorkProcess]
    engines: list[EngineUse] = []


class Setting(Struct, kw_only=True):
    name: str
    value: str | int | None
    source: Literal["mode", "config set", "flag", "nightrun.toml", "default"]
    note: str | None = None  # how operation modes override it, and which instances have a flag for it


class SettingChange(Struct, kw_only=True):
    name: str
    value: str | int
    note: str | None


class LockState(Struct, kw_only=True):
    name: str
    capacity: int
    used: int
    holders: list[int]
    holder_jobs: list[str]  # in the same order
    waiters: list[int]  # the first in line
    waiter_jobs: list[str]


class SystemState(Struct, kw_only=True):
    database: str
    timezone: str
    paused: bool
    clock: str | None = None  # what is wrong with the database's clock
    instances: list[InstanceState]
    runs: dict[str, int]  # those that have not ended, by status; empty with `brief`


class SpoolCheck(Struct, kw_only=True):
    damaged: list[int]  # the runs whose spool lacks a piece
    stray: int  # of how many runs that are gone output was left, and has now been deleted


class Shrunk(Struct, kw_only=True):
    """The bytes that the database took on disk."""

    size_before: int
    size_after: int
    note: str | None  # why the disk did not get all the free space back


class DeletedOutput(Shrunk, kw_only=True):
    run: int
    deleted: int  # bytes


class Restored(Struct, kw_only=True):
    lost: list[int]  # the runs that were active in a work process when the backup was taken
    held: int = 0  # deliveries that were waiting then


Verdict = Literal["ok", "warning", "error"]
Symptom = tuple[Verdict, str]


class Diagnosis(Struct, kw_only=True):
    check: str
    status: Verdict
    text: str
