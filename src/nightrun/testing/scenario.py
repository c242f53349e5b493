"""What the steps of a simulation do: how long each takes, and how it ends."""

import datetime as dt
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeVar

from msgspec import Struct

from nightrun.model import limits
from nightrun.model.errors import BadInput, did_you_mean
from nightrun.model.job import Definition
from nightrun.model.messages import Assignment, Report
from nightrun.model.run import Reason
from nightrun.model.step import Step
from nightrun.model.values import to_json
from nightrun.rules.return_codes import accepts
from nightrun.timing import durations
from nightrun.worker.filling import fill_in
from nightrun.worker.reports import skipped_by_code
from nightrun.worker.values import values_of


class PlayedStep(Struct, kw_only=True):
    """A step that a simulation has started, with its templates filled in."""

    run: int
    job: str
    step: str  # its name, or else its number
    date: dt.date
    started: dt.datetime
    params: dict[str, Any]
    args: list[str]  # the words of `run`, or a command's `args`


T = TypeVar("T")
Duration = str | float | dt.timedelta
# By JOB, JOB/STEP or CHAIN/MEMBER, each with or without @DATE.
ByName = Mapping[str, T | Callable[[PlayedStep], T]]


class Scenario:
    def __init__(
        self,
        default_duration: Duration,
        lengths: ByName[Duration],
        failures: Collection[str] | ByName[int],
        skips: Collection[str] | ByName[int],
        return_codes: ByName[int],
        results: ByName[Any],
    ) -> None:
        self.played: list[PlayedStep] = []
        self._default = _seconds("default_duration", default_duration)
        self._given: dict[str, Mapping[str, Any]] = {
            "durations": lengths,
            "failures": _always(failures),
            "skips": _always(skips),
            "return_codes": return_codes,
            "results": results,
        }
        self._times: Counter[tuple[str, str, dt.date]] = Counter()

    def check(self, work: Iterable[Definition]) -> None:
        """A misspelt name would leave a test that passes without testing anything."""
        names, chains = set(), set()
        for each in work:
            if each.job.members:
                chains.add(each.name)
                continue
            names.add(each.name)
            for number, step in enumerate(each.job.steps, 1):
                names |= {f"{each.name}/{number}", f"{each.name}/{step.name or number}"}
        for option, given in self._given.items():
            if not isinstance(given, Mapping):
                raise BadInput(f"{option} takes a mapping from names of jobs, not {given!r}.")
            for key, value in given.items():
                name, dated, day = str(key).rpartition("@")
                if not dated or key in names or key in chains:  # a name may hold an @ itself
                    name, dated = str(key), ""
                if name in chains:
                    raise BadInput(f"{option}: {name!r} is a chain. Name one of its members: {name}/MEMBER.")
                if name not in names:
                    raise BadInput(
                        f"{option}: there is no job, member or step {name!r}.{did_you_mean(name, names)}"
                    )
                if dated and not _is_date(day):
                    raise BadInput(f"{option}: {key!r} needs a date such as 2027-01-31 after the @.")
                if not callable(value):
                    _checked(option, key, value)

    def play(self, assignment: Assignment, definition: Definition, now: dt.datetime) -> tuple[float, Report]:
        """How many seconds the step takes, and its report."""
        written = definition.job.all_steps[assignment.step]
        try:
            values = values_of(definition, written, assignment)
            if b"{{" in assignment.definition:
                fill_in(values, definition, written, assignment)
        except BadInput as error:
            return 0, Report(assignment.run, Reason.ERROR, str(error))
        step = PlayedStep(
            run=assignment.run,
            job=definition.name,
            step=written.name or str(assignment.step + 1),
            date=dt.date.fromisoformat(assignment.date),
            started=now,
            params=values.params,
            args=values.words,
        )
        self.played.append(step)
        names = [f"{step.job}/{step.step}", f"{step.job}/{assignment.step + 1}", step.job]
        keys = [key for name in names for key in (f"{name}@{step.date}", name)]
        key, seconds = self._value("durations", keys, step)
        if key is None:
            seconds = self._default
        elif key in keys[-2:]:
            seconds /= len(definition.job.all_steps)
        return seconds, self._report(keys, step, written)

    def _report(self, keys: list[str], step: PlayedStep, written: Step) -> Report:
        code = self._value("return_codes", keys, step)[1]
        if self._happens("failures", keys, step):
            return Report(step.run, Reason.ERROR, "The simulation let it fail.", code or 1)
        if self._happens("skips", keys, step):
            return Report(step.run, Reason.SKIPPED, "The simulation let it skip.")
        report = Report(step.run, return_code=code or 0, result=self._value("results", keys, step)[1])
        if code in (written.skip_codes or ()):
            return skipped_by_code(step.run, code).report
        if code is not None and not accepts(written.ok, code):
            report.reason, report.message = Reason.ERROR, f"It ended with return code {code}."
        return report

    def _value(self, option: str, keys: list[str], step: PlayedStep) -> tuple[str | None, Any]:
        """That of the most exact key."""
        given = self._given[option]
        for key in keys:
            if key in given:
                return key, _checked(option, key, given[key](step) if callable(given[key]) else given[key])
        return None, None

    def _happens(self, option: str, keys: list[str], step: PlayedStep) -> bool:
        """A number says how often for each date, so that a retry or a restart can succeed."""
        key, times = self._value(option, keys, step)
        if key is None or not times or (times is not True and self._times[option, key, step.date] >= times):
            return False
        self._times[option, key, step.date] += 1
        return True


def _always(given: Collection[str] | Mapping[str, Any]) -> Mapping[str, Any]:
    return (
        given
        if isinstance(given, Mapping)
        else dict.fromkeys([given] if isinstance(given, str) else given, True)
    )


def _is_date(text: str) -> bool:
    try:
        return dt.date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def _checked(option: str, key: str, value: Any) -> Any:
    place = f"{option}[{key!r}]"
    if option == "durations":
        return _seconds(place, value)
    if option == "results":
        return None if value is None else to_json(value, place, limits.RESULT_BYTES)
    if option == "return_codes":
        if not (isinstance(value, int) and 0 <= value <= limits.RETURN_CODE):
            raise BadInput(f"{place}: a return code is a whole number from 0 to 255, not {value!r}.")
    elif not (isinstance(value, int) and value >= 0):
        raise BadInput(f"{place} takes True, False or how many times for each date, not {value!r}.")
    return value


def _seconds(place: str, duration: Duration) -> float:
    if isinstance(duration, str):
        try:
            return durations.seconds(duration)
        except BadInput as error:
            raise BadInput(f"{place}: {error}") from None
    seconds = duration.total_seconds() if isinstance(duration, dt.timedelta) else duration
    if not (isinstance(seconds, int | float) and 0 <= seconds < float("inf")):
        raise BadInput(f"{place} takes a duration such as '40m', a timedelta or seconds, not {duration!r}.")
    return seconds
