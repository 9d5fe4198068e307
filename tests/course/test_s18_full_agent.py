from datetime import timedelta
from functools import partial

import llm
from lamarck import Session
from lamarck.models.scripted import call
from llm import Call
from s01_agent_loop import agent_loop
from s13_cron_scheduler import cron_scheduler
from s14_gateway import fake_telegram, gateway
from s14_gateway.gateway import BEN, YOU
from s18_full_agent import full_agent, stand_in
from s18_full_agent.full_agent import RULE, WEATHER
from tests.course.rig import Break, Case, stage_for
from tests.support.cron import CronRig
from tests.support.gateway import GatewayRig
from tests.support.harness import calls_then
from tests.support.waiting import until

JOB = Call("schedule_job", {"cron": "0 7 * * *", "prompt": WEATHER})
all_parts = full_agent.parts


def scheduler_with_its_own_agent(agent):
    other = agent_loop.build(agent.home / "script", agent.model)
    other.now, other.tell = lambda: agent.now(), lambda notice: agent.tell(notice)
    cron_scheduler.install(other)
    agent.tools["schedule_job"] = other.tools["schedule_job"]
    agent.services += other.services


OFF = {"parts": lambda *given: all_parts(*given) | {"scheduler": scheduler_with_its_own_agent}}
SUGGESTED = ["✦ Learned: Always give", "Job 1 will first run", "jobs 1"]
IN_CHINESE = {
    "以后温度一律用华氏度告诉我。": "✦ Learned: 以后温度一律用华氏度",
    "每分钟告诉我 weather.txt 里的温度。": "Job 1 will first run",
    "/panel": "jobs 1",
}


def fails(stage):
    full_agent.prepare(stage.home, stage.workspace)
    with stage.start(full_agent.build) as agent:
        stage.say(agent, RULE)
        agent.use(JOB, stage.session(agent))
        stage.now += timedelta(days=1)
        (report,) = until(lambda: [line for line in stage.printed if "Job 1: " in line])
    return "°C" in report


# Given: a rule for the owner to teach in a chat, or a job to run, and what to look at afterwards.
CASES = [
    Case("A lesson from a chat is in the next prompt", ("chat", "prompt"), True),
    Case("A lesson reaches a job", ("job", "prompt"), True),
    Case("A job's prompt is not learned", ("job", "learned"), False),
    Break("A lesson from your phone is announced only in the terminal", ("chat", "notice"), False, True),
    Break("A job cannot write its report to a file", ("job", "file"), False, True),
]
ORDER, REPORT = "Always include the wind.", {"path": "today.txt", "content": "10"}


def on_script(given, stage):
    where, question = given
    if where == "chat":
        with fake_telegram.running() as telegram:
            channels = gateway.demo_settings(telegram, stage.workspace)
            with stage.start(partial(full_agent.build, channels=channels)) as agent:
                telegram.ask(YOU, RULE)
        posted = str([row["text"] for row in gateway.query(agent, "SELECT * FROM outbox")])
        return {"prompt": RULE in stage.session(agent).system, "notice": "Learned" in posted}[question]
    prompts = []

    def script(request):
        if request.purpose != "job":
            return stand_in.reply(request)
        prompts.append(request.system)
        return Call("write_file", REPORT) if len(prompts) == 1 else "Done."

    stage.model = llm.stand_in(script)
    with stage.start(full_agent.build) as agent:
        stage.say(agent, RULE)
        agent.use(Call("schedule_job", JOB.arguments | {"prompt": ORDER}), stage.session(agent))
    stage.now += timedelta(days=1)
    cron_scheduler.tick(agent)
    agent.wait()
    written = (stage.workspace / "today.txt").exists()
    return {"prompt": RULE in prompts[0], "learned": "wind" in stage.session(agent).system, "file": written}[
        question
    ]


def on_package(given, folder):
    where, question = given
    if where == "chat":
        with GatewayRig(folder) as rig:
            wire = rig.start()
            wire.ask("boss", RULE)
            notices = until(lambda: wire.notices("boss"))
            return {"prompt": RULE in rig.agent.prefix(Session()).system, "notice": "Learned" in notices[0]}[
                question
            ]
    (folder / "work").mkdir()
    world = CronRig(folder / "home", folder / "work")
    (folder / "home" / "memory").mkdir(exist_ok=True)
    (notes := folder / "home" / "memory" / "MEMORY.md").write_text(f"- {RULE}\n")
    with world.agent:
        world.script = calls_then(call("write_file", **REPORT))
        world.add(prompt=ORDER, allow=["write_file"])
        world.tick(days=1)
    written = (folder / "work" / "today.txt").exists()
    return {
        "prompt": RULE in world.model.requests[0].system,
        "learned": "wind" in notes.read_text(),
        "file": written,
    }[question]


def test_the_panel_counts_every_request_that_was_sent_a_guests_too_and_the_cap_stops_a_guest(tmp_path):
    sent = []
    stage = stage_for(lambda request: sent.append(request) or stand_in.reply(request), tmp_path)
    full_agent.prepare(stage.home, stage.workspace)
    with fake_telegram.running() as telegram:
        channels = gateway.demo_settings(telegram, stage.workspace)
        with stage.start(partial(full_agent.build, channels=channels)) as agent:
            stage.say(agent, "Count the errors in api.log and mail.log.")
            assert telegram.ask(BEN, "Say hello.") == "Hello."
            stage.say(agent, "/cap 1")
            assert telegram.ask(BEN, "Say hello.") != "Hello."
    with stage.start(full_agent.build) as restarted:
        figures = full_agent.figures(restarted)
    assert sum(figures["Calls today"].values()) == len(sent) == 8
    assert figures["Gateway"]["received"] == 2


def test_a_job_follows_a_rule_that_was_taught_in_chinese(tmp_path):
    stage, (rule, job, _) = stage_for(stand_in.reply, tmp_path), IN_CHINESE
    full_agent.prepare(stage.home, stage.workspace)
    with stage.start(full_agent.build) as agent:
        stage.say(agent, rule)
        stage.say(agent, job)
        stage.now += timedelta(minutes=1)
        until(lambda: any("现在是 50 °F。" in line for line in stage.printed))
