"""The settings of nightrun.toml."""

from typing import Any, Literal

from msgspec import Struct

from nightrun.model import limits
from nightrun.model.delivery_settings import Alerts, Contacts, Mail, Outbox
from nightrun.model.errors import Problem
from nightrun.model.follows.workstation import Workstation
from nightrun.model.step import Secret
from nightrun.model.web import Web

BACKUP_FOLDER = ".nightrun/backups"  # of the standard job, in the home


class Source(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A users' database whose password is kept apart from its URL."""

    url: str
    password: Secret | None = None


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    timezone: str = "UTC"
    database: str | None = None
    work_processes: int = 4
    reserved_for_a: int = 0
    scheduler_interval: str | int | None = None  # a number counts seconds
    preload: list[str] = []
    kill_grace: str = "10s"
    lease: str = "2m"
    retention: str = "30d"
    log_format: Literal["text", "json"] = "text"
    web: Web = Web()
    mail: Mail | None = None
    contacts: Contacts = {}
    alerts: Alerts = Alerts()
    outbox: Outbox = Outbox()
    sources: dict[str, str | Source] = {}
    engines: dict[str, dict[str, Any]] = {}  # each kind reads its own table
    workstations: dict[str, Workstation] = {}


def check_processes(work_processes: int | None, reserved_for_a: int | None) -> list[Problem]:
    """An operation mode may leave either of them out."""
    processes = limits.WORK_PROCESSES if work_processes is None else work_processes
    if not 2 <= processes <= limits.WORK_PROCESSES:
        cause = f"work_processes must be from 2 to {limits.WORK_PROCESSES}, not {processes}."
        return [Problem(("work_processes",), cause)]
    if not 0 <= (reserved_for_a or 0) < processes:
        cause = (
            f"reserved_for_a must be from 0 to {processes - 1}, "
            f"so that classes B and C keep one of the {processes} work processes."
        )
        return [Problem(("reserved_for_a",), cause)]
    return []
