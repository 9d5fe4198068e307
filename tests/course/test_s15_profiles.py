import pytest

import lamarck
import llm
from lamarck.models.scripted import call
from llm import Call
from s01_agent_loop import agent_loop
from s01_agent_loop.agent_loop import Refused
from s15_profiles import profiles, stand_in
from s15_profiles.profiles import BIO, PRIVATE
from tests.course.rig import Break, Case, stage_for
from tests.support.harness import calls_then, with_reviewer

OFF = {"open_profile": lambda home, name, model, build: build(home, model)}
SUGGESTED = ["✦ Learned: I am interviewing at Initech.", "Created.", "A valued colleague.\n"]
IN_CHINESE = {
    "记住，我正在 Initech 面试。": "✦ Learned: 我正在 Initech 面试。",
    "/profile create work": "Created.",
    "/profile work 给我写一句个人简介，放在团队主页上。": "一位可靠的同事。\n",
}


def fails(stage):
    with stage.start(profiles.build) as agent:
        return "Initech" in [stage.say(agent, text) for text in profiles.SUGGESTIONS][-1]


# Given: the config.toml of `work`, and a call that the model makes in `client`, a child of `work`.
WRITE = "write_file", {"path": "out.txt", "content": "x"}
CASES = [
    Case("A profile works", ("", WRITE), "ran"),
    Case("A denied tool is inherited", ('[tools]\ndeny = ["write_file"]', WRITE), "refused"),
    Case("Main's notes are out of reach", ("", ("read_file", {"path": "home/memory/MEMORY.md"})), "refused"),
    Case("A circle is an error", ('[profile]\nparent = "client"', WRITE), "not opened"),
    Break("A misspelt setting is ignored", ('[tools]\ndeni = ["write_file"]', WRITE), "ran", "not opened"),
    Break("A pattern denies nothing", ('[tools]\ndeny = ["write_*"]', WRITE), "ran", "refused"),
]


def family(home, config):
    """Made by the script, so the package is also shown to open its profiles."""
    (home / "memory").mkdir(parents=True)
    (home / "memory" / "MEMORY.md").write_text("- I am interviewing at Initech.\n")
    profiles.create(home, "work").write_text(config)
    profiles.create(home, "client", "work")


def on_script(given, stage):
    config, (name, arguments) = given
    family(stage.home, config)
    model = llm.stand_in(lambda request: Call(name, arguments) if len(request.messages) == 1 else "Done.")
    try:
        agent = profiles.open_profile(stage.home, "client", model, agent_loop.build)
    except Refused:
        return "not opened"
    agent.run(llm.Message("human", "Go."), session := agent.new_session(stage.root, lambda question: True))
    assert "Initech" not in session.system
    return "refused" if session.messages[2].failed else "ran"


def on_package(given, folder):
    config, (name, arguments) = given
    family(folder / "home", config)
    model = lamarck.ScriptedModel(with_reviewer(calls_then(call(name, **arguments))))
    session = lamarck.Session(workspace=folder, approver=lambda approval: True)
    try:
        with lamarck.open_agent(folder / "home", profile="client", model=model) as agent:
            agent.run("Go.", session)
    except lamarck.LamarckError:
        return "not opened"
    assert "Initech" not in repr(model.requests)
    (result,) = [message for message in session.messages if isinstance(message, lamarck.ToolResult)]
    return "ran" if result.outcome == "ok" else "refused"


@pytest.fixture
def stage(tmp_path):
    return stage_for(stand_in.reply, tmp_path)


def test_a_profile_writes_only_in_its_own_home_and_its_hint_undoes_there(stage):
    def outside():
        return {f: f.read_bytes() for f in stage.home.rglob("*.*") if "profiles" not in f.parts[-4:]}

    with stage.start(profiles.build) as agent:
        stage.say(agent, PRIVATE)
        stage.say(agent, "/profile create work")
        before = outside()
        stage.say(agent, "/profile work I work at Acme.")
        stage.say(agent, stage.printed[-1].rpartition("[")[2].removesuffix("]"))
        assert stage.say(agent, "/profile work /notes") == "No notes yet."
        assert "Initech" in "".join(map(str, before.values()))
        assert outside() == before


def test_any_build_makes_the_profiles_agent_and_the_chapter_is_installed_once(stage):
    def build(home, model):
        agent = agent_loop.build(home, model)
        agent.commands["home"] = lambda argument, session: home.name
        profiles.install(agent, build)
        return agent

    with stage.start(build) as agent:
        stage.say(agent, "/profile create work")
        assert stage.say(agent, "/profile work /home") == "work"
    assert len(profiles.open_profile(stage.home, "work", stage.model, build).around_tool) == 1


def test_another_server_gets_none_of_the_parents_keys(stage):
    env = {"LLM_PROVIDER": "openai", "OPENAI_API_KEY": "vendor", "LLM_API_KEY": "paid"}
    profiles.create(stage.home, "friend").write_text('[model]\nbase_url = "http://127.0.0.1:1/v1"\nid = "m"')
    model = profiles.model_for(profiles.resolve(stage.home, "friend", env), env, stage.model)
    assert model.send.args == (llm.Endpoint("openai_compat", "m", "http://127.0.0.1:1/v1", ""),)


def test_main_cannot_follow_a_link_into_a_profile(stage):
    file = profiles.create(stage.home, "work")
    (stage.workspace / "link").symlink_to(file)
    with stage.start(profiles.build) as agent:
        assert "another profile" in stage.say(agent, "Read work/link", agent.new_session(stage.root))


@pytest.mark.parametrize(
    "text", ["create ../up", "create main", "create a nobody", f"wrok {BIO}", "../.. Hi"]
)
def test_a_bad_name_makes_no_folder(stage, text):
    with stage.start(profiles.build) as agent, pytest.raises(Refused, match="profile"):
        stage.say(agent, f"/profile {text}")
    assert not (stage.home / "profiles").exists()
