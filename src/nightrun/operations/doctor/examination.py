"""Whether a home is fit for the night: its settings, database, disk, clock and instances."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from nightrun.home import SETTINGS_FILE, Home
from nightrun.model import limits
from nightrun.model.errors import BadInput
from nightrun.model.outbox import Stage
from nightrun.model.sizes import spell_size
from nightrun.model.views.system import Diagnosis, Symptom
from nightrun.operations.call import Call
from nightrun.operations.operation import operation
from nightrun.store.administration import instances, system
from nightrun.store.maintenance import space, upkeep
from nightrun.store.results import outbox
from nightrun.store.work import runs
from nightrun.timing.durations import spell

_CHECKED_BYTES = 256 * limits.MIB
_LITTLE_ROOM, _NO_ROOM = 1024 * limits.MIB, 100 * limits.MIB
_SKEW = 5  # seconds


@operation("admin", local=True)
def doctor(call: Call, *, send_test: bool = False) -> list[Diagnosis]:
    """Check the home and all that is applied, from this machine. Each check gives one line or more.

    Parameters:
        send_test: Also send a test alert to the default contacts.
    """
    from nightrun.operations.doctor import home as home_checks
    from nightrun.operations.doctor import jobs, single_sign_on

    if not (home := call.home):
        raise BadInput("The doctor checks a home. Connect to its folder, not to a database's URL.")
    with call.read() as tx:
        size = upkeep.size(tx)
    on_network = () if call.database.needs_leases else home_checks.file_system(Path(home.database))
    checks = {
        "settings": home_checks.settings(home),
        "link": home_checks.link(call, home),
        "database": chain(on_network, _database(call, size)),
        "disk": _disk(call, home, size),
        "clock": _clock(call, home),
        "instances": _instances(call),
        "mail": _mail(call, home, send_test),
        **jobs.checks(call, home),
    }
    if oidc := home.settings.web.oidc:
        checks["sign-on"] = single_sign_on.check(call, home, oidc)
    return [
        Diagnosis(check=name, status=status, text=text)
        for name, symptoms in checks.items()
        for status, text in list(symptoms) or [("ok", "")]
    ]


def _database(call: Call, size: int) -> Iterator[Symptom]:
    summary = f"{call.database.label}, {spell_size(size)}"
    if space.needs_stop(call.database):
        way_out = "While no instance is running: nightrun shrink"
        yield "warning", f"It is from release 0.1.0, and gives no space back until it is rewritten. {way_out}"
    if size > _CHECKED_BYTES:
        yield "ok", f"{summary}. To read all of it: nightrun start nightrun-db-check"
        return
    with call.read() as tx:
        faults = upkeep.faults(tx)
    yield (
        ("error", f"It is damaged: {faults[0]}. Restore a backup.")
        if faults
        else ("ok", f"{summary}, intact")
    )


def _disk(call: Call, home: Home, size: int) -> Iterator[Symptom]:
    own = [] if call.database.needs_leases else [Path(home.database).parent]
    disks: dict[int, Path] = {}
    for folder in (*own, home.path, Path(tempfile.gettempdir())):
        disks.setdefault(folder.stat().st_dev, folder)
    for folder in disks.values():
        free = shutil.disk_usage(folder).free
        text = f"{spell_size(free)} free in {folder}"
        if free < max(_LITTLE_ROOM, size if folder in own else 0):
            yield "error" if free < _NO_ROOM else "warning", f"Only {text}."
        else:
            yield "ok", text


def _clock(call: Call, home: Home) -> Iterator[Symptom]:
    with call.read() as tx:
        skew, zone = tx.now - time.time(), system.read(tx).timezone
        newest = runs.get(tx, runs.newest(tx))
        ahead, has_instance = newest.created - tx.now if newest else 0, bool(instances.every(tx))
    if call.database.needs_leases and abs(skew) > _SKEW:
        yield "warning", f"This machine's clock is {spell(abs(skew))} off the database's. Set both by NTP."
    if newest and ahead > _SKEW:
        yield "error", f"Run {newest.id} was created {spell(ahead)} from now, so the clock is or was wrong."
    if has_instance and zone != home.settings.timezone:
        yield "warning", f"The time zone is {home.settings.timezone} here, but {zone} in the running system."


def _instances(call: Call) -> Iterator[Symptom]:
    with call.read() as tx:
        known, paused, now = instances.every(tx), system.read(tx).paused, tx.now
    if paused:
        yield "warning", "All starts are paused. To go on: nightrun resume"
    if not known:
        yield "warning", "No instance is running, so no run starts. To start one: nightrun serve"
    for each in known:
        if not call.database.is_alive(each, now):
            yield "warning", f"Instance '{each.name}' has died."
        elif each.drained or each.stopping or each.scheduler_interval == 0:
            yield "warning", f"Instance '{each.name}' takes no runs. See: nightrun status"
        else:
            yield "ok", f"{each.name}, with {each.work_processes} work processes"


def _mail(call: Call, home: Home, send_test: bool) -> Iterator[Symptom]:
    from nightrun.delivery import transports

    if mail := home.settings.mail:
        error = transports.check_mail(home)
        yield ("error", error) if error else ("ok", f"{mail.host}:{mail.port_used} accepts the connection")
    if not home.settings.alerts.default:
        yield "warning", "[alerts] has no 'default', so nobody hears of a failed job that names no contact."
    if send_test and not (mail or home.settings.contacts):
        yield "error", f"There is nobody to send a test to. Add [mail] or [contacts] to {SETTINGS_FILE}."
    elif send_test:
        for to, error in transports.send_test(home):
            yield (
                ("error", f"The test to {to} failed: {error}") if error else ("ok", f"A test is sent to {to}")
            )
    with call.read() as tx:
        stuck = outbox.pages(tx, [outbox.query_page(1, status=each) for each in (Stage.FAILED, Stage.HELD)])
    for stage in (row.status for row in stuck):
        yield "warning", f"There are {stage} deliveries. See: nightrun deliveries --status {stage}"
