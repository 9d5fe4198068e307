"""OpenClaw: `~/.openclaw`, and the agent's workspace that its settings name."""

from collections.abc import Mapping
from pathlib import Path

from lamarck.knowledge.skills.skill_format import Skill, slug
from lamarck.service.moving_in.belongings import Belongings, table, words
from lamarck.tools.workspace import at_home

TITLE, FOLDER = "OpenClaw", ".openclaw"
MAX_SETTINGS_BYTES = 256 * 1024
NOT_IMPORTED = {
    "credentials": "keys are never imported",
    "agents": "conversations and keys are not imported",
    "cron/jobs.json": "jobs are not imported; use `lamarck cron add`",
}
NOT_IMPORTED_FROM_WORKSPACE = {
    "SOUL.md": "to keep this personality, copy the file into Lamarck's home",
    **dict.fromkeys(
        ("AGENTS.md", "IDENTITY.md", "TOOLS.md", "HEARTBEAT.md", "BOOTSTRAP.md"),
        "it tells OpenClaw how to run; add what you need with `lamarck memory add`",
    ),
}
DAILY_LOG = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*.md"


def usual_folder(env: Mapping[str, str]) -> str:
    profile = env.get("OPENCLAW_PROFILE", "default")
    return env.get("OPENCLAW_STATE_DIR") or f"~/{FOLDER}" + f"-{profile}" * (profile != "default")


def read(folder: Path, workspace: Path) -> Belongings:
    import json5

    found, file = Belongings(), folder / "openclaw.json"
    found.add_keys(folder / ".env")
    config = found.settings(file, json5.loads, MAX_SETTINGS_BYTES)
    found.add_servers(table(config, "mcp").get("servers"), file)
    if any("$include" in part for part in (config, *(table(config, key) for key in config))):
        found.skip(file, "the files that it names with $include are not read")
    named = words(table(config, "agents", "entries", "main").get("workspace"))
    named += words(table(config, "agents", "defaults").get("workspace"))
    # In a copy of the folder, the settings still name the place where it used to be.
    places = [folder / at_home(name.rpartition(f"{FOLDER}/")[2]) for name in named]
    theirs = next(filter(Path.is_dir, [*places, folder / "workspace"]), folder)

    found.add_notes(theirs / "USER.md", "user")
    found.add_notes(theirs / ("MEMORY.md" if (theirs / "MEMORY.md").exists() else "memory.md"), "memory")
    logs = set((theirs / "memory").rglob(DAILY_LOG))
    for page in sorted(set((theirs / "memory").rglob("*.md")) - logs):
        found.add_notes(page, "memory")
    if logs:
        found.skip(theirs / "memory", f"its daily logs ({len(logs):,}) are history, not standing notes")

    entries = table(config, "skills", "entries")
    off = {slug(name) for name in entries if table(entries, name).get("enabled") is False}

    def why_not(skill: Skill) -> str:
        return "it is switched off in OpenClaw" if skill.name in off else ""

    extra = (folder / at_home(name) for name in words(table(config, "skills", "load").get("extraDirs")))
    shared = [folder.parent / ".agents" / "skills"] * (folder.name == FOLDER)
    for skills in dict.fromkeys(
        [theirs / "skills", theirs / ".agents/skills", *shared, folder / "skills", *extra]
    ):
        found.add_skills(skills, why_not)
    for name, reason in NOT_IMPORTED.items():
        found.skip(folder / name, reason)
    for name, reason in NOT_IMPORTED_FROM_WORKSPACE.items():
        found.skip(theirs / name, reason)
    for other in sorted(set(folder.glob("workspace*/")) - {theirs}):
        found.skip(other, "it is another agent's workspace; to import it, give its folder")
    return found
