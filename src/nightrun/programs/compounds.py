"""Conversions made of others: lists, dicts, records, choices and unions, and all of them from a schema."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from nightrun.model.errors import did_you_mean
from nightrun.model.filled import Filled
from nightrun.model.scalars import ANYTHING, SCALARS, SELECTION, Conversion, Mismatch, decoded_json

# Marks a schema that only the program's own types can judge.
CUSTOM = "x-custom"
# Marks a record that takes other fields than those it names.
OTHERS = "x-others"
# Marks a field that is in the JSON of an instance, but that its class computes again.
COMPUTED = "x-computed"


def _at(place: str, key: object, conversion: Conversion, value: Any) -> Any:
    try:
        return conversion.convert(value)
    except Mismatch as mismatch:
        mismatch.place = place.format(key) + mismatch.place
        raise


def _items(value: Any) -> Sequence[Any]:
    expected = 'a list such as ["a", "b"] or [1, 2]'
    if isinstance(value, str) and value.lstrip()[:1] in ("[", ""):
        value = decoded_json(value, expected)
    if value is None:
        raise Mismatch(value, expected)
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def _entries(value: Any) -> dict[Any, Any]:
    expected = 'a mapping such as {"key": "value"}'
    entries = decoded_json(value, expected) if isinstance(value, str) else value
    if not isinstance(entries, dict):
        raise Mismatch(value, expected)
    return entries


def list_of(item: Conversion, build: Callable[[Iterable[Any]], Any] = list) -> Conversion:
    def convert(value: Any) -> Any:
        items = [_at("[{}]", index, item, each) for index, each in enumerate(_items(value))]
        try:
            return build(items)
        except TypeError:
            raise Mismatch(value, "a list of single values") from None

    return Conversion("a list", {"type": "array", "items": item.schema}, convert)


def tuple_of(parts: Sequence[Conversion]) -> Conversion:
    expected = f"a list of {len(parts)} values"

    def convert(value: Any) -> Any:
        if len(items := _items(value)) != len(parts):
            raise Mismatch(value, expected)
        return tuple(_at("[{}]", index, part, items[index]) for index, part in enumerate(parts))

    return Conversion(expected, {"type": "array", "prefixItems": [part.schema for part in parts]}, convert)


def dict_of(key: Conversion, item: Conversion) -> Conversion:
    def convert(value: Any) -> Any:
        entries = _entries(value)
        result = {_at(".{}", k, key, k): _at(".{}", k, item, each) for k, each in entries.items()}
        if len(result) < len(entries):
            raise Mismatch(value, "keys that differ from each other")
        return result

    schema = {"type": "object", "propertyNames": key.schema, "additionalProperties": item.schema}
    return Conversion("a mapping", schema, convert)


def record_of(
    fields: dict[str, Conversion],
    required: Collection[str],
    build: Callable[[dict[str, Any]], Any] = dict,
    *,
    takes_others: bool = False,
) -> Conversion:
    expected = f"a mapping of {', '.join(fields)}"

    def convert(value: Any) -> Any:
        entries = _entries(value)
        for name in entries:
            if name not in fields and not takes_others:
                raise Mismatch(name, f"a field among {', '.join(fields)}.{did_you_mean(str(name), fields)}")
        for name in required:
            if name not in entries:
                raise Mismatch(value, f"a value for its field '{name}'")
        converted = {
            name: _at(".{}", name, fields.get(name, ANYTHING), each) for name, each in entries.items()
        }
        try:
            return build(converted)
        except Exception as error:  # the user's __post_init__ may raise anything
            raise Mismatch(value, f"a value that its class accepts ({error})") from error

    properties = {name: field.schema for name, field in fields.items()}
    return Conversion(
        expected, {"type": "object", "properties": properties, "required": [*required]}, convert
    )


def choice_of(values: Sequence[Any], results: Sequence[Any], names: Sequence[str] = ()) -> Conversion:
    """One of some JSON `values`, or of their `names`, gives the result at the same index."""
    encode = msgspec.json.encode  # as a key, it keeps 1, true and "1" apart
    by_json = {encode(name): result for name, result in zip(names, results, strict=False)}
    by_json |= {encode(value): result for value, result in zip(values, results, strict=True)}
    kinds = {type(value) for value in values}
    readers = [ANYTHING, *(SCALARS[kind] for kind in (int, float, bool, str) if kind in kinds)]
    expected = f"one of {', '.join(map(repr, values))}"

    def convert(value: Any) -> Any:
        for reader in readers:
            with suppress(Mismatch, KeyError, TypeError, ValueError):
                return by_json[encode(reader.convert(value))]
        raise Mismatch(value, expected)

    return Conversion(expected, {"enum": [*values]} | ({"x-names": [*names]} if names else {}), convert)


def _nothing(value: Any) -> None:
    if value is not None and not (isinstance(value, str) and value.strip().lower() in ("null", "none")):
        raise Mismatch(value, "null")


NOTHING = Conversion("null", {"type": "null"}, _nothing, type(None))


def one_of(members: Sequence[Conversion]) -> Conversion:
    """A value that already has a member's type stays as it is; otherwise the first member that fits wins."""
    exact = {member.exact for member in members}
    # A list takes any single value, and text any whole number, so they come last.
    ordered = sorted(members, key=lambda member: (member.schema.get("type") == "array", member.exact is str))
    expected = " or ".join(member.expected for member in members)

    def convert(value: Any) -> Any:
        if type(value) in exact:
            return value
        if type(value) is Filled and str in exact:
            return str(value)
        faults = []
        for member in ordered:
            try:
                return member.convert(value)
            except Mismatch as mismatch:
                if member is not NOTHING:
                    faults.append(mismatch)
        raise faults[0] if len(faults) == 1 else Mismatch(value, expected)

    return Conversion(expected, {"anyOf": [member.schema for member in members]}, convert)


def from_schema(schema: dict[str, Any]) -> Conversion:
    """A conversion that accepts at least what the one that wrote this schema accepts."""
    match schema:
        case _ if SELECTION in schema:
            from nightrun.selections.entries import KINDS
            from nightrun.selections.selection import Selection

            return Selection.__nightrun_conversion__(SCALARS[KINDS[schema[SELECTION]]])
        case _ if CUSTOM in schema:
            return ANYTHING
        case {"anyOf": members}:
            return one_of([from_schema(member) for member in members])
        case {"enum": values}:
            return choice_of(values, values, schema.get("x-names", ()))
        case {"prefixItems": parts}:
            return tuple_of([from_schema(part) for part in parts])
        case {"items": item}:
            return list_of(from_schema(item))
        case {"properties": fields, "required": required}:
            parts = {name: from_schema(field) for name, field in fields.items()}
            computed = {name for name, field in fields.items() if COMPUTED in field}
            return record_of(
                parts,
                required,
                lambda given: {key: given[key] for key in given if key not in computed},
                takes_others=OTHERS in schema,
            )
        case {"propertyNames": key, "additionalProperties": item}:
            return dict_of(from_schema(key), from_schema(item))
    return next((known for known in (*SCALARS.values(), NOTHING) if known.schema == schema), ANYTHING)
