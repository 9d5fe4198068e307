"""l1: two tools that keep work out of the conversation: `exec` and `edit`."""

from lamarck.core.toolbox import Group
from lamarck.core.tools import Tool
from lamarck.recipes.full import Full
from lamarck.teamwork.editor import Editor, EditorSettings

SETTINGS = (EditorSettings,)


def attach(parts: Full) -> None:
    def scripts() -> list[Tool]:
        from lamarck.guard.exec_tool import exec_tool

        return [exec_tool(parts.agent, parts.permissions)]

    editor = Editor(parts.agent, parts.home, parts.permissions)
    summary = "run a Python, shell or JavaScript script in place of many calls"
    parts.agent.tools.add_group(Group("scripts", summary, ("script", "exec", "脚本"), scripts, ["exec"]))
    summary = "change a file by describing the change, without reading it"
    parts.agent.tools.add_group(
        Group("editor", summary, ("editor", "refactor", "重构", "编辑器"), lambda: [editor.tool()], ["edit"])
    )
