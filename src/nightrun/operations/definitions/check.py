"""Check job files, and change nothing."""

from collections.abc import Sequence
from pathlib import Path

from nightrun.checks.programs import Installed
from nightrun.formats import parts
from nightrun.home import Home
from nightrun.model.job import JOBS, JobFile
from nightrun.model.views.definitions import Checked
from nightrun.operations.call import Call
from nightrun.operations.definitions.applied import applied_definitions
from nightrun.operations.operation import operation


@operation("scheduler", local=True, over_http="check_files")
def check(call: Call, paths: Sequence[str | Path]) -> Checked:
    """List what is wrong with job files, and change nothing.

    Parameters:
        paths: job files, or folders of *.yaml and *.yml files

    Example:
        nightrun check jobs.yaml
    """
    with call.read() as tx:
        applied = applied_definitions(tx, parts.KINDS)
    return check_paths(paths, call.home, applied)


def check_paths(paths: Sequence[str | Path], home: Home | None, shared: JobFile) -> Checked:
    """`shared` is what counts as applied already, jobs included. It needs no database."""
    from nightrun.checks.review import Review
    from nightrun.formats.job_paths import load_job_files

    sources = load_job_files(paths)
    review = Review(sources, parts.split(shared), Installed(home), home.settings.timezone if home else "UTC")
    return Checked(
        files=[source.place for source in sources],
        jobs=[key.name for key in review.given if key.kind == JOBS],
        warnings=review.warnings,
    )
