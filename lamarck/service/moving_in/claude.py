"""Claude Code: `~/.claude`, and `~/.claude.json` for its servers."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from lamarck.knowledge.memory.notes import one_line
from lamarck.knowledge.skills import skill_format
from lamarck.knowledge.skills.skill_format import Skill
from lamarck.service.moving_in.belongings import Belongings, TheirNote, table, words
from lamarck.storage import instruction_files
from lamarck.storage.sensitive import is_secret
from lamarck.tools.workspace import project_root

TITLE, FOLDER = "Claude Code", ".claude"
MAX_STATE_BYTES = 64 * 1024 * 1024  # .claude.json also holds a history of prompts
NOT_IMPORTED = {
    ".credentials.json": "keys are never imported",
    "settings.json": "settings, permissions and hooks are not imported",
    "settings.local.json": "settings, permissions and hooks are not imported",
    "agents": "subagents are not imported",
    "output-styles": "output styles are not imported",
    "plugins": "plugins are not imported; give a plugin's folder to `lamarck skills install`",
}


def usual_folder(env: Mapping[str, str]) -> str:
    return env.get("CLAUDE_CONFIG_DIR") or f"~/{FOLDER}"


def read(folder: Path, workspace: Path) -> Belongings:
    found = Belongings()
    files = [folder / ".claude.json", *[folder.parent / ".claude.json"] * (folder.name == FOLDER)]
    state_file = next(filter(Path.exists, files), files[0])
    state = found.settings(state_file, json.loads, MAX_STATE_BYTES)
    for name in ("settings.json", "settings.local.json"):
        found.settings(folder / name, json.loads)
    found.add_servers(state.get("mcpServers"), state_file)
    projects = words(list(table(state, "projects")))
    for project in projects:
        found.add_servers(table(state, "projects", project).get("mcpServers"), state_file, project)
    if (folder.parent / ".git").exists() and not state_file.exists() and folder.parent != Path.home():
        for path in (folder / "CLAUDE.md", folder / "rules", folder.parent / ".mcp.json"):
            found.skip(path, "it belongs to its repository, and Lamarck reads it there")
    else:
        _instructions(found, folder)
    _memories(found, folder, [workspace, project_root(workspace), *map(Path, projects)])
    found.add_skills(folder / "skills")
    _commands(found, folder / "commands")
    for name, reason in NOT_IMPORTED.items():
        found.skip(folder / name, reason)
    return found


def _instructions(found: Belongings, folder: Path) -> None:
    for first in (folder / "CLAUDE.md", *sorted((folder / "rules").rglob("*.md"))):
        included = instruction_files.with_included(first)
        only_for = ", ".join(instruction_files.split_rule(found.text(first))[0])
        for file in included:
            if is_secret(file):
                found.skip(file, "it usually holds secrets")
                continue
            lines = []
            for line in found.text(file).split("\n"):
                is_one_word = len(line.lstrip("-* ").split()) == 1
                if not (is_one_word and set(instruction_files.mentioned(file, line)) & set(included)):
                    lines.append(line)
            start = len(found.notes)
            found.add_notes(file, "user", text="\n".join(lines))
            for number, note in enumerate(found.notes[start:] if only_for else (), start):
                found.notes[number] = TheirNote(f"For {only_for}: {note.text}", "user", file)


def _memories(found: Belongings, folder: Path, projects: list[Path]) -> None:
    """What Claude wrote by itself. A folder's name is its project's path, with a hyphen for every sign."""
    by_name = {re.sub(r"[^A-Za-z0-9]", "-", str(path)): path for path in projects}
    for memory in sorted(folder.glob("projects/*/memory")):
        files = sorted(memory.rglob("*.md"))
        if not (project := by_name.get(memory.parent.name)):
            if files:
                found.skip(memory, "its project is not known; run the import again in that project's folder")
            continue
        for file in files:
            fields, body = skill_format.split(found.text(file))
            if fields:  # one memory, with its reasons
                found.notes.append(TheirNote(body or fields.get("description", ""), "project", file, project))
                continue
            index = tuple(f"]({other.relative_to(memory).as_posix()})" for other in files)
            own = [line for line in body.split("\n") if not any(link in line for link in index)]
            found.add_notes(file, "project", project, "\n".join(own))


def _commands(found: Belongings, folder: Path) -> None:
    for file in sorted(folder.rglob("*.md")):
        fields, body = skill_format.split(found.text(file, skill_format.MAX_SKILL_BYTES))
        name = skill_format.slug(file.relative_to(folder).with_suffix("").as_posix())
        if name and body.strip():
            about = fields.get("description") or body.strip().split("\n")[0].lstrip("# ")
            found.commands.append(Skill(name, one_line(about), body, file, only_by_user=True))
        else:
            found.skip(file, "it has no name or no text")
