"""The condition of an `if`: reading it, checking it before any run, and telling whether it holds."""

import datetime as dt
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from nightrun.model.errors import BadInput, did_you_mean
from nightrun.rules.templates import comparing, names
from nightrun.rules.templates.filters import as_date
from nightrun.rules.templates.inspecting import lookups
from nightrun.rules.templates.names import Context, Known, Missing
from nightrun.rules.templates.syntax import Lookup, Term, as_term, parsed
from nightrun.timing.workdays import Workdays

if TYPE_CHECKING:
    from jinja2 import nodes

_DAYS: dict[str, Callable[[Workdays, dt.date], bool]] = {
    "workday": Workdays.is_open,
    "first_workday": lambda days, day: days.of_month(day.year, day.month)[:1] == [day],
    "last_workday": lambda days, day: days.of_month(day.year, day.month)[-1:] == [day],
}
_TESTS = (*_DAYS, "defined")


class _Value(NamedTuple):
    value: Any


class _Read(NamedTuple):
    term: Term


class _Operation(NamedTuple):
    name: str  # and, or, not, list, a comparison or a test
    operands: "tuple[_Part, ...]"


_Part = _Value | _Read | _Operation


class Answer(NamedTuple):
    holds: bool
    sentence: str  # the condition, with the values that it has read


def evaluate(text: str, context: Context) -> Answer:
    """A BadInput gives the condition, its values so far and the cause."""
    evaluation = _Evaluation(context)
    try:
        holds = comparing.is_true(evaluation.value(_parse(text)))
    except BadInput as error:
        raise BadInput(f"{evaluation.described(text)}: {error}") from None
    return Answer(holds, evaluation.described(text))


def check(text: str, known: Known) -> None:
    """Raise what `evaluate` would raise in every run."""
    _sample(_parse(text), known)


def as_templates(text: str | None) -> list[str]:
    """A template for each name that it reads, so that whatever looks for the use of a name finds these too."""
    with suppress(BadInput):
        found = [each for term in _terms(_parse(text)) for each in lookups(term)] if text else []
        return ["{{ " + each.name + "".join(f"[{key!r}]" for key in each.keys) + " }}" for each in found]
    return []


def _bare(text: str) -> str:
    text = text.strip()
    is_wrapped = text.startswith("{{") and text.endswith("}}") and text.count("{{") == 1
    return text[2:-2].strip() if is_wrapped else text


@lru_cache(maxsize=512)
def _parse(text: str) -> _Part:
    return parsed(_bare(text), _part, "Write it like results.count.rows > 0 and date is workday.")


def _part(node: "nodes.Node") -> _Part:
    from jinja2 import nodes

    match node:
        case nodes.Const(value=value):
            return _Value(value)
        case nodes.Neg(node=nodes.Const(value=int(number) | float(number))):
            return _Value(-number)
        case nodes.List(items=items) | nodes.Tuple(items=items):
            return _Operation("list", tuple(map(_part, items)))
        case nodes.And(left=left, right=right) | nodes.Or(left=left, right=right):
            return _Operation(node.operator, (_part(left), _part(right)))
        case nodes.Not(node=operand):
            return _Operation("not", (_part(operand),))
        case nodes.Compare(expr=first, ops=others):
            sides = [_part(first), *(_part(each.expr) for each in others)]
            pairs = (_Operation(each.op, (sides[at], sides[at + 1])) for at, each in enumerate(others))
            return _Operation("and", tuple(pairs))
        case nodes.Test(node=operand, name=name):
            if name not in _TESTS or node.args or node.kwargs or node.dyn_args or node.dyn_kwargs:
                advice = did_you_mean(name, set(_TESTS) - {name}) or " To compare, write ==."
                raise BadInput(f"'is' takes one word of {', '.join(_TESTS)}.{advice}")
            return _Operation(name, (_part(operand),))
    return _Read(as_term(node))


def _terms(part: _Part) -> Iterator[Term]:
    if isinstance(part, _Read):
        yield part.term
    elif isinstance(part, _Operation):
        for operand in part.operands:
            yield from _terms(operand)


def _no_calendar(test: str) -> BadInput:
    return BadInput(f"'is {test}' needs a calendar. Give the job a 'calendar'.")


def _sample(part: _Part, known: Known) -> Any:
    if isinstance(part, _Value):
        return part.value
    if isinstance(part, _Read):
        return names.check(part.term, known)
    values = [_sample(operand, known) for operand in part.operands]
    if part.name in _DAYS and not known.calendar:
        raise _no_calendar(part.name)
    if names.ONLY_IN_A_RUN not in values:
        if part.name == "list":
            return values
        if part.name in _DAYS:
            as_date(values[0])
        elif part.name in comparing.COMPARISONS:
            comparing.COMPARISONS[part.name](*values)
    return names.ONLY_IN_A_RUN


class _Evaluation:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._read: dict[Lookup, str] = {}

    def described(self, text: str) -> str:
        values = ", ".join(f"{_spelled(name)} is {value}" for name, value in self._read.items())
        return " ".join(_bare(text).split()) + (f" ({values})" if values else "")

    def value(self, part: _Part) -> Any:
        if isinstance(part, _Value):
            return part.value
        if isinstance(part, _Read):
            for name in lookups(part.term):
                self._read[name] = "not defined"  # which stays if the next line fails
                self._read[name] = comparing.shown(names.evaluate(name, self._context))
            return names.evaluate(part.term, self._context)
        values = map(self.value, part.operands)  # one by one, so that `and` and `or` stop early
        match part.name:
            case "and":
                return all(map(comparing.is_true, values))
            case "or":
                return any(map(comparing.is_true, values))
            case "not":
                return not comparing.is_true(next(values))
            case "list":
                return list(values)
            case "defined":
                with suppress(Missing):
                    return next(values) is not None
                return False
            case test if test in _DAYS:
                if not isinstance(calendar := self._context.calendar, Workdays):
                    raise _no_calendar(test)
                day = as_date(next(values))
                return _DAYS[test](calendar, dt.date(day.year, day.month, day.day))
        return comparing.COMPARISONS[part.name](*values)


def _spelled(lookup: Lookup) -> str:
    return lookup.name + "".join(
        f".{key}" if str(key).isidentifier() else f"[{key!r}]" for key in lookup.keys
    )
