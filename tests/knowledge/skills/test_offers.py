"""The harness brings matching skills to the model. The model's words are scripted; the shell is real."""

import pytest

from lamarck.core.messages import ToolResult
from lamarck.core.session import Session
from lamarck.knowledge.skills import skill_offers
from lamarck.models.scripted import ScriptedModel, call
from tests.support.harness import calls_then
from tests.support.rig import assembled
from tests.support.skill_files import add_skill, put

ERROR = "error: REGION must be set before the export starts"
FAIL = call("bash", command=f"echo '{ERROR}'; exit 1")
PDF = (
    "Use this skill whenever the user wants to read or create PDF files: extracting text and tables, merging "
    "or splitting documents, rotating pages, adding watermarks, filling forms and making scans searchable."
)


@pytest.fixture
def build(home):
    folder = home.root / "skills"
    add_skill(folder, "deploy-site", "Use when asked to deploy or ship the site.", "Run make ship.")
    add_skill(folder, "write-changelog", "Use when asked to write the changelog.", "Newest first.")
    add_skill(folder, "pdf", PDF, "Use pypdf.")
    add_skill(folder, "backup", "备份数据库时使用。", "先停止写入。")
    add_skill(folder, "regional-export", "Use for regional exports.", f"Set REGION=eu, or:\n{ERROR}")

    def build(script=lambda request: "Done."):
        return assembled(home, ScriptedModel(script)).agent

    return build


def offers(session):
    return [message.text for message in session.messages if getattr(message, "source", "") == "harness"]


@pytest.mark.parametrize(
    ("asked", "body"),
    [
        ("Deploy the site.", "Run make ship."),
        ("Deploy it.", "Run make ship."),
        ("Could you ship the site to production before tomorrow's meeting?", "Run make ship."),
        ("Pull the prices out of last quarter's invoice PDF and total them by customer.", "Use pypdf."),
        ("Merge these scanned documents.", "Use pypdf."),
        ("请帮我备份数据库", "先停止写入。"),
    ],
)
def test_a_matching_skill_reaches_the_model_without_being_fetched(build, session, asked, body):
    agent = build()
    agent.run(asked, session)
    offer, human = agent.model.requests[0].messages
    assert body in offer.text and offer.source == "harness"
    assert human.text == asked


@pytest.mark.parametrize(
    "asked",
    [
        "What is the capital of Peru?",
        "Write a poem about autumn.",
        "Use metric units when I ask for a recipe.",
        "Is that camping site open in March?",
        "Read the config loader, find why the retry count is ignored on Windows, fix the bug, run the whole "
        "suite and create a branch with a short commit message.",
    ],
)
def test_nothing_is_offered_for_an_unrelated_request(build, session, asked):
    build().run(asked, session)
    assert offers(session) == []


def test_a_skill_is_offered_once_even_across_a_restart(build, session):
    with build() as agent:
        agent.run("Deploy the site.", session)
        agent.run("Deploy the site again.", session)
    resumed = Session(id=session.id, workspace=session.workspace)
    build().run("And deploy the site once more.", resumed)
    assert len(resumed.messages) == 7 and len(offers(resumed)) == 1


def test_a_skill_that_the_model_has_read_is_not_offered(build, session):
    agent = build(calls_then(call("skill", name="deploy-site")))
    agent.run("Hello.", session)
    agent.run("Deploy the site.", session)
    assert offers(session) == []


def test_a_skill_added_mid_conversation_is_offered_and_the_prefix_stays(build, home, session):
    agent = build()
    agent.run("Hello.", session)
    add_skill(home.root / "skills", "water-plants", "Use to water the plants.", "Ferns first.")
    agent.run("Water the plants.", session)
    before, after = agent.model.requests
    assert "Ferns first." in offers(session)[0]
    assert (after.system, after.tools) == (before.system, before.tools)
    assert after.messages[: len(before.messages)] == before.messages


def test_only_the_best_match_comes_whole_until_another_is_the_best(build, session):
    agent = build()
    agent.run("Write the changelog, then deploy and ship the site.", session)
    agent.run("Now write the changelog.", session)
    first, second = offers(session)
    assert "Run make ship." in first and "- write-changelog:" in first and "Newest first." not in first
    assert "Newest first." in second


def test_a_long_skill_is_offered_by_name(build, home, session):
    home.config_file.write_text("[skills]\noffer_chars = 5\n")
    build().run("Deploy the site.", session)
    assert offers(session) == [
        f"{skill_offers.BY_NAME}\n- deploy-site: Use when asked to deploy or ship the site."
    ]


def test_a_tool_error_brings_the_skill_that_mentions_it_once_and_after_every_result(build, session):
    def script(request):
        results = sum(isinstance(message, ToolResult) for message in request.messages)
        return {0: [FAIL, FAIL], 2: FAIL}.get(results, "Done.")

    build(script).run("Do the usual.", session)
    (offer,) = offers(session)
    assert "Set REGION=eu" in offer
    assert [m.outcome for m in session.messages[2:4]] == ["error", "error"]
    assert session.messages[4].text == offer


@pytest.mark.parametrize("command", [f"echo '{ERROR}'", "echo 'error: the disk quota is exceeded'; exit 1"])
def test_a_success_or_another_error_brings_nothing(build, home, session, command):
    scattered = "On error, stop.\nCheck the disk.\nMind the quota.\nIf time is exceeded, say so."
    add_skill(home.root / "skills", "long-jobs", "Use for long jobs.", scattered)
    build(calls_then(call("bash", command=command))).run("Do the usual.", session)
    assert "error:" in session.messages[2].text
    assert offers(session) == []


@pytest.mark.parametrize("value", ["true", '"True"', "yes # only by hand"])
def test_a_skill_that_only_the_user_may_start_is_kept_from_the_model(home, session, value):
    front = f"name: wipe\ndescription: Wipe the export.\ndisable-model-invocation: {value}"
    put(home.root / "skills" / "wipe", f"---\n{front}\n---\nSecret steps in {{baseDir}}.\n{ERROR}")
    parts = assembled(home, ScriptedModel(calls_then(FAIL, call("skill", name="wipe"))))
    parts.agent.run("wipe the export", session)
    assert "wipe" in parts.library.all() and "wipe" not in session.prefix.system
    assert offers(session) == [] and not any("Secret steps" in message.text for message in session.messages)
    parts.agent.model.script = calls_then(call("skill", name="wipe"))
    parts.agent.run("/wipe now", session)
    assert f"Secret steps in {home.root / 'skills' / 'wipe'}." in session.messages[-2].text
