"""The engine. Output and ends are read from the shared folder; Slurm is asked only for what that cannot tell."""

import os
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import ceil, inf
from pathlib import Path

from msgspec import structs

from nightrun.engines import End, Launch, Setup, State
from nightrun.engines.slurm import causes, commands
from nightrun.engines.slurm.commands import Job
from nightrun.engines.slurm.settings import Settings
from nightrun.engines.slurm.step_folder import ENVIRONMENT, NOBODY, SLURM_OUTPUT, StepFolder
from nightrun.model.errors import BadInput, Refused, Unavailable
from nightrun.model.limits import KIB, MIB

_SCRIPT = str(Path(__file__).with_name("job.sh"))
_PIECE_BYTES = 4 * MIB  # of all steps together
_SMALLEST_PIECE_BYTES = 16 * KIB
# Between two calls of squeue, which all of a cluster's users pay for.
_USUAL_SECONDS, _SHORTEST_SECONDS = 10.0, 1.0
_OVERDUE_SECONDS = 5.0
_OUTPUT_IS_LOST = b"nightrun: The step's folder is gone, so the rest of its output is lost.\n"
_OUTPUT_MAY_BE_LOST = b"nightrun: The job was cut off, so its last output may be lost.\n"


class Slurm:
    outlives_instance = True
    result_bytes = MIB

    def __init__(self, setup: Setup) -> None:
        self._setup, self._settings = setup, setup.read(Settings)
        self._settings.check()
        self._root = setup.home / os.path.expanduser(self._settings.folder)
        if "\\" in str(self._root):
            raise BadInput(
                f"Slurm cannot write to {self._root}, which has a backslash. Choose another `folder`."
            )
        self._jobs: dict[str, list[Job]] = {}
        self._listed_at = self._asked_at = -inf
        self._fault: str | None = None  # of the last squeue
        self._is_listing_needed = False
        self._first_seen: dict[tuple[str, str], float] = {}  # by step, and the job that has started it
        self._cancel_at: dict[str, float] = {}

    def check(self) -> None:
        with self._using_the_folder():
            self._root.mkdir(0o700, exist_ok=True)
            tempfile.TemporaryFile(dir=self._root).close()
        commands.submit(["--test-only", *self._settings.sbatch_options, _SCRIPT])

    def folder(self, name: str) -> str:
        return str(self._root / name)

    def start(self, launch: Launch) -> None:
        if launch.image:
            raise BadInput(f"The engine {self._setup.name!r} is Slurm, which runs no image. Remove `image`.")
        folder = self._folder(launch.name)
        with self._using_the_folder():
            if is_repeated := folder.was_submitted():
                self._list()
                if launch.name in self._jobs or folder.started_by():
                    return
            else:
                self._root.mkdir(0o700, exist_ok=True)
                folder.create(launch, self._setup.home, self._settings.before)
            folder.note_submission()
            try:
                folder.note_submission(commands.submit(self._sbatch_words(launch, folder)))
            except Refused:
                if not is_repeated:
                    folder.remove()
                raise
            except BadInput:
                if folder.prevent_start():  # else the earlier call has got through after all
                    raise

    def follow(self, cursors: Mapping[str, str]) -> Mapping[str, State]:
        now = time.monotonic()
        self._first_seen = {key: at for key, at in self._first_seen.items() if key[0] in cursors}
        self._cancel_at = {name: at for name, at in self._cancel_at.items() if name in cursors}
        is_urgent, self._is_listing_needed = self._is_listing_needed and not self._fault, False
        if now - self._asked_at >= (_SHORTEST_SECONDS if is_urgent else _USUAL_SECONDS):
            try:
                self._list()
                # Such as a suspended job, which takes no signal.
                commands.cancel(self._living([name for name, at in self._cancel_at.items() if at < now]))
            except (Refused, Unavailable) as error:
                self._fault = str(error)  # what runs can still be followed
        most = max(_PIECE_BYTES // max(len(cursors), 1), _SMALLEST_PIECE_BYTES)
        with self._using_the_folder():
            self._root.stat()  # a file system that is not mounted must not look as if all steps were gone
            return {name: self._state(name, cursor, most) for name, cursor in cursors.items()}

    def stop(self, names: Sequence[str]) -> None:
        """A plain scancel would allow the cluster's grace period, so the job's script is asked to do it."""
        running: list[str] = []
        with self._using_the_folder():
            for name in names:
                folder = self._folder(name)
                if not folder.prevent_start() and not folder.exit():
                    self._cancel_at.setdefault(
                        name, time.monotonic() + self._setup.kill_grace + _OVERDUE_SECONDS
                    )
                    running += filter(None, [folder.started_by()])
        commands.cancel(running, "--state=RUNNING", "--batch", "--signal=TERM")

    def remove(self, names: Sequence[str]) -> None:
        folders = list(map(self._folder, names))
        with self._using_the_folder():
            if any(folder.may_have_other_jobs() for folder in folders):
                self._list()
            jobs = self._living(names)
            for folder in folders:
                folder.prevent_start()
                jobs |= folder.jobs()
                if folder.exit():  # it ends by itself, and Slurm's records are to say so
                    jobs.discard(folder.started_by())
            commands.cancel(jobs)
            for folder in folders:
                folder.remove()

    def close(self) -> None:
        pass

    def _folder(self, name: str) -> StepFolder:
        return StepFolder(self._root / name)

    @contextmanager
    def _using_the_folder(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unavailable(
                f"Cannot use the shared folder {self._root}: {error.strerror}. Check that it is mounted and writable."
            ) from None

    def _sbatch_words(self, launch: Launch, folder: StepFolder) -> list[str]:
        """Of two options with one name, the later counts."""
        grace = self._setup.kill_grace
        words = [f"--comment=nightrun: run {launch.run} of {launch.job}", *self._settings.sbatch_options]
        if launch.cpus:
            words.append(f"--cpus-per-task={ceil(launch.cpus)}")
        if launch.memory:
            words.append(f"--mem={ceil(launch.memory / MIB)}M")
        if launch.timeout:
            words.append(f"--time={ceil((launch.timeout + grace + _OVERDUE_SECONDS) / 60)}")
        output = str(folder.path / SLURM_OUTPUT).replace("%", "%%")
        deadline = str(ceil(time.time() + launch.timeout)) if launch.timeout else ""
        return [
            *words,
            f"--job-name={launch.name}",
            "--no-requeue",
            f"--export-file={folder.path / ENVIRONMENT}",
            "--chdir=/",
            *(f"--output={output}", "--open-mode=append", _SCRIPT, str(folder.path), f"{grace:f}", deadline),
        ]

    def _list(self) -> None:
        began = time.monotonic()
        try:
            self._jobs, self._listed_at, self._fault = commands.jobs_by_name(), began, None
        finally:
            self._asked_at = time.monotonic()

    def _living(self, names: Sequence[str]) -> set[str]:
        return {job.id for name in names for job in self._jobs.get(name, ()) if not job.has_ended}

    def _state(self, name: str, cursor: str, most: int) -> State:
        folder = self._folder(name)
        state = self._standing(name, folder)  # before the output, so that none comes after the end
        spool_at, log_at = map(int, (cursor or "0 0").split())
        spool, log = folder.read("spool", spool_at, most), folder.read("log", log_at, most)
        moved = f"{spool_at + len(spool)} {log_at + len(log)}" if spool or log else None
        if most in (len(spool), len(log)):
            self._setup.wake()
            return State(spool=spool, log=log, cursor=moved)
        return structs.replace(state, spool=spool, log=log + state.log, cursor=moved)

    def _standing(self, name: str, folder: StepFolder) -> State:
        """The state without the step's output."""
        exit, started_by = folder.exit(), folder.started_by()
        if started_by == NOBODY:
            return State(end=End(reason="lost", message="It was given up before Slurm started it."))
        if exit == (0, "exited") and not causes.was_ended_by_slurm(folder.text(SLURM_OUTPUT)):
            return State(end=End(0, folder.read("result", most=self.result_bytes + 1)))

        # Of any other end, only Slurm knows the cause, and that no process is left.
        jobs = [job for job in self._jobs.get(name, ()) if started_by in ("", job.id)]
        job = min(jobs, key=lambda each: each.has_ended, default=None)
        first_seen = self._first_seen.setdefault((name, started_by), time.monotonic())
        is_over = job.has_ended if job else self._listed_at > first_seen
        if is_over and (started_by or self._never_starts(folder)):
            return self._ended(folder, job)
        is_new = not job and not started_by and time.monotonic() - first_seen > 2 * _SHORTEST_SECONDS
        self._is_listing_needed |= bool(exit) or is_new or name in self._cancel_at
        if self._fault or started_by or (job and job.state == "RUNNING"):
            return State(waiting=self._fault)
        if job:
            return State(waiting=causes.waiting(job), stuck=causes.never_starts(job))
        return State(waiting="It waits in Slurm's queue.")

    def _never_starts(self, folder: StepFolder) -> bool:
        """Bar its start, since the job of an sbatch that got no answer might still arrive. False if it is too late."""
        return folder.prevent_start() or not folder.path.exists()

    def _ended(self, folder: StepFolder, job: Job | None) -> State:
        if not folder.path.exists():
            return State(
                log=_OUTPUT_IS_LOST, end=End(reason="lost", message=f"Its folder {folder.path} is gone.")
            )
        exit, has_started = folder.exit(), folder.started_by() != NOBODY
        if end := causes.forced_end(job, exit, folder.text(SLURM_OUTPUT), has_started):
            return State(log=_OUTPUT_MAY_BE_LOST if has_started and not exit else b"", end=end)
        assert exit
        if failure := folder.text("failure"):
            return State(end=End(exit.code, reason="error", message=failure))
        return State(end=End(exit.code, folder.read("result", most=self.result_bytes + 1)))
