"""The report of a step that failed, or whose command has ended."""

import signal
from collections.abc import Callable

from nightrun.model import limits
from nightrun.model.errors import BadInput
from nightrun.model.messages import Done, Report
from nightrun.model.run import Reason
from nightrun.model.values import clean_text
from nightrun.process_tree import signal_name
from nightrun.rules.masking import Secrets
from nightrun.rules.result_text import parse_result
from nightrun.rules.return_codes import accepts
from nightrun.worker.step import PreparedStep

_MESSAGE_LENGTH = 4000
_DUMP_LENGTH = 256 * limits.KIB
_SIGNALLED = 128  # as in a shell
_CLOSED_PIPE = (
    " That stands for SIGPIPE: a command wrote to a pipe whose reader, such as head or grep -q, had ended, and "
    "with pipefail that fails the pipeline. If it is meant, write { COMMAND || [ $? = 141 ]; } | head, "
    "or put `set +o pipefail` before it."
)


def failed(run: int, message: str, return_code: int | None = None, dump: str | None = None) -> Done:
    return Done(Report(run, Reason.ERROR, message, return_code, dump=dump))


def skipped(run: int, message: str, return_code: int | None = None) -> Done:
    return Done(Report(run, Reason.SKIPPED, message, return_code))


def skipped_by_code(run: int, code: int) -> Done:
    return skipped(run, f"It ended with return code {code}, which is in 'skip_codes'.", code)


def return_code_of(code: int) -> int:
    """Here and below, `code` is a process's exit code, which is negative for a signal."""
    return code if code >= 0 else _SIGNALLED - code


def how_ended(code: int) -> str:
    return f"with return code {code}" if code >= 0 else f"by {signal_name(-code)}"


def command_ended(run: int, step: PreparedStep, code: int) -> Done:
    return_code = return_code_of(code)
    if return_code in (step.written.skip_codes or ()):
        return skipped_by_code(run, return_code)
    if accepts(step.written.ok, return_code):
        return Done(Report(run, return_code=return_code))
    where = f" on {step.host}" if step.host else ""
    advice = _CLOSED_PIPE if code == _SIGNALLED + signal.SIGPIPE else ""
    return failed(run, f"{step.argv[0]}{where} ended {how_ended(code)}.{advice}", return_code)


def with_result(done: Done, step: PreparedStep, read: Callable[[], bytes], limit: int) -> Done:
    """Add what the command has left in its result file. Its own failure says more than a half-written file."""
    try:
        done.report.result = parse_result(data, limit, step.secrets) if (data := read()) else None
    except BadInput as error:
        return done if done.report.reason else failed(done.report.run, str(error))
    return done


def make_storable(report: Report, secrets: Secrets | None) -> None:
    if secrets:  # first, since half a secret would not be recognised
        secrets.mask_report(report)
    report.message = report.message and shorten(report.message, _MESSAGE_LENGTH)
    report.dump = report.dump and shorten(report.dump, _DUMP_LENGTH)


def shorten(text: str, length: int) -> str:
    if len(text) > length:
        half = length // 2
        text = f"{text[:half]} [{len(text) - 2 * half} characters left out] {text[-half:]}"
    return clean_text(text)
