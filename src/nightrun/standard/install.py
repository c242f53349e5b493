"""Install the standard jobs."""

from pathlib import Path

from msgspec import structs

from nightrun.formats.job_file import Source, load_job_file
from nightrun.model.job import STANDARD_SOURCE, Job, JobFile
from nightrun.operations import zone
from nightrun.operations.call import Call
from nightrun.operations.definitions.apply import apply_sources
from nightrun.store.applied import jobs

_DATABASE_CALENDAR = "nightrun-db-"


def install(call: Call, reason: str | None = None) -> list[str]:
    """Apply those that the system lacks, and name them."""
    if call.home:
        zone.follow_setting(call.database, call.home)
    with call.read() as tx:
        known = jobs.every(tx)
    written = load_job_file(str(Path(__file__).with_name("jobs.yaml"))).content.jobs
    missing = {name: _fitted(call, name, job) for name, job in written.items() if name not in known}
    if missing:
        apply_sources(call, [Source(JobFile(jobs=missing), STANDARD_SOURCE)], reason=reason)
    return list(missing)


def _fitted(call: Call, name: str, job: Job) -> Job:
    # A database server has a calendar of its own, and a backup would land on any of its machines.
    by_hand = call.database.needs_leases and name.startswith(_DATABASE_CALENDAR)
    # What they load would otherwise stay in a work process.
    return structs.replace(job, fresh_process=True, start=None if by_hand else job.start)
