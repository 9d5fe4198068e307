"""Steps in a fixed order, each of which can use what the earlier ones made.

They share one dictionary. A step's value is put there under its name, and a step that fails puts nothing
there, so a later one that needs it fails too and is never run on a blank. A prompt that names nothing
in the dictionary is shown all of it.
"""

import json
from collections.abc import Callable, MutableMapping, Sequence
from dataclasses import dataclass
from string import Formatter
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from lamarck.core.errors import Cancelled, LamarckError, Postponed
from lamarck.teamwork.flow.flow import Flow

Context = dict[str, Any]
INPUT = ("input", "text", "task")  # a chain that is given text has it under each of these names
SO_FAR = "{prompt}\n\nThe task, and the results of the steps so far:\n\n{values}"


class Outcome(dict[str, Exception]):
    """The errors by step, so it is empty if all went well."""

    context: Context
    output: Any = None  # the last step's value


@dataclass(frozen=True)
class Step:
    name: str
    action: str | Callable[[Flow, Context], Any]  # a prompt with {name} in it, or any function
    shape: Any = None  # of a prompt's answer


@dataclass(frozen=True)
class Chain:
    steps: Sequence[Step]
    on_error: Literal["stop", "continue"] = "stop"

    def __post_init__(self) -> None:
        names = [step.name for step in self.steps]
        if len(set(names)) < len(names):
            raise LamarckError("Two steps have one name, so one would overwrite the other. Rename it.")
        if self.on_error not in ("stop", "continue"):
            raise LamarckError('on_error must be "stop" or "continue".')

    def run(self, flow: Flow, context: Context | str) -> Outcome:
        """Fill in `context`, and return the errors by step. After a stop it holds what was done before."""
        if isinstance(context, str):
            context = dict.fromkeys(INPUT, context)
        if not isinstance(context, MutableMapping):
            raise LamarckError(f"A chain's input is text or a dictionary, and not {type(context).__name__}.")
        errors = Outcome()
        for step in self.steps:
            if flow.session.cancel.is_set():
                raise Cancelled
            try:
                context[step.name] = _perform(step, flow, context)
            except (Cancelled, Postponed):  # neither is the step's fault, and the next would meet it too
                raise
            except Exception as error:
                context.pop(step.name, None)  # or a value from an earlier run would pass for this one's
                if self.on_error == "stop":
                    raise LamarckError(f"The chain stopped at {step.name!r}: {error}") from error
                errors[step.name] = error
        errors.context, errors.output = context, context.get(self.steps[-1].name) if self.steps else None
        return errors

    async def arun(self, flow: Flow, context: Context | str) -> Outcome:
        return await flow.on_thread(lambda flow: self.run(flow, context))


class PromptFormatter(Formatter):
    """`str.format`, with JSON for whatever is not text. Braces inside a value stay as they are."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, str) or format_spec:
            return format(value, format_spec)
        return json.dumps(to_jsonable_python(value, fallback=str), ensure_ascii=False)


def _perform(step: Step, flow: Flow, context: Context) -> Any:
    if not isinstance(step.action, str):
        return flow.settled(step.action(flow, context))
    try:
        prompt = PromptFormatter().vformat(step.action, (), context)
    except (KeyError, IndexError, ValueError, AttributeError) as missing:
        raise LamarckError(f"Its prompt cannot be filled in: {missing!r}. Write {{{{ for a brace.") from None
    if context and all(field is None for _, field, _, _ in Formatter().parse(step.action)):
        prompt = SO_FAR.format(prompt=prompt, values=_listed(context))
    return flow.generate(prompt, step.shape)


def _listed(context: Context) -> str:
    first = context.get(INPUT[0])
    shown = {name: value for name, value in context.items() if name not in INPUT[1:] or value is not first}
    as_text = PromptFormatter().format_field
    return "\n\n".join(f"<{name}>\n{as_text(value, '')}\n</{name}>" for name, value in shown.items())
