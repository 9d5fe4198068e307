"""A tool is a function, a description of its arguments, and an effect.

The effect is all the gate needs to know about a tool it has never seen.
"""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, get_type_hints

from pydantic import ConfigDict, ValidationError, create_model

from lamarck.core.errors import LamarckError
from lamarck.core.messages import Attachment, Json, ToolSpec
from lamarck.core.session import Session

Effect = Literal["read", "learn", "write", "execute"]
Action = Callable[[Json, Session], str]


@dataclass(frozen=True)
class Output:
    """What a tool returns when it has pictures or PDFs to show as well as text."""

    text: str
    attachments: tuple[Attachment, ...] = ()


Run = Callable[[Json, Session], str | Output]


def show_arguments(arguments: Json, session: Session) -> str:
    return json.dumps(arguments, ensure_ascii=False, indent=2, default=str)


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    effect: Effect
    validate: Callable[[Json], Json]
    run: Run
    preview: Action = show_arguments  # what a person is shown before approving a call
    refine: Callable[[Json, Session], Effect] | None = None  # for a tool whose calls differ in effect
    listed: bool = True  # an unlisted tool can be called, but its description is not in every request
    command: Action | None = None  # the shell command that a call amounts to, for the guards on `bash`
    reads_files: bool = False  # all that a call does is read at or under its `path` argument
    writes_file: bool = False  # all that a call does is change the file at its `path` argument
    text_argument: str = ""  # the argument that holds what such a call writes
    describe: Callable[[Session], str] | None = None  # for a description that differs between conversations

    def spec_for(self, session: Session) -> ToolSpec:
        return replace(self.spec, description=self.describe(session)) if self.describe else self.spec

    def effect_of(self, arguments: Json, session: Session) -> Effect:
        """What this one call would do. `effect` is the most that any call can."""
        return self.refine(arguments, session) if self.refine else self.effect

    @staticmethod
    def from_function(
        function: Callable[..., object], effect: Effect, *, preview: Action = show_arguments
    ) -> "Tool":
        """Name, docstring and type hints describe the tool. A `session` parameter is filled in by us."""
        hints = get_type_hints(function, include_extras=True)
        parameters = inspect.signature(function).parameters
        fields: dict[str, Any] = {
            name: (hints.get(name, Any), ... if parameter.default is parameter.empty else parameter.default)
            for name, parameter in parameters.items()
            if name != "session"
        }
        model = create_model(function.__name__, __config__=ConfigDict(extra="forbid"), **fields)

        def validate(arguments: Json) -> Json:
            try:
                return dict(model.model_validate(arguments))
            except ValidationError as error:
                raise LamarckError(f"Bad arguments: {explain(error)}") from None

        def run(arguments: Json, session: Session) -> str | Output:
            value = function(**arguments, **({"session": session} if "session" in parameters else {}))
            if isinstance(value, str | Output):
                return value
            return json.dumps(value, ensure_ascii=False, default=str)

        schema = model.model_json_schema()
        for part in (schema, *schema["properties"].values()):
            part.pop("title", None)  # they repeat the names, in every request
            if not part.get("default", True):  # an empty one says no more than that it is optional
                del part["default"]
        spec = ToolSpec(function.__name__, " ".join((function.__doc__ or "").split()), schema)
        return Tool(spec, effect, validate, run, preview)

    @staticmethod
    def from_schema(name: str, description: str, schema: Json, run: Run, effect: Effect) -> "Tool":
        def validate(arguments: Json) -> Json:
            import jsonschema  # slow to import, and only tools like this one need it

            try:
                jsonschema.validate(arguments, schema)
            except jsonschema.ValidationError as error:
                raise LamarckError(f"Bad arguments: {error.json_path}: {error.message}") from None
            return arguments

        return Tool(ToolSpec(name, description, schema), effect, validate, run)


def explain(error: ValidationError) -> str:
    """Pydantic's complaints on one line, without the values, which may be huge or secret."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"]]))
        for problem in error.errors()
    ).replace("Value error, ", "")
