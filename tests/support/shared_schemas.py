"""Describing its tools is two thirds of the cost of building an agent, and the tests build thousands."""

from copy import deepcopy
from typing import get_args

import pydantic

from lamarck.core import tools

MODELS = {}


def _identity(hint):
    """Two classes may have one name, so a class stands for itself."""
    return hint if isinstance(hint, type) else repr(hint), *map(_identity, get_args(hint))


def _create_model(name, /, **fields):
    config = fields.pop("__config__")
    key = name, repr((config, fields)), *(_identity(hint) for hint, _ in fields.values())
    if key not in MODELS:
        model = pydantic.create_model(name, __config__=config, **fields)
        schema = model.model_json_schema()
        model.model_json_schema = lambda: deepcopy(schema)
        MODELS[key] = model
    return MODELS[key]


def describe_each_tool_once():
    tools.create_model = _create_model
