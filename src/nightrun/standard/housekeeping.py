"""The programs that delete old history and collect the performance figures."""

import nightrun
from nightrun.model.errors import Refused
from nightrun.operations.housekeeping import retention


@nightrun.program
def delete_runs(older_than: str | None = None) -> str:
    """Delete the runs that are past their retention."""
    return f"runs deleted: {nightrun.current().client().delete_runs(older_than=older_than):,}"


@nightrun.program
def delete_dumps(older_than: str | None = None) -> str:
    """Delete the tracebacks of old runs."""
    return f"dumps deleted: {nightrun.current().client().delete_output('dump', older_than=older_than):,}"


@nightrun.program
def delete_spool(older_than: str | None = None) -> str:
    """Delete the spools and attached files of old runs."""
    return f"spools deleted: {nightrun.current().client().delete_output('spool', older_than=older_than):,}"


@nightrun.program
def delete_logs(older_than: str | None = None) -> str:
    """Delete the logs of old runs."""
    return f"logs deleted: {nightrun.current().client().delete_output('log', older_than=older_than):,}"


@nightrun.program
def delete_records(older_than: str | None = None, audit_older_than: str = "400d") -> str:
    """Delete old records of deliveries and files, tree runs that are done, and old entries of the audit trail."""
    client = nightrun.current().client()
    deliveries = client.delete_deliveries(older_than=older_than)
    tasks = client.delete_tasks(older_than=older_than)
    files = client.forget_files()
    entries = client.delete_audit(older_than=audit_older_than)
    return (
        f"deliveries deleted: {deliveries:,}, tasks: {tasks:,}, files: {files:,}, audit entries: {entries:,}"
    )


@nightrun.program
def reorganise_events(older_than: str | None = None) -> str:
    """Delete the old events that nothing waits for."""
    run = nightrun.current()
    return f"events deleted: {run.client().reorganise_events(older_than=retention(run.call(), older_than)):,}"


@nightrun.program
def check_spool() -> str:
    """Fail if a spool lacks a piece, and delete output whose run is gone."""
    found = nightrun.current().client().check_spool()
    if found.damaged:
        print("\n".join(f"The spool of run {number} lacks a piece." for number in found.damaged))
        raise Refused(f"Spools that lack a piece: {len(found.damaged):,}. This run's spool lists them.")
    return f"no spool is damaged; outputs without a run deleted: {found.stray:,}"


@nightrun.program
def collect_figures(older_than: str = "400d") -> str:
    """Add the runs that have ended to the figures of `nightrun stats`, and delete old figures."""
    client = nightrun.current().client()
    client.delete_figures(older_than=older_than)
    return f"runs collected: {client.collect_figures():,}"
