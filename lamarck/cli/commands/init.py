"""`lamarck init`: choose a model. The choice goes in config.toml, and the key in the home's `.env`."""

import argparse
import getpass
import re
from pathlib import Path

from lamarck.cli.app import App, stdin_is_terminal
from lamarck.cli.commands import config
from lamarck.cli.terminal.output import say, warn
from lamarck.core.errors import LamarckError
from lamarck.models import local
from lamarck.models.presets import PRESETS
from lamarck.models.settings import ModelSettings, NoModel, resolve_endpoint
from lamarck.storage.home import Home
from lamarck.storage.text import read_text, write_atomically

USUAL_SERVER = "http://127.0.0.1:8080/v1"
# A choice is a provider, and the server if that is not its usual one.
CHOICES: dict[str, tuple[str, str | None]] = {name: (name, None) for name in PRESETS} | {
    f"{name}-cn": (name, preset.mainland_url) for name, preset in PRESETS.items() if preset.mainland_url
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--provider", choices=CHOICES, help="with this, no question is asked")
    parser.add_argument("--model", metavar="ID")
    parser.add_argument("--base-url", metavar="URL")
    parser.set_defaults(action=init)


def init(app: App) -> None:
    args, home = app.args, app.home
    if args.provider:
        provider, base_url = CHOICES[args.provider]
        _save(home, provider, args.model, args.base_url or base_url)
    elif args.model or args.base_url:
        given = {"id": args.model, "base_url": args.base_url}
        _save_checked(home, {name: value for name, value in given.items() if value})
    elif stdin_is_terminal():
        try:
            _interview(app)
        except EOFError:
            raise LamarckError("Stopped. Nothing was saved.") from None
    else:
        config.save(home, ModelSettings, {})
    say(f"Home: {home.root}")
    try:
        endpoint = resolve_endpoint(app.open_home())
    except NoModel as missing:
        return warn(home.hint(str(missing)))
    say(f"Model: {endpoint.origin} at {endpoint.base_url}")
    if endpoint.preset.starts_server:
        for problem in local.problems(endpoint):
            warn(problem)
        if local.is_hub_name(endpoint.model):
            say("Its first use downloads it from huggingface.co, which may be several gigabytes.")
    if overriding := [name for name in ("LLM_PROVIDER", "MODEL_ID", "LLM_BASE_URL") if name in home.env]:
        warn(f"{', '.join(overriding)} from the environment or a .env file will beat config.toml.")
    return say(home.hint("`lamarck doctor` checks it. `lamarck` starts a conversation."))


def _interview(app: App) -> None:
    home = app.home
    names = {str(number): name for number, name in enumerate(CHOICES, 1)}
    for number, name in names.items():
        say(f"  {number}. {name}{' (an account in mainland China)' if CHOICES[name][1] else ''}")
    choice = ""
    while choice not in CHOICES:
        answer = input("Provider (a number or a name): ").strip().lower()
        choice = names.get(answer, answer)
    provider, base_url = CHOICES[choice]
    preset = PRESETS[provider]
    if preset.starts_server:
        _save(home, provider, _ask("A .gguf file, or a hub name", preset.default_model), None)
        return
    base_url = base_url if preset.base_url else _ask("Server", USUAL_SERVER)
    model = _ask("Model id", preset.default_model)
    key_name = (*preset.key_names, "LLM_API_KEY")[0]
    if_empty = "keep the one you have" if key_name in home.env else "skip"
    key = getpass.getpass(f"{key_name} (not shown; Enter to {if_empty}): ").strip()
    if key and not re.fullmatch(r"[!-&(-\[\]-~]+", key):
        raise LamarckError("That key holds a space, a quote or a character that is not ASCII. Copy it again.")
    if key:
        _save_key(home, key_name, key)
    _save(home, provider, model, base_url)
    if key_name != "LLM_API_KEY" and "LLM_API_KEY" in (env := app.open_home().env):
        where = env.file_of("LLM_API_KEY") or "the environment"
        warn(f"LLM_API_KEY would be sent to {provider} in place of {key_name}. Remove it from {where}.")


def _ask(question: str, default: str) -> str:
    while not (answer := input(f"{question}{f' [{default}]' if default else ''}: ").strip() or default):
        pass
    return answer


def _save(home: Home, provider: str, model: str | None, base_url: str | None) -> None:
    _save_checked(home, {"provider": provider, "id": model, "base_url": base_url})


def _save_checked(home: Home, values: dict[str, str | None]) -> None:
    if values.get("base_url") and not re.match(r"https?://\S+$", values["base_url"] or ""):
        raise LamarckError(f"The server must be an address like {USUAL_SERVER}. config.toml is as it was.")
    if (model := values.get("id") or "").lower().endswith(".gguf") and Path(model).is_file():
        values["id"] = str(Path(model).absolute())  # Lamarck will be started in other folders
    config.save(home, ModelSettings, values)


def _save_key(home: Home, name: str, key: str) -> None:
    path = home.root / ".env"
    with home.writing():
        path.touch(mode=0o600)
        path.chmod(0o600)  # a file that was already there is about to hold a key
        others = re.sub(rf"(?m)^[ \t]*(?:export )?{name}[ \t]*=.*\n?", "", read_text(path).plain).rstrip()
        write_atomically(path, f"{others}\n{name}='{key}'\n".lstrip().encode(errors="replace"))
