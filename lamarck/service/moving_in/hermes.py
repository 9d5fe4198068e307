"""Hermes Agent: `~/.hermes`, or a profile's folder inside it."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from lamarck.knowledge.skills.skill_format import Skill, slug
from lamarck.service.moving_in.belongings import Belongings, table, words
from lamarck.tools.workspace import at_home

TITLE, FOLDER = "Hermes", ".hermes"
NOT_IMPORTED = {
    "auth.json": "keys are never imported",
    "mcp-tokens": "keys are never imported; use `lamarck mcp login`",
    "SOUL.md": "to keep this personality, copy the file into Lamarck's home",
    "state.db": "conversations are not imported",
    "cron/jobs.json": "jobs are not imported; use `lamarck cron add`",
    "plugins": "plugins are not imported",
}


def usual_folder(env: Mapping[str, str]) -> str:
    return env.get("HERMES_HOME") or f"~/{FOLDER}"


def read(folder: Path, workspace: Path) -> Belongings:
    import yaml

    found = Belongings()
    found.add_keys(folder / ".env")
    config = found.settings(folder / "config.yaml", yaml.safe_load)
    found.add_servers(config.get("mcp_servers"), folder / "config.yaml")
    for name, layer in (("USER.md", "user"), ("MEMORY.md", "memory")):
        file = folder / "memories" / name
        found.add_notes(file, layer, text=found.text(file) + "\n§\n")  # a file with one note has no § yet
    off = set(map(slug, words(table(config, "skills").get("disabled"))))
    manifest = found.text(folder / "skills" / ".bundled_manifest")
    shipped = {line.partition(":")[2].strip() for line in manifest.split("\n")}

    def why_not(skill: Skill) -> str:
        if skill.name in off:
            return "it is switched off in Hermes"
        if manifest and _digest(skill.file.parent) in shipped:
            return "it came with Hermes, and is unchanged; `lamarck skills install` takes it"
        return ""

    for name in ("skills", *words(table(config, "skills").get("external_dirs"))):
        found.add_skills(folder / at_home(name), why_not)
    for name, reason in NOT_IMPORTED.items():
        found.skip(folder / name, reason)
    for profile in sorted(folder.glob("profiles/*/")):
        found.skip(profile, "it is a profile; to import it, give its folder")
    return found


def _digest(folder: Path) -> str:
    """As the manifest has it: each file's relative path and then its bytes."""
    digest = hashlib.md5(usedforsecurity=False)
    try:
        for file in filter(Path.is_file, sorted(folder.rglob("*"))):
            digest.update(bytes(file.relative_to(folder)) + file.read_bytes())
    except OSError:
        return "unreadable"
    return digest.hexdigest()
