"""The duty that gives alerts their addresses, and starts the process that sends."""

import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress

from msgspec import json, structs

from nightrun.home import SETTINGS_FILE, Home, find_home
from nightrun.instance.duties.watching import Duty
from nightrun.lifecycle.outbox import alert, alert_unreachable
from nightrun.model.errors import BadInput
from nightrun.model.outbox import SENDING_LANES
from nightrun.model.settings import Settings
from nightrun.store.applied import jobs
from nightrun.store.database import Database
from nightrun.store.reports import figures
from nightrun.store.results import incidents, outbox
from nightrun.store.triggers import watches
from nightrun.store.work import definitions, runs

log = logging.getLogger("nightrun")

_INTERVAL = 1.0
_FOLLOW_UP_INTERVAL = 5.0
_LONG_INTERVAL = 60.0
_ROUTED_BATCHES = 10
_PAUSE_SECONDS = 2  # after the process has crashed
_STOP_SECONDS = 6
# A run is unusually long at twice the longest of its job's recent runs, and so much over it.
_LONG_MARGIN, _LONG_HISTORY = 300, 3
_UNREACHABLE_SECONDS = 300  # longer than a restart of the other system


class Outbox:
    def __init__(self, database: Database, home: Home) -> None:
        self._database, self._home, self._sends = database, home, True
        self._settings = home.settings
        self._read: tuple[int, int] | None = None  # the file may have changed while the instance was starting
        self._process: subprocess.Popen[bytes] | None = None
        self._start_at = 0.0

    def duties(self) -> list[Duty]:
        return [
            Duty("Watching for long runs", _LONG_INTERVAL, self._watch_long),
            Duty("Watching for workstations out of reach", _LONG_INTERVAL, self._watch_workstations),
            Duty("Watching the outbox", _INTERVAL, self._look),
            Duty("Following up alerts", _FOLLOW_UP_INTERVAL, self._follow_up),
        ]

    def close(self) -> None:
        self._sends = False
        if process := self._process:
            self._let_go()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_STOP_SECONDS)

    def _look(self) -> None:
        with self._database.transaction("read") as tx:
            due = outbox.due_lanes(tx, ("new", *SENDING_LANES))
        if not due:
            return
        settings = self._current()
        if "new" in due:
            from nightrun.delivery.incidents import route

            for _ in range(_ROUTED_BATCHES):
                if not route(self._database, settings):
                    break
            with self._database.transaction("read") as tx:
                due = outbox.due_lanes(tx, SENDING_LANES)
        if due and self._sends and self._process is None and time.monotonic() >= self._start_at:
            self._start(settings)

    def _follow_up(self) -> None:
        with self._database.transaction("read") as tx:
            # A failure that has not been counted yet may be later than the run that seems to mend it.
            if outbox.due_lanes(tx, ["new"]) or not incidents.exist(tx):
                return
        from nightrun.delivery.incidents import follow_up

        follow_up(self._database, self._current())

    def _watch_long(self) -> None:
        settings, long = self._current(), []
        if not (settings.mail or settings.contacts):
            return
        with self._database.transaction("read") as tx:
            for run in runs.active_since(tx, tx.now - _LONG_MARGIN):
                definition = definitions.get(tx, run.definition)
                is_watched = definition.job.told_of("long") or (definition.is_job and settings.alerts.default)
                usual = figures.recent_durations(tx, run.job, run.id) if is_watched else []
                if len(usual) < _LONG_HISTORY or run.attempt > 1:
                    continue
                if tx.now - (run.started or tx.now) > max(usual) + max(*usual, _LONG_MARGIN):
                    told = incidents.of_jobs(tx, [run.job])
                    if not any(each.topic == "long" and each.last_run >= run.id for each in told):
                        long.append(run)
        if long:
            with self._database.transaction("append") as tx:
                alert(tx, "long", long)

    def _watch_workstations(self) -> None:
        settings, cut_off = self._current(), {}
        if not (settings.mail or settings.contacts):
            return
        with self._database.transaction("read") as tx:
            for watch in watches.faulty_since(tx, tx.now - _UNREACHABLE_SECONDS):
                job, run = jobs.get(tx, watch.top), runs.standing(tx, [watch.top]).get(watch.top)
                told = [each for each in incidents.of_jobs(tx, [watch.top]) if each.topic == "unreachable"]
                # An incident is forgotten after `remind_after`, so an outage that lasts is told again.
                is_told = any(each.latest >= (watch.fault_since or 0) for each in told)
                if job and run and not (job.disabled or is_told):
                    cut_off[watch.top] = run, watch.workstation
        if cut_off:
            with self._database.transaction("append") as tx:
                for run, workstation in cut_off.values():
                    alert_unreachable(tx, run, workstation)

    def _current(self) -> Settings:
        """Mail and contacts are read anew when the file changes, since `apply` checks jobs against the file."""
        if (version := self._version()) != self._read:
            self._read = version
            try:
                new = find_home(self._home.path).settings
            except BadInput as error:
                log.warning("Deliveries go on with the old settings. %s", error)
            else:
                self._settings = structs.replace(
                    self._settings, mail=new.mail, contacts=new.contacts, alerts=new.alerts, outbox=new.outbox
                )
                self._let_go()
        return self._settings

    def _version(self) -> tuple[int, int] | None:
        with suppress(OSError):
            status = (self._home.path / SETTINGS_FILE).stat()
            return status.st_ctime_ns, status.st_size
        return None

    def _start(self, settings: Settings) -> None:
        process = self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "nightrun.delivery"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # a terminal's Ctrl-C is for the instance alone
        )
        assert process.stdin
        with suppress(OSError, ValueError):
            places = os.fsencode(self._home.path), os.fsencode(self._home.database)
            process.stdin.write(json.encode([*places, settings]) + b"\n")
            process.stdin.flush()
        threading.Thread(target=self._relay, args=(process,), name="outbox", daemon=True).start()

    def _relay(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdout
        with suppress(OSError), process:
            for line in process.stdout:
                with suppress(ValueError):
                    level, message = json.decode(line, type=tuple[int, str])
                    log.log(level, "%s", message)
        if process.wait():
            log.warning("The process that sends ended with %d. It is started again.", process.returncode)
            self._start_at = time.monotonic() + _PAUSE_SECONDS
        self._process = None

    def _let_go(self) -> None:
        """The process finishes what is on its way, and ends."""
        if (process := self._process) and process.stdin:
            with suppress(OSError):
                process.stdin.close()
