"""A JSON Schema of graph files, derived from the classes of the blocks, filters and kernels.

It is of draft 7, which editors know best. It checks each value alone; `kafflow check` also checks
how they fit together.
"""

from collections.abc import Mapping
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from kafflow.filters.admission.base import Admission
from kafflow.filters.base import Filter
from kafflow.filters.losses.base import Loss
from kafflow.graph.block import Block
from kafflow.graph.control.ranges import SCHEMA_BOUNDS
from kafflow.graph.nodes.sites import Site
from kafflow.graph.reading.declarations import RESERVED
from kafflow.graph.reading.parameters import PLACEHOLDER, Parameter
from kafflow.kernels.base import Kernel
from kafflow.settings import Settings, listed
from kafflow.view.reference import parts, purpose

Schema = dict[str, Any]

_FAMILIES: tuple[type[Settings], ...] = (Block, Filter, Kernel, Loss, Admission)
_DEFINITIONS = "#/definitions/"
_PARAMETER = {"$ref": f"{_DEFINITIONS}placeholder"}
_NOTES = ("description", "default")


class _Generator(GenerateJsonSchema):
    ignored_warning_kinds = {"non-serializable-default", "skipped-choice"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        """Such a value, as a function is, can only be written with the tag !python."""
        return {"type": "string"}

    def function_before_schema(self, schema: Any) -> Schema:
        found = super().function_before_schema(schema)
        one_or_more = schema["function"]["function"] is listed
        return {"anyOf": [found["items"], found]} if one_or_more else found


def graph_schema() -> Schema:
    """The schema, with every plugin that can be loaded."""
    members = {family: parts(family.package) for family in _FAMILIES}
    classes: list[type[Settings]] = [
        Parameter,
        Site,
        *_FAMILIES,
        *(p for each in members.values() for p in each.values()),
    ]
    references, whole = models_json_schema(
        [(each, "validation") for each in classes],
        ref_template=_DEFINITIONS + "{model}",
        schema_generator=_Generator,
    )
    keys = {
        each: found["$ref"].removeprefix(_DEFINITIONS) for (each, _), found in references.items()
    }
    definitions = {key: _opened(schema) for key, schema in whole["$defs"].items()}
    definitions[keys[Parameter]] = whole["$defs"][keys[Parameter]]
    definitions["placeholder"] = {"type": "string", "pattern": PLACEHOLDER.pattern}
    for family, own in members.items():
        definitions[keys[family]] = _choice(own, keys)
        for part in set(own.values()):
            _complete(definitions[keys[part]], part)

    def mapping_of(part: type, description: str, optional: bool = False) -> Schema:
        each = {"$ref": _DEFINITIONS + keys[part]}
        return {
            "description": description,
            "type": ["object", "null"] if optional else "object",
            "additionalProperties": {"anyOf": [each, {"type": "null"}]} if optional else each,
        }

    params = mapping_of(Parameter, "The graph's options, by name.", optional=True)
    blocks = mapping_of(Block, "The blocks, by name.")
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A kafflow graph",
        "type": "object",
        "properties": {
            "description": {"description": "What the graph does.", "type": "string"},
            "params": params | {"propertyNames": {"not": {"enum": list(RESERVED)}}},
            "nodes": mapping_of(Site, "How each node is reached.", optional=True),
            "blocks": blocks | {"minProperties": 1, "propertyNames": {"pattern": "^[^.]+$"}},
        },
        "required": ["blocks"],
        "additionalProperties": False,
        "definitions": definitions,
    }


def _opened(schema: Any) -> Any:
    """A schema in which each inner value may also be a `${parameter}`."""
    if not isinstance(schema, dict):
        return schema
    # Where a validator stands between a number and its bound, pydantic keeps its own word for it.
    result = {
        SCHEMA_BOUNDS.get(key, key): value for key, value in schema.items() if key != "format"
    }
    if "anyOf" in schema:
        result["anyOf"] = list(map(_opened, schema["anyOf"]))
    if "properties" in schema:
        properties = schema["properties"].items()
        result["properties"] = {name: _or_parameter(value) for name, value in properties}
    for key in "items", "additionalProperties":
        if isinstance(schema.get(key), dict):
            result[key] = _or_parameter(schema[key])
    if "prefixItems" in schema:
        result["items"] = list(map(_or_parameter, result.pop("prefixItems")))
    return result


def _or_parameter(schema: Schema) -> Schema:
    notes = {key: schema[key] for key in _NOTES if schema.get(key) is not None}
    rest = _opened({key: value for key, value in schema.items() if key not in _NOTES})
    return notes | {"anyOf": [*(rest["anyOf"] if list(rest) == ["anyOf"] else [rest]), _PARAMETER]}


def _choice(members: Mapping[str, type[Settings]], keys: Mapping[Any, str]) -> Schema:
    """Any member of a family. Unlike a union, conditions yield errors about that one alone."""
    bare = [
        name
        for name, part in members.items()
        if not any(info.is_required() for info in part.model_fields.values())
    ]
    names = [{"const": name, "description": purpose(part)} for name, part in members.items()]
    conditions = [
        {
            "if": {"type": "object", "properties": {"type": {"const": name}}, "required": ["type"]},
            "then": {"$ref": _DEFINITIONS + keys[part]},
        }
        for name, part in members.items()
    ]
    return {
        "type": ["object", "string"],
        "properties": {"type": {"anyOf": [*names, _PARAMETER]}},
        "required": ["type"],
        "if": {"type": "string"},
        "then": {"anyOf": [{"enum": bare}, _PARAMETER]},
        "allOf": conditions,
    }


def _complete(schema: Schema, part: type[Settings]) -> None:
    """Add what a file says of a part beside its settings."""
    schema["description"], properties = purpose(part), schema["properties"]
    properties["type"] = {"type": "string"}
    if not issubclass(part, Block):
        return
    properties["node"] = {"description": "The node that it runs on.", "type": "string"}
    properties["options"] = {
        "description": "The settings that become options of the graph.",
        "type": "array",
        "items": {"enum": list(part.model_fields)} if part.model_fields else False,
    }
    for name in schema.pop("required", ()):
        offered = {
            "properties": {"options": {"contains": {"const": name}}},
            "required": ["options"],
        }
        schema.setdefault("allOf", []).append({"if": offered, "else": {"required": [name]}})
