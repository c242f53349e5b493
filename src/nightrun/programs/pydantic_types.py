"""Conversions for Pydantic's types. It is imported only where a program has imported Pydantic itself."""

from collections.abc import Callable
from typing import Annotated, Any, get_args, get_origin

import msgspec
from pydantic import BaseModel, RootModel, TypeAdapter, ValidationError

from nightrun.model.scalars import Conversion, Mismatch, decoded_json
from nightrun.model.values import json_form
from nightrun.programs.compounds import COMPUTED, NOTHING, OTHERS, from_schema

Schema = dict[str, Any]

# After these, a type takes what its annotation does not tell.
_WIDENING = ("BeforeValidator", "WrapValidator", "PlainValidator", "Json", "SkipValidation", "_OnErrorOmit")


def is_pydantic(hint: Any) -> bool:
    if get_origin(hint) is Annotated:
        return any(map(_is_pydantic_note, hint.__metadata__))
    return isinstance(hint, type) and hasattr(hint, "__get_pydantic_core_schema__")


def _is_pydantic_note(note: object) -> bool:
    package = type(note).__module__.partition(".")[0]
    return package in ("pydantic", "annotated_types") or hasattr(note, "__get_pydantic_core_schema__")


def conversion_of(hint: Any, name: str, inner: Callable[[Any], Conversion]) -> Conversion:
    """The fields are converted as parameters are, which `check` can do by the schema. Then Pydantic judges."""
    schema, adapter = _without_unions(_schema(hint, inner)), TypeAdapter(hint)
    by_schema = from_schema(schema)
    is_model = isinstance(hint, type) and issubclass(hint, BaseModel)

    def convert(value: Any) -> Any:
        if is_model and not schema and isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
            value = decoded_json(value, f"a valid {name}")
        plain = by_schema.convert(value)
        try:
            # As JSON, since even a strict model then takes a date as text.
            return adapter.validate_json(msgspec.json.encode(plain, enc_hook=json_form))
        except ValidationError as error:
            first = error.errors()[0]
            place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
            raise Mismatch(first["input"], f"a valid {name} ({first['msg']})", place) from None
        except Exception as error:  # the user's validator may raise anything
            raise Mismatch(value, f"a value that its class accepts ({error})") from error

    return Conversion(by_schema.expected if schema else name, schema, convert)


def _schema(hint: Any, inner: Callable[[Any], Conversion]) -> Schema:
    if get_origin(hint) is Annotated:
        return {} if _widens(hint.__metadata__) else inner(get_args(hint)[0]).schema
    if not issubclass(hint, BaseModel):
        return {}
    hint.model_rebuild()  # it may name a class that is defined after it
    decorators, config = hint.__pydantic_decorators__, hint.model_config
    if decorators.root_validators or any(
        each.info.mode != "after" for each in decorators.model_validators.values()
    ):
        return {}
    validators = [*decorators.field_validators.values(), *decorators.validators.values()]
    widened = {field for each in validators if each.info.mode != "after" for field in each.info.fields}
    is_open = config.get("extra") != "forbid"
    properties: Schema = {
        each.alias or name: {COMPUTED: True} for name, each in hint.model_computed_fields.items()
    }
    required = []
    for name, field in hint.model_fields.items():
        is_wide = widened & {name, "*"} or _widens(field.metadata) or config.get("coerce_numbers_to_str")
        schema = {} if is_wide else inner(field.annotation).schema
        if issubclass(hint, RootModel):
            return schema
        key = field.validation_alias or name
        has_one_name = key == name or not (config.get("populate_by_name") or config.get("validate_by_name"))
        if isinstance(key, str):
            properties[key] = schema
        if not (isinstance(key, str) and has_one_name):
            is_open = True
        elif field.is_required():
            required.append(key)
    return {"type": "object", "properties": properties, "required": required} | (
        {OTHERS: True} if is_open else {}
    )


def _widens(notes: Any) -> bool:
    return any(getattr(note, "__name__", type(note).__name__) in _WIDENING for note in notes)


def _without_unions(schema: Schema) -> Schema:
    """Pydantic has its own way to choose among types, which a conversion to the first that fits would undo."""
    if sum(each != NOTHING.schema for each in schema.get("anyOf", ())) > 1:
        return {}
    parts = dict(schema)
    for key, part in schema.items():
        if key in ("anyOf", "prefixItems"):
            parts[key] = [*map(_without_unions, part)]
        elif key in ("items", "additionalProperties"):
            parts[key] = _without_unions(part)
        elif key == "properties":
            parts[key] = {name: _without_unions(each) for name, each in part.items()}
    return parts
