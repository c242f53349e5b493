"""Call a program; give its result or its dump."""

import inspect
import os
import traceback

from nightrun.model import limits
from nightrun.model.errors import BadInput, Skip
from nightrun.model.messages import Done, Report
from nightrun.model.parallel import DebugPoint
from nightrun.model.values import to_json
from nightrun.programs.calling import call
from nightrun.programs.loading import ImportFailed, Programs
from nightrun.rules.return_codes import accepts
from nightrun.worker.current import CurrentRun
from nightrun.worker.reports import failed, skipped, skipped_by_code
from nightrun.worker.reset import CleanState
from nightrun.worker.reuse import Reuse
from nightrun.worker.step import PreparedStep, params_for

_OUR_FOLDERS = tuple(os.path.dirname(inspect.getfile(ours)) + os.sep for ours in (CurrentRun, Programs))


def run_program(
    step: PreparedStep, run: CurrentRun, programs: Programs, clean: CleanState, reuse: Reuse
) -> Done:
    pid = os.getpid()
    try:
        done = _call(step, run, programs, reuse)
    except ImportFailed as error:
        done = failed(run.id, str(error), 1, _dump(error.__cause__ or error))
        done.then = "exit"  # half of its modules may be loaded
    except BadInput as error:
        done = failed(run.id, str(error))
    except BaseException as error:
        done = raised(run.id, error)
    if os.getpid() != pid:  # the program forked, and this is its child
        clean.flush()
        os._exit(done.report.return_code or 0)
    return done


def _call(step: PreparedStep, run: CurrentRun, programs: Programs, reuse: Reuse) -> Done:
    run.interruptible = True
    try:
        if run.signalled:
            raise SystemExit
        if step.written.parallel:
            from nightrun.worker.parallel.split import run_split

            return run_split(step, run, programs)
        assert step.program
        loaded = programs.load(step.program)
        arguments = loaded.arguments(params_for(step, loaded))
        if step.definition.sub_job_of:
            from nightrun.worker.parallel.debugging import stop_at
            from nightrun.worker.parallel.keys import require_known_selection

            require_known_selection(step, loaded.signature)
            stop_at(DebugPoint.START)
        try:
            value = call(reuse.context(), loaded.function, arguments)
        except BadInput as error:  # from the program's own use of nightrun, so it deserves a dump
            return raised(run.id, error)
        except SystemExit as error:
            if (code := _exit_code(error)) is None:
                raise
            return judged(step, run, code or run.own_code, None)
        result = None if value is None else to_json(value, "The program's result", limits.RESULT_BYTES)
    finally:
        run.interruptible = False
    return judged(step, run, run.own_code, result)


def judged(step: PreparedStep, run: CurrentRun, code: int, result: str | None) -> Done:
    if code in (step.written.skip_codes or ()):
        return skipped_by_code(run.id, code)
    if accepts(step.written.ok, code):
        return Done(Report(run.id, None, None, code, result))
    done = _ended_with(run.id, code)
    done.report.result = result
    return done


def _ended_with(run: int, code: int) -> Done:
    return failed(run, f"The program ended with return code {code}.", code)


def _exit_code(error: SystemExit) -> int | None:
    """None if it was given a message in place of a number."""
    code = 0 if error.code is None else error.code
    return int(code) if isinstance(code, int) and abs(code) < 2**31 else None


def raised(run: int, error: BaseException) -> Done:
    if isinstance(error, SystemExit) and (code := _exit_code(error)) is not None:
        return _ended_with(run, code) if code else Done(Report(run, return_code=0))
    try:
        text = str(error)
    except Exception:
        text = ""
    if isinstance(error, Skip):
        return skipped(run, text or "The program raised Skip.")
    name = type(error).__name__
    return failed(run, f"{name}: {text}" if text else name, 1, _dump(error))


def _dump(error: BaseException) -> str:
    """The traceback from the program's first frame on."""
    trace = traceback.TracebackException.from_exception(error)
    while trace.stack and _is_internal(trace.stack[0].filename):
        del trace.stack[0]
    return "".join(trace.format())


def _is_internal(file: str) -> bool:
    library = os.path.dirname(os.__file__)
    return file.startswith(
        (*_OUR_FOLDERS, f"{library}/asyncio/", f"{library}/importlib/", "<frozen importlib")
    )
