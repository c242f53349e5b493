"""Run one program step: python -m nightrun.worker.engine RELEASE STEP_FILE RESULT_FILE.

The arguments and the report's form stay the same in every release, so that any can say that it does not fit.
"""

import os
import signal
import sys
from pathlib import Path

from msgspec import json

from nightrun.model import limits
from nightrun.model.errors import BadInput
from nightrun.model.job import Definition
from nightrun.model.messages import Report
from nightrun.model.run import Reason
from nightrun.model.step import Secret
from nightrun.programs.loading import Programs
from nightrun.rules.masking import Secrets
from nightrun.worker import environment, signals
from nightrun.worker.current import set_current
from nightrun.worker.engine.current import EngineRun
from nightrun.worker.engine.files import BEGUN, StepFile, report_bytes, unpacked
from nightrun.worker.libraries import Libraries
from nightrun.worker.program import run_program
from nightrun.worker.reports import failed, make_storable
from nightrun.worker.reset import CleanState
from nightrun.worker.reuse import Reuse
from nightrun.worker.step import PreparedStep


def _read(release: str, path: str) -> tuple[StepFile, Definition]:
    try:
        file = json.decode(Path(path).read_bytes(), type=StepFile)
        return file, json.decode(file.assignment.definition, type=Definition)
    except ValueError as error:
        from importlib.metadata import version

        raise BadInput(
            f"The engine's {sys.executable} has nightrun {version('nightrun')}, which cannot read this step of "
            f"nightrun {release}: {error}. Install the instance's release there."
        ) from None


def _prepared(file: StepFile, definition: Definition) -> PreparedStep:
    written = definition.job.all_steps[file.assignment.step]
    env = {name: os.fsdecode(value) for name, value in file.env.items()}
    return PreparedStep(
        home=Path(file.home or os.getcwd()),
        definition=definition,
        written=written,
        program=written.program,
        argv=[],
        script=None,
        values=unpacked(file.values),
        env=env,
        secrets=[env[name] for name, value in file.values.env.items() if isinstance(value, Secret)],
        cwd=file.cwd,
        os_user=None,
        host=None,
        python=None,
        memory=0,
        in_python=True,
        context=None,
        code=file.code,
    )


def _run(file: StepFile, step: PreparedStep) -> Report:
    run = EngineRun(file.assignment, step, file.api)

    def on_sigterm(*_: object) -> None:
        run.on_sigterm()

    signal.signal(signal.SIGTERM, on_sigterm)
    signals.keep_from_children(on_sigterm)
    programs = Programs(step.home)
    if step.code:
        programs.look_in(step.code)
    clean = CleanState(step.home, os.dup(1), os.dup(2))
    environment.enter(step)
    set_current(run)
    report = run_program(step, run, programs, clean, Reuse(programs, Libraries(programs), clean, None)).report
    clean.restore_descriptors()
    if run.signalled:  # if the instance asked for this, it knows a better reason
        return Report(run.id, Reason.LOST, "The program was ended by SIGTERM.")
    make_storable(report, Secrets(step.secrets) if step.secrets else None)
    return report


def main(release: str, step_file: str, result_file: str) -> int:
    result, limit = Path(result_file).absolute(), 4 * limits.KIB
    result.write_bytes(BEGUN)
    try:
        file, definition = _read(release, step_file)
        limit = file.result_bytes
        report = _run(file, _prepared(file, definition))
    except BadInput as error:
        report = failed(0, str(error)).report
    data, is_whole = report_bytes(report, limit)
    if not is_whole:
        with open(2, "w", encoding="utf-8", closefd=False) as log:
            print((report.dump or report.message or "").rstrip("\n"), file=log)
    result.write_bytes(data)
    return int(report.reason not in (None, Reason.SKIPPED))


if __name__ == "__main__":
    arguments = sys.argv[1:]
    del sys.argv[1:]  # a program that parses its command line must not find ours
    os._exit(main(*arguments))  # without waiting for threads that a program left
