"""What the templates in a value read, and what is wrong with them, before any run."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from nightrun.model.errors import BadInput, KeyPath, Problem
from nightrun.rules.templates.names import Known, check
from nightrun.rules.templates.syntax import Constant, Expression, Filtered, Lookup, Term, fault, parse


def is_templated(value: Any) -> bool:
    """Whether there is a template in this text, or anywhere in this list or in this dict's values."""
    if isinstance(value, str):
        return "{{" in value
    if isinstance(value, dict):
        return any(map(is_templated, value.values()))
    return isinstance(value, (list, tuple)) and any(map(is_templated, value))


def problems(value: Any, known: Known) -> list[Problem]:
    """The faults of all templates in the value, each at its path of keys and indexes within the value."""
    found = []
    for path, text in _templates(value):
        try:
            for expression in _expressions(text):
                try:
                    check(expression.term, known)
                except BadInput as error:
                    found.append(Problem(path, str(fault(expression.source, error))))
        except BadInput as error:
            found.append(Problem(path, str(error)))
    return found


def templates_in(value: Any) -> list[str]:
    """The texts that have any, for whoever asks several questions about them."""
    return [text for _, text in _templates(value)]


def used_vars(value: Any) -> set[str]:
    return used_names("vars", value)


def used_names(root: str, value: Any) -> set[str]:
    """The X of each `root.X` in the value. Text that cannot be parsed uses none."""
    return {str(each.keys[0]) for each in _all_lookups(value) if each.name == root and each.keys}


def reads(roots: Collection[str], value: Any) -> bool:
    return any(each.name in roots for each in _all_lookups(value))


def leading_template(text: str) -> str:
    """The template with which the text begins, if it does."""
    with suppress(BadInput):
        if text.startswith("{{") and isinstance(first := parse(text)[0], Expression):
            return first.source
    return ""


def _all_lookups(value: Any) -> Iterator[Lookup]:
    for _, text in _templates(value):
        with suppress(BadInput):
            yield from (each for expression in _expressions(text) for each in lookups(expression.term))


def _templates(value: Any, path: KeyPath = ()) -> list[tuple[KeyPath, str]]:
    if isinstance(value, str):
        return [(path, value)] if "{{" in value else []
    found = []
    if isinstance(value, (dict, list, tuple)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if item and (not isinstance(item, str) or "{{" in item):
                found += _templates(item, (*path, key))
    return found


def _expressions(text: str) -> list[Expression]:
    return [piece for piece in parse(text) if isinstance(piece, Expression)]


def lookups(term: Term) -> Iterator[Lookup]:
    if isinstance(term, Lookup):
        yield term
    elif not isinstance(term, Constant):
        for part in (term.operand, *(term.arguments.values() if isinstance(term, Filtered) else ())):
            yield from lookups(part)
