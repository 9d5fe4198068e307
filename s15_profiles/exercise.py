"""Exercises for chapter 15. Write the two functions, then run this file. It says what is still wrong."""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import llm
import terminal
from s15_profiles import profiles, stand_in
from s15_profiles.profiles import Settings


def overlay(parent: Settings, child: Settings) -> Settings:
    """The settings of a profile, given those of its parent and its own.

    The child's settings win. If it sets `model.provider` or `model.base_url` to something other than the
    parent's, it inherits no setting that starts with `model.`. Each value is in `settings[name].value`.
    """
    raise NotImplementedError("overlay")


def check(settings: Settings) -> None:
    """Raise a ValueError that names any setting that this chapter does not know.

    It knows `profile.parent`, `tools.deny`, and the keys of `profiles.VARIABLES`.
    """
    raise NotImplementedError("check")


def add_profile(stage: terminal.Stage, name: str, parent: str, lines: str) -> None:
    file = profiles.create(stage.home, name, parent)
    file.write_text(file.read_text() + lines)


ENV = {"LLM_PROVIDER": "deepseek", "MODEL_ID": "big", "LLM_API_KEY": "paid"}
# A profile's [model] table, then the provider, the model and the key that its agent must use.
MODELS = {
    "quick": ('id = "small"', "deepseek small paid"),
    "same": ('provider = "deepseek"', "deepseek big paid"),
    "offline": ('provider = "ollama"\nid = "tiny"', "ollama tiny none"),
    "friend": ('base_url = "http://127.0.0.1:8080/v1"\nid = "tiny"', "none tiny none"),
}


def write_the_inheritance(stage: terminal.Stage) -> Iterator[str]:
    """Write the inheritance"""

    def load(env: Mapping[str, str]) -> llm.Model:
        """A model that answers with the settings that it was loaded from, and its tools."""
        used = " ".join(env.get(name, "none") for name in ENV)
        return llm.stand_in(lambda r: {"lessons": []} if r.form else f"{used}|{[t.name for t in r.tools]}")

    with (
        patch.object(profiles, "overlay", overlay),
        patch.multiple(llm, load=load, settings=ENV.copy),
        stage.start(profiles.build) as agent,
    ):
        add_profile(stage, "work", "main", '[tools]\ndeny = ["bash"]\n')
        for name, (table, wanted) in MODELS.items():
            add_profile(stage, name, "work", f"[model]\n{table}\n")
            used, _, tools = stage.say(agent, f"/profile {name} Hello.").partition("|")
            if used != wanted:
                yield f"The provider, model and key of {name} should be {wanted!r}, and are {used!r}."
            if "bash" in tools:
                yield f"{name} has bash, which its parent denies."


def mend_the_misspelt_setting(stage: terminal.Stage) -> Iterator[str]:
    """Fix the problem: a misspelt setting is ignored"""
    read = profiles.own_settings

    def read_and_check(home: Path, name: str) -> Settings:
        check(settings := read(home, name))
        return settings

    with patch.object(profiles, "own_settings", read_and_check), stage.start(profiles.build) as agent:
        for name, lines, mistake in [
            ("good", '[tools]\ndeny = ["bash"]\n', ""),
            ("key", '[tools]\ndeni = ["bash"]\n', "tools.deni"),
            ("table", '[modle]\nprovider = "ollama"\n', "modle.provider"),
        ]:
            add_profile(stage, name, "main", lines)
            try:
                stage.say(agent, f"/profile {name} /notes")
                if mistake:
                    yield f"A profile with {mistake} was opened."
            except ValueError as error:
                if not mistake or mistake not in str(error):
                    yield f"The profile with {mistake or 'no mistake'} was refused with: {error}"


TASKS = [write_the_inheritance, mend_the_misspelt_setting]

if __name__ == "__main__":
    terminal.grade(TASKS, stand_in.reply)
