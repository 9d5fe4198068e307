"""From a made tool's source to its description and schema, without running any of it."""

import ast

from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json, ToolSpec

TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "dict": "object"}
MAX_DESCRIPTION_CHARS = 500


def parse(text: str, what: str) -> ast.Module:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise LamarckError(f"{what} is not valid Python: {error}.") from None


def spec_of(name: str, source: str) -> ToolSpec:
    functions = [node for node in parse(source, "The source").body if isinstance(node, ast.FunctionDef)]
    if len(found := [function for function in functions if function.name == "run"]) != 1:
        raise LamarckError("The source must define one plain function named run.")
    description = " ".join((ast.get_docstring(found[0]) or "").split())
    if not 0 < len(description) <= MAX_DESCRIPTION_CHARS:
        raise LamarckError(f"run needs a docstring of up to {MAX_DESCRIPTION_CHARS} characters.")
    given = found[0].args
    if given.posonlyargs or given.kwonlyargs or given.vararg or given.kwarg:
        raise LamarckError("run takes plain parameters only: no *, / or **.")
    schema = {
        "type": "object",
        "properties": {parameter.arg: _schema(parameter) for parameter in given.args},
        "required": [parameter.arg for parameter in given.args[: len(given.args) - len(given.defaults)]],
        "additionalProperties": False,
    }
    return ToolSpec(name, description, schema)


def _schema(parameter: ast.arg) -> Json:
    match parameter.annotation:
        case ast.Name(kind) if kind in TYPES:
            return {"type": TYPES[kind]}
        case ast.Subscript(ast.Name("list"), ast.Name(kind)) if kind in TYPES:
            return {"type": "array", "items": {"type": TYPES[kind]}}
    raise LamarckError(f"Annotate {parameter.arg} as {', '.join(TYPES)}, or a list[...] of one of those.")
