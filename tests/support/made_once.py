"""What is slow to make and comes out the same each time, so that a process of tests makes it once.

Describing its tools is two thirds of the cost of building an agent, and the tests build thousands. Each HTTP
client would read the system's certificates, which takes as long again.
"""

import os
from copy import deepcopy
from functools import cache
from typing import get_args

import httpcore2
import pydantic

from lamarck.core import tools

MODELS = {}
REAL_SSL_CONTEXT = httpcore2.default_ssl_context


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


@cache
def _ssl_context(*variables, **options):
    return REAL_SSL_CONTEXT(**options)


def share_between_tests():
    tools.create_model = _create_model
    httpcore2.default_ssl_context = lambda **options: _ssl_context(
        os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"), **options
    )
