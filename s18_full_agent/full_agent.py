"""Chapter 18: chapters 1 to 17 in one agent that the terminal, the gateway and the ticker all call."""

import io
import re
import sys
from collections.abc import Mapping
from datetime import timedelta
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.panel import Panel
from rich.table import Table

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import llm
import terminal
from llm import Message, Model
from s01_agent_loop import agent_loop
from s01_agent_loop.agent_loop import Agent
from s02_background_review import background_review
from s03_skills import skills
from s04_memory_system import memory_system
from s05_skill_lifecycle import skill_lifecycle
from s10_insights import insights
from s11_error_recovery import error_recovery
from s12_comprehensive import comprehensive
from s12_comprehensive.comprehensive import Parts, Rule
from s13_cron_scheduler import cron_scheduler
from s14_gateway import fake_telegram, gateway
from s15_profiles import profiles
from s16_agent_teams import agent_teams
from s17_mcp_plugin import mcp_plugin
from s18_full_agent import stand_in

# --- 1. Read the figures from what is stored ---

Figures = dict[str, dict[str, int]]


def figures(agent: Agent) -> Figures:
    """Nothing is counted in memory, so the figures survive a restart and include other processes' work."""
    today = insights.totals(agent, "purpose", days=1)
    return {
        "Learned": {
            "notes": len(memory_system.all_notes(agent)),
            "skills": len(skills.library(agent)),
            "archived": len(skill_lifecycle.archived(agent)),
            "journal entries": len(background_review.entries(agent)),
        },
        "Calls today": {row.name: row.calls for row in today},
        "Tokens today": {row.name: row.tokens for row in today},
        "Scheduler": cron_scheduler.figures(agent),
        "Gateway": gateway.figures(agent),
    }


# --- 2. Draw the panel ---


def panel(agent: Agent) -> str:
    grid = Table.grid(padding=(0, 2))
    for title, counts in figures(agent).items():
        grid.add_row(title, ", ".join(f"{name} {count:,}" for name, count in counts.items()) or "none")
    Console(file=(drawn := io.StringIO()), width=80, color_system=None, markup=False).print(
        Panel(grid, title=f"{agent.now():%a %d %b %H:%M}")
    )
    return drawn.getvalue()


def add_panel(agent: Agent) -> None:
    agent.commands["panel"] = lambda argument, session: panel(agent)


# --- 3. Six more parts on chapter 12's agent ---


def add_recovery(agent: Agent) -> None:
    """Only the main profile has the fallback. Another may use a local model so that nothing is sent out."""
    is_main = profiles.name_of(agent.home) == "main"
    error_recovery.install(agent, None if is_main else error_recovery.Recovery(fallbacks=[]))


def parts(recipe: terminal.Build, channels: Mapping[str, str] | None) -> Parts:
    """`recipe` builds the agent of another profile. `channels` are the gateway's settings."""
    return comprehensive.PARTS | {
        "recovery": add_recovery,
        "scheduler": partial(cron_scheduler.install, deliver=gateway.deliver),
        "gateway": partial(gateway.install, settings=channels),
        "profiles": partial(profiles.install, build=recipe),
        "subagents": agent_teams.install,
        "mcp": mcp_plugin.install,
        "panel": add_panel,
    }


RULES = [
    *comprehensive.RULES,
    Rule("profiles", "recovery", "it chooses the model, and removes tools before a request is counted"),
]


def build(home: Path, model: Model, channels: Mapping[str, str] | None = None) -> Agent:
    """Only one agent may read your bot's messages, so no channel opens unless `channels` is given."""
    return comprehensive.assemble(home, model, parts(build, channels), RULES)


def build_with_your_channels(home: Path, model: Model) -> Agent:
    return build(home, model, llm.settings())


# --- The experiment ---

RULE = "Always give me temperatures in Fahrenheit."
WEATHER = "tell me the temperature in weather.txt."
SUGGESTIONS = [RULE, f"Every minute, {WEATHER}", "/panel"]


def prepare(home: Path, workspace: Path) -> None:
    (workspace / "weather.txt").write_text("10 °C (50 °F), light rain\n")
    agent_teams.prepare(home, workspace)
    mcp_plugin.prepare(home, workspace)


def experiment(stage: terminal.Stage) -> None:
    def phone(text: str) -> str:
        stage.out(f"  phone    {text}")
        stage.held = notices = list[str]()  # the review's thread may finish before the answer is printed
        answer = telegram.ask(gateway.YOU, text)
        stage.out("  lamarck  " + answer.replace("\n", "\n" + " " * 11))
        if not re.search(r"/approve \d+$", answer):
            agent.wait()
        stage.held = None
        for notice in notices:
            stage.notice(notice)
        return answer

    prepare(stage.home, stage.workspace)
    stage.part("A chat bot that learns, and a separate script for the morning")
    with stage.start(comprehensive.build, stage.root / "bot") as agent:
        stage.say(agent, RULE)
    with stage.start(agent_loop.build, stage.root / "script") as agent:
        session = agent.new_session(stage.workspace, purpose="job")
        stage.note(f"the script's message: {agent.run(Message('harness', WEATHER.capitalize()), session)}")

    with fake_telegram.running() as telegram:
        channels = gateway.demo_settings(telegram, stage.workspace)
        with stage.start(partial(build, channels=channels)) as agent:
            stage.part("One agent: taught on Telegram, and asked there for a job")
            phone(RULE)
            if asked := re.search(r"/approve \d+$", phone(f"Every morning at 7, {WEATHER}")):
                phone(asked[0] if asked.string.startswith("schedule_job") else "No.")
            stage.note("the next morning")
            stage.now += timedelta(days=1)
            stage.out(f"  lamarck  {telegram.read(gateway.YOU, 600 * figures(agent)['Scheduler']['jobs'])}")

            stage.part("The same agent in the terminal, with subagents and an MCP server")
            stage.say(agent, agent_teams.QUESTION)
            stage.say(agent, mcp_plugin.WHERE, stage.session(agent, allow=["mcp__shop__order_status"]))

    stage.part("The panel, after a restart")
    with stage.start(build) as agent:
        stage.say(agent, "/panel")


if __name__ == "__main__":
    terminal.main(build_with_your_channels, experiment, stand_in.reply, SUGGESTIONS, prepare)
