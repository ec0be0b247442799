"""Validates a document against a pydantic model, and rewords the first error for the user."""

import re
from collections.abc import Iterator
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from octoctl.model.errors import InputError, suggest
from octoplane.scenario.document import Document, Location

Model = TypeVar("Model", bound=BaseModel)

_EXPECTED = {
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "int_from_float": "a whole number",
    "float_parsing": "a number",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "string_type": "a single word or name",
    "list_type": "a list: [a, b], or lines that start with '- '",
    "model_type": "keys and values",
    "model_attributes_type": "keys and values",
    "dict_type": "keys and values",
}


def validate(model: type[Model], document: Document, data: Any) -> Model:
    """Returns the model of `data`, which is the document's data or a changed copy of it."""
    try:
        return model.model_validate(data)
    except ValidationError as failure:
        errors = failure.errors(include_url=False)
        # A misspelt key also leaves the right one missing, and the misspelling is the cause.
        error = min(errors, key=lambda found: found["type"] != "extra_forbidden")
        raise _explain(model, document, dict(error)) from None


def _explain(model: type[BaseModel], document: Document, error: dict[str, Any]) -> InputError:
    location, owner = _follow(model, error["loc"])
    key = next((part for part in reversed(location) if isinstance(part, str)), "the file")
    kind, context = error["type"], error.get("ctx", {})
    if kind == "extra_forbidden":
        known = [field.alias or name for name, field in owner.model_fields.items()]
        hint = suggest(key, known) or f"; the keys here are {', '.join(known)}"
        if joined := re.fullmatch(r"(\w+?)_*[:=]_*(.+)", key):
            hint = f"; write {joined[1]}: {joined[2]}, with a colon and a space"
        message = f"unknown key {key}{hint}"
    elif kind == "missing":
        message = f"{key} is missing"
    elif kind == "union_tag_not_found":
        message = f"an entry of {key} needs a kind"
    elif kind == "union_tag_invalid":
        kinds = context["expected_tags"].replace("'", "")
        hint = suggest(context["tag"], kinds.split(", ")) or f"; the kinds are {kinds}"
        message = f"{key}: unknown kind {context['tag']}{hint}"
    elif kind in _EXPECTED:
        message = f"{key}: expected {_EXPECTED[kind]}, not {str(error['input'])[:40]}"
    else:
        reason = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
        message = f"{key}: {reason.replace(' after validation', '')}"
    return document.error(location, message)


def _follow(model: type[BaseModel], path: Location) -> tuple[Location, type[BaseModel]]:
    """Returns an error's location, without the `kind` tags that pydantic adds, and its model."""
    location: list[str | int] = []
    choices: list[type[BaseModel]] = []
    for part in path:
        tagged = [choice for choice in choices if part in _kinds(choice)]
        if tagged:
            model, choices = tagged[0], []
            continue
        if isinstance(part, str):
            if len(choices) == 1:
                model = choices[0]
            field = model.model_fields.get(part)
            choices = list(_models(field.annotation)) if field else []
        location.append(part)
    return tuple(location), model


def _kinds(model: type[BaseModel]) -> tuple[Any, ...]:
    field = model.model_fields.get("kind")
    return get_args(field.annotation) if field else ()


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if (
        not get_args(annotation)
        and isinstance(annotation, type)
        and issubclass(annotation, BaseModel)
    ):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)
