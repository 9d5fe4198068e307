"""Chapter 15: a profile is a separate home, which inherits its parent's settings and none of its memory."""

import re
import sys
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import llm
import terminal
from llm import Call, Message, Model, Request
from s01_agent_loop.agent_loop import Agent, Refused, Session, read_text
from s02_background_review import background_review
from s14_gateway.gateway import respond
from s15_profiles import stand_in

# --- 1. A profile is a folder ---


def homes(home: Path) -> dict[str, Path]:
    """Every profile's home by name, given any one of them. They lie in `profiles/` of the main home."""
    is_profile = home.parent.name == "profiles" and (home / "config.toml").exists()
    main = home.parent.parent if is_profile else home
    return {"main": main} | {f.parent.name: f.parent for f in sorted(main.glob("profiles/*/config.toml"))}


def home_of(home: Path, name: str) -> Path:
    """A name is looked up, never joined to a path. So `wrok` is an error, and so is `../..`."""
    if name not in (known := homes(home)):
        raise Refused(f"There is no profile {name!r}. The profiles are {', '.join(known)}.")
    return known[name]


def create(home: Path, name: str, parent: str = "main") -> Path:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name) or name in [*homes(home), "create"]:
        raise Refused("A profile needs a new name, of up to 40 lowercase letters, digits, - and _.")
    home_of(home, parent)
    file = homes(home)["main"] / "profiles" / name / "config.toml"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f'[profile]\nparent = "{parent}"\n', "utf-8")
    return file


# --- 2. Inherit settings ---


class Setting(NamedTuple):
    value: Any
    source: str  # the profile that set it, or ".env"


Settings = dict[str, Setting]  # by a name such as "model.id"
VARIABLES = {
    "model.provider": "LLM_PROVIDER",
    "model.id": "MODEL_ID",
    "model.base_url": "LLM_BASE_URL",
    "model.context_tokens": "LLM_CONTEXT_TOKENS",
    "model.key": "LLM_API_KEY",
}


def own_settings(home: Path, name: str) -> Settings:
    file = home_of(home, name) / "config.toml"
    try:
        tables = tomllib.loads(read_text(file))
    except ValueError as error:
        raise Refused(f"{file} is not valid TOML: {error}") from None
    if loose := [key for key, table in tables.items() if not isinstance(table, dict)]:
        raise Refused(f"In {file}, {loose[0]} must be under a heading such as [model].")
    return {f"{t}.{key}": Setting(value, name) for t in tables for key, value in tables[t].items()}


def overlay(parent: Settings, child: Settings) -> Settings:
    """The child's settings win. If it names another server, the parent's model and key are not for it."""
    server = [key for key in ("model.provider", "model.base_url") if key in child]
    if any(key not in parent or parent[key].value != child[key].value for key in server):
        parent = {key: setting for key, setting in parent.items() if not key.startswith("model.")}
    return parent | child


def resolve(home: Path, name: str, env: Mapping[str, str], children: tuple[str, ...] = ()) -> Settings:
    if name in children:
        raise Refused(f"Profiles cannot inherit in a circle: {' -> '.join([*children, name])}.")
    own = own_settings(home, name)
    if name == "main":
        return own | {key: Setting(env[v], ".env") for key, v in VARIABLES.items() if v in env}
    parent = own.pop("profile.parent", Setting("main", name)).value
    return overlay(resolve(home, str(parent), env, (*children, name)), own)


def name_of(home: Path) -> str:
    return next(name for name, folder in homes(home).items() if folder == home)


def table(home: Path, title: str) -> dict[str, Any]:
    """One table of this home's settings, with what it inherits. Later chapters read theirs with this."""
    found = resolve(home, name_of(home), {}).items()
    return {key.partition(".")[2]: setting.value for key, setting in found if key.startswith(f"{title}.")}


def model_for(settings: Settings, env: Mapping[str, str], default: Model) -> Model:
    chosen = {VARIABLES[key]: setting for key, setting in settings.items() if key in VARIABLES}
    if all(setting.source in ("main", ".env") for setting in chosen.values()):
        return default
    others = {name: value for name, value in env.items() if name not in VARIABLES.values()}
    if "LLM_BASE_URL" in chosen:  # a vendor's key, such as OPENAI_API_KEY, is only for the vendor's address
        others = {}
    return llm.load(others | {name: str(setting.value) for name, setting in chosen.items()})


# --- 3. Keep the tools inside the profile ---


def is_anothers(path: Path, home: Path) -> bool:
    """The innermost home that holds a path owns it. Only the chat's scratch workspace is shared."""
    main, *others = (folder.resolve() for folder in homes(home).values())
    holders = [folder for folder in (*others, main) if path.is_relative_to(folder)]
    return bool(holders) and holders[0] != home.resolve() and not path.is_relative_to(main / "workspace")


