"""Reads text with `{{ }}` into the few kinds of expression that are allowed.

Jinja parses each expression, but never runs it: whatever is not translated here cannot happen.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from nightrun.model.errors import BadInput, did_you_mean
from nightrun.model.limits import EXPRESSION_LENGTH, TEMPLATE_LENGTH
from nightrun.model.values import clean_text
from nightrun.rules.templates.filters import FILTERS

if TYPE_CHECKING:
    from jinja2 import Environment, nodes

_EXPRESSION = re.compile(
    r"""\{\{((?>(?:'(?:[^'\\]++|\\.)*'|"(?:[^"\\]++|\\.)*"|[^'"}]++|\}(?!\}))*))\}\}""", re.DOTALL
)
_LITERAL = """For a literal {{, write {{ '{{' }}."""

Read = TypeVar("Read")
_HOLE = "\0"  # no definition holds it
_TOKEN = re.compile(r"""'(?:[^']|'')*'|"[^"]*"|--[^\n]*|/\*.*?\*/""", re.DOTALL)


class Constant(NamedTuple):
    value: str | int | float


class Lookup(NamedTuple):
    """`results.bank.rows` has the name "results" and the keys ("bank", "rows")."""

    name: str
    keys: tuple[str | int, ...] = ()


class Negated(NamedTuple):
    operand: "Term"


class Filtered(NamedTuple):
    operand: "Term"
    filter: str
    arguments: "dict[str, Term]"


Term = Constant | Lookup | Negated | Filtered


class Expression(NamedTuple):
    source: str
    term: Term


def fault(source: str, cause: object) -> BadInput:
    return BadInput(f"template {clean_text(' '.join(source.split()), 100)}: {cause}")


@lru_cache(maxsize=512)
def parse(text: str) -> tuple[str | Expression, ...]:
    """The plain pieces and the expressions, in order."""
    if len(text) > TEMPLATE_LENGTH:
        raise BadInput(f"text with a template has at most {TEMPLATE_LENGTH:,} characters. Shorten it.")
    pieces: list[str | Expression] = []
    position = 0
    while (start := text.find("{{", position)) >= 0:
        match = _EXPRESSION.match(text, start)
        if not match:
            raise fault(text[start:], f"it, or a quote in it, is never closed. {_LITERAL}")
        try:
            pieces += [text[position:start], Expression(match[0], _term(match[1]))]
        except BadInput as error:
            raise fault(match[0], error) from None
        position = match.end()
    return tuple(piece for piece in (*pieces, text[position:]) if piece)


@lru_cache(maxsize=512)
def _term(source: str) -> Term:
    """Many different texts have the same few expressions."""
    return parsed(source, as_term, _LITERAL)


@cache
def _environment() -> "Environment":
    from jinja2 import Environment

    return Environment()


def parsed(source: str, translate: "Callable[[nodes.Node], Read]", advice: str) -> Read:
    from jinja2 import TemplateSyntaxError
    from jinja2.parser import Parser

    if len(source) > EXPRESSION_LENGTH:
        raise BadInput(f"it has more than {EXPRESSION_LENGTH} characters. Shorten it.")
    try:
        parser = Parser(_environment(), source, state="variable")
        node = parser.parse_expression()
        if not parser.stream.eos:
            parser.fail(f"unexpected {parser.stream.current.value!r}")
        return translate(node)
    except TemplateSyntaxError as error:
        cause = str(error.message).replace("'end of template'", "end").rstrip(".")
        raise BadInput(f"{cause}. {advice}") from None
    except RecursionError:
        raise BadInput("it is nested too deeply.") from None


def as_term(node: "nodes.Node") -> Term:
    from jinja2 import nodes

    key: Any
    match node:
        case nodes.Const(value=value) if type(value) in (str, int, float):
            return Constant(value)
        case nodes.Name(name=name):
            return Lookup(name)
        case nodes.Neg(node=operand):
            return Negated(as_term(operand))
        case nodes.Pos(node=nodes.Const(value=int(number))):
            return Constant(number)
        case nodes.Filter(node=nodes.Node() as operand, dyn_args=None, dyn_kwargs=None):
            return Filtered(as_term(operand), node.name, _arguments(node))
        case nodes.Getattr(node=owner, attr=key) | nodes.Getitem(node=owner, arg=nodes.Const(value=key)):
            if isinstance(found := as_term(owner), Lookup) and type(key) in (str, int):
                return Lookup(found.name, (*found.keys, key))
        case nodes.Sub() | nodes.Add():
            raise BadInput(
                "there is no arithmetic. Move a date with add(days=-1), "
                "and write a name that has a hyphen as results['my-name']."
            )
    raise BadInput(f"only names, quoted text, numbers and the filters {', '.join(FILTERS)} are allowed.")


def _arguments(call: "nodes.Filter") -> dict[str, Term]:
    if call.name not in FILTERS:
        way_out = did_you_mean(call.name, FILTERS) or f" There are {', '.join(FILTERS)}."
        raise BadInput(f"unknown filter '{call.name}'.{way_out}")
    known = FILTERS[call.name]
    given = dict(zip(known.positional, call.args, strict=False))
    for keyword in call.kwargs:
        key = str(keyword.key)
        if key not in known.arguments:
            way_out = did_you_mean(key, known.arguments) or f" Write {known.usage}."
            raise BadInput(f"the filter '{call.name}' has no argument '{key}'.{way_out}")
        given[key] = keyword.value
    if len(given) != len(call.args) + len(call.kwargs) or (known.arguments and not given):
        raise BadInput(f"the filter '{call.name}' has wrong arguments. Write {known.usage}.")
    return {key: as_term(value) for key, value in given.items()}


def sql_pieces(text: str) -> tuple[list[str], list[str]]:
    """The SQL around the templates, and the templates. Quotes directly around one are dropped."""
    pieces = parse(text) if "{{" in text else (text,)

    def unquoted(token: re.Match[str]) -> str:
        if token[0] == f"'{_HOLE}'":
            return _HOLE
        if _HOLE in token[0]:
            raise BadInput(
                "in SQL a template stands for one whole value, so it cannot be part of quoted text or of a "
                "comment. Join text with ||, as in {{ params.prefix }} || '%'."
            )
        return token[0]

    holed = "".join(piece if isinstance(piece, str) else _HOLE for piece in pieces)
    templates = [piece.source for piece in pieces if isinstance(piece, Expression)]
    return _TOKEN.sub(unquoted, holed).split(_HOLE), templates
