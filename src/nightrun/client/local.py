"""The client that offers every operation as a method, and performs it on the database itself."""

from collections.abc import Iterator
from typing import Literal, Self

from nightrun.operations import (
    backfill,
    config,
    control,
    deliveries,
    files,
    forecast,
    housekeeping,
    intercepts,
    maintenance,
    modes,
    output,
    output_lines,
    parallel,
    plan,
    runs,
    start,
    stats,
    submit,
    system,
    tonight,
    why,
)
from nightrun.operations.definitions import apply, check, details, edit, jobs
from nightrun.operations.doctor import examination
from nightrun.operations.events import followed, followers, raises
from nightrun.operations.lookup import RunName
from nightrun.operations.operation import Call, Operation, P, R
from nightrun.operations.trees import job_group, tasks, tree_runs
from nightrun.operations.users import accounts, credentials


class Client:
    """Safe to share between threads and across forks. Close it, or use it in a `with` statement."""

    def __init__(self, call: Call) -> None:
        self._call = call

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Give up the connections."""
        self._call.database.close()

    def _perform(self, operation: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        return operation.function(self._call, *args, **kwargs)

    def stream(
        self, run: RunName, stream: Literal["log", "spool"], *, follow: bool = False
    ) -> Iterator[bytes]:
        """A run's log or spool, piece by piece; with `follow`, until the run has ended."""
        number, position = self.get(run).id, 0
        while True:
            part = self.read_output(number, stream, position=position, timeout=20 if follow else 0)
            if part.data:
                yield part.data
            if part.complete or not (part.data or follow):
                return
            position = part.position

    def log(self, run: RunName) -> str:
        """A run's messages so far. Bytes that are not UTF-8 are replaced; `stream` keeps them."""
        return b"".join(self.stream(run, "log")).decode(errors="replace")

    def spool(self, run: RunName) -> bytes:
        """A run's list output so far, byte for byte."""
        return b"".join(self.stream(run, "spool"))

    def stream_file(self, run: RunName, name: str) -> Iterator[bytes]:
        """A file that a run has attached, piece by piece."""
        number = self.get(run).id
        part = self.read_file(number, name)
        yield part.data
        while not part.complete:
            part = self.read_file(number, name, position=part.position)
            yield part.data

    def file(self, run: RunName, name: str) -> bytes:
        """A file that a run has attached, byte for byte."""
        return b"".join(self.stream_file(run, name))

    submit_many = submit.submit_many
    submit = submit.submit
    repeat = start.repeat
    restart = start.restart
    start = start.start
    backfill = backfill.backfill

    get = runs.get
    show = runs.show
    wait = runs.wait
    runs = runs.runs
    read_output = output.read_output
    last_lines = output_lines.last_lines
    why = why.why

    read_file = files.read_file
    spool_pdf = files.spool_pdf
    files = files.files
    resend = deliveries.resend
    discard = deliveries.discard
    deliveries = deliveries.deliveries

    hold = control.hold
    release = control.release
    cancel = control.cancel
    kill = control.kill
    resize = parallel.resize
    approve = control.approve
    disable = control.disable
    enable = control.enable
    add_intercept = intercepts.add_intercept
    remove_intercept = intercepts.remove_intercept
    intercepts = intercepts.intercepts

    check = check.check
    check_files = apply.check_files
    apply_files = apply.apply_files
    set_var = apply.set_var
    apply = apply.apply
    remove_job = edit.remove_job
    remove_variant = edit.remove_variant
    preview_starts = edit.preview_starts
    edit = edit.edit
    job_show = details.job_show
    job_parameters = details.job_parameters
    program_show = details.program_show
    names = details.names
    export = jobs.export
    programs = jobs.programs
    variables = jobs.variables
    jobs = jobs.jobs
    plan = plan.plan
    calendar = forecast.calendar
    forecast = forecast.forecast

    tree_create = tree_runs.tree_create
    tree_execute = tree_runs.tree_execute
    tree_list = tree_runs.tree_list
    tree_show = tree_runs.tree_show
    tree_jobs = job_group.tree_jobs
    tree_stop = job_group.tree_stop
    tree_kill = job_group.tree_kill
    tree_tasks = tasks.tree_tasks
    tree_errors = tasks.tree_errors
    tree_reset = tasks.tree_reset
    tree_skip = tasks.tree_skip

    raise_event = raises.raise_event
    next_events = raises.next_events
    followed_events = followed.followed_events
    keep_events = followers.keep_events
    forget_follower = followers.forget_follower
    followers = followers.followers
    event_mark = raises.event_mark
    event_definitions = raises.event_definitions
    commit_events = raises.commit_events
    reorganise_events = raises.reorganise_events
    events = raises.events

    status = system.status
    tonight = tonight.tonight
    pause = system.pause
    resume = system.resume
    drain = system.drain
    locks = system.locks
    audit = system.audit
    collect_figures = stats.collect_figures
    stats = stats.stats
    doctor = examination.doctor
    backup = maintenance.backup
    restore = maintenance.restore
    check_database = maintenance.check_database
    update_statistics = maintenance.update_statistics
    shrink_database = maintenance.shrink_database
    delete_runs = housekeeping.delete_runs
    delete_output = housekeeping.delete_output
    delete_run_output = housekeeping.delete_run_output
    delete_tasks = housekeeping.delete_tasks
    delete_deliveries = housekeeping.delete_deliveries
    forget_files = housekeeping.forget_files
    delete_audit = housekeeping.delete_audit
    delete_figures = housekeeping.delete_figures
    check_spool = housekeeping.check_spool
    switch_mode = modes.switch_mode
    follow_timetable = modes.follow_timetable
    modes = modes.modes
    config_get = config.config_get
    config_set = config.config_set
    config_unset = config.config_unset

    whoami = accounts.whoami
    add_user = accounts.add_user
    change_user = accounts.change_user
    lock_user = accounts.lock_user
    unlock_user = accounts.unlock_user
    remove_user = accounts.remove_user
    users = accounts.users
    set_password = credentials.set_password
    change_password = credentials.change_password
    create_token = credentials.create_token
    tokens = credentials.tokens
    revoke_token = credentials.revoke_token