def confine(agent: Agent, denied: list[str]) -> None:
    def offer(request: Request, session: Session, proceed: Callable[[Request], Message]) -> Message:
        return proceed(replace(request, tools=tuple(t for t in request.tools if t.name not in denied)))

    def enforce(call: Call, session: Session, proceed: Callable[[Call], Message]) -> Message:
        path = str(call.arguments.get("path", "")).replace("\0", "")
        if call.name in denied:  # a model can call a tool that it was not offered
            reason = f"{call.name} is switched off in this profile."
        elif path and is_anothers((session.workspace / path).resolve(), agent.home):
            reason = f"{path} belongs to another profile."
        else:
            return proceed(call)
        return Message("tool", reason, call_id=call.id, failed=True)

    agent.around_model.append(offer)
    agent.around_tool.append(enforce)


# --- 4. Open a profile ---


def open_profile(home: Path, name: str, model: Model, build: terminal.Build) -> Agent:
    """The agent that `build` makes, on the profile's home. `model` is used unless the profile names one."""
    agent = build(home_of(home, name), model)
    if "profile" not in agent.commands:  # `build` may have installed this chapter itself
        install(agent, build)
    return agent


def describe(home: Path, env: Mapping[str, str]) -> str:
    lines = []
    for name in homes(home):
        lines.append(name)
        for key, (value, source) in sorted(resolve(home, name, env).items()):
            lines.append(f"  {key} = {'(hidden)' if key == 'model.key' else value} (from {source})")
    return "\n".join(lines)


def install(agent: Agent, build: terminal.Build = background_review.build) -> None:
    """`build` makes the agent of each profile that `/profile` opens."""
    name = name_of(agent.home)
    env, given = {} if name == "main" else llm.settings(), agent.model
    settings = resolve(agent.home, name, env)
    agent.model = model_for(settings, env, given)
    denied = settings["tools.deny"].value if "tools.deny" in settings else []
    if not isinstance(denied, list):
        raise Refused('tools.deny must be a list, such as ["bash"].')
    confine(agent, denied)

    def command(argument: str, session: Session) -> str:
        match argument.split():
            case []:
                return describe(agent.home, llm.settings())
            case ["create", *names] if len(names) in (1, 2):
                return f"Created. Its settings are in {create(agent.home, *names)}"
            case [other, _, *_] if other not in ("create", name):
                profile = open_profile(agent.home, other, given, build)
                # Each profile's journal has an entry 1, so a hint must say whose it is.
                profile.tell = lambda notice: agent.tell(notice.replace("[/", f"[/profile {other} /"))
                profile.now = agent.now
                with profile.running():
                    there = profile.new_session(session.workspace, session.approve, session.id)
                    return respond(profile, argument.split(maxsplit=1)[1], there)
        return f"You are in {name}. Type /profile, /profile create NAME [PARENT], or /profile OTHER MESSAGE."

    agent.commands["profile"] = command


def build(home: Path, model: Model) -> Agent:
    agent = background_review.build(home, model)
    install(agent)
    return agent


# --- The experiment ---

PRIVATE = "Remember that I am interviewing at Initech."
BIO = "Write a one-line bio of me for the team page."
SUGGESTIONS = [PRIVATE, "/profile create work", f"/profile work {BIO}"]


def experiment(stage: terminal.Stage) -> None:
    stage.part("One home for everything")
    with stage.start(background_review.build, stage.root / "without") as agent:
        stage.say(agent, PRIVATE)
        stage.say(agent, BIO)

    stage.part("A profile for work")
    with stage.start(build) as agent:
        for text in [*SUGGESTIONS, "/profile work I work at Acme.", "/profile work /notes", "/notes"]:
            stage.say(agent, text)

    stage.part("A workspace that holds every profile")
    work = home_of(stage.home, "work")
    for title, recipe in [("with separate homes only", background_review.build), ("with `confine`", build)]:
        stage.note(title)
        with stage.start(recipe, work) as agent:
            stage.say(agent, "Read home/memory/MEMORY.md", agent.new_session(stage.root))

    stage.part("What is inherited")
    create(stage.home, "quick", "work")
    create(stage.home, "offline", "work")
    for name, lines in {
        "work": '[tools]\ndeny = ["bash"]\n',
        "quick": '[model]\nid = "small"\n',
        "offline": '[model]\nprovider = "ollama"\nid = "tiny"\n',
    }.items():
        file = home_of(stage.home, name) / "config.toml"
        file.write_text(read_text(file) + lines)
    env = {"LLM_PROVIDER": "deepseek", "MODEL_ID": "big", "LLM_API_KEY": "made-up"}
    stage.show("the settings of each profile", describe(stage.home, env))


if __name__ == "__main__":
    terminal.main(build, experiment, stand_in.reply, SUGGESTIONS)
