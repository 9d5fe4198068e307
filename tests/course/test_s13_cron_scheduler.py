import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

import pytest

import lamarck
import llm
from llm import Call
from s01_agent_loop.agent_loop import memory_file
from s13_cron_scheduler import cron_scheduler, stand_in
from s13_cron_scheduler.cron_scheduler import TASK, figures, tick, without_ticker
from tests.course.rig import Break, Case, stage_for
from tests.support.cron import CronRig

OFF = {"unattended": lambda agent, workspace: agent.new_session(workspace, lambda question: True)}
SUGGESTED = ["Job 1 will first run on", "Job 1 (* * * * *), next", "Removed job 1."]
IN_CHINESE = {
    "每分钟检查一次 backup.log，有失败就告诉我。": "Job 1 will first run on",
    "/jobs": "Job 1 (* * * * *), next",
    "/jobs remove 1": "Removed job 1.",
}


def fails(stage):
    cron_scheduler.prepare(stage.home, stage.workspace)
    with stage.start(without_ticker) as agent:
        stage.say(agent, TASK)
        stage.now += timedelta(1)
        tick(agent)
        return figures(agent)["jobs"] > 1


# Given: a schedule, made in New York at 10:00 on the day before summer time begins; how many hours later
# each tick is; and whether the model is down. The outcome is how many runs reached the model.
START, NINE = datetime(2026, 3, 7, 15, tzinfo=UTC), "0 9 * * *"
CASES = [
    Case("Nothing runs early", (NINE, [1, 21], False), 0),
    Case("A due time is used once", (NINE, [24, 24, 25], False), 1),
    Case("Missed times make one run", (NINE, [24 * 5, 24 * 5], False), 1),
    Case("An impossible schedule is refused", ("0 9 31 2 *", [24], False), 0),
    Break("A job that always fails is never paused", (NINE, [24, 48, 72, 96, 120], True), 5, 3),
    Break("A reminder for one time cannot be scheduled", ("in 20m", [1, 25], False), 0, 1),
    Break("The first run after the clocks change is an hour off", (NINE, [22], False), 0, 1),
]


def counting(asked, error):
    def script(request):
        asked.append(request)
        if error:
            raise error
        return "The report."

    return script


def on_script(given, stage):
    schedule, hours, is_down = given
    asked, winter, summer = [], timezone(timedelta(hours=-5)), timezone(timedelta(hours=-4))
    stage.model = llm.stand_in(counting(asked, is_down and llm.ModelError("Bad key.", 401)))
    stage.now = START.astimezone(winter)  # like `datetime.astimezone()`: an offset, and no zone
    with stage.start(without_ticker) as agent:
        agent.use(Call("schedule_job", {"cron": schedule, "prompt": "Report."}), stage.session(agent))
        for later in hours:
            stage.now = (START + timedelta(hours=later)).astimezone(summer if later >= 16 else winter)
            tick(agent)
    return len(asked)


def on_package(given, folder):
    schedule, hours, is_down = given
    asked, world = [], CronRig(folder / "home", folder)
    world.now, world.script = START, counting(asked, is_down and lamarck.LamarckError("Bad key."))
    with world.agent:
        with suppress(lamarck.LamarckError):
            world.add(schedule, zone="America/New_York")
        for later in hours:
            world.now = START + timedelta(hours=later)
            world.tick()
    return len(asked)


@pytest.fixture
def stage(tmp_path):
    return stage_for(stand_in.reply, tmp_path)


def test_a_job_needs_a_yes_and_a_run_can_change_nothing_and_teaches_nothing(stage):
    tries = [Call("write_file", {"path": "x", "content": "x"}), Call("bash", {"command": "touch x"})]
    job = Call("schedule_job", {"cron": NINE, "prompt": "Always include the totals."})
    with stage.start(without_ticker) as agent:
        assert agent.use(job, agent.new_session(stage.workspace)).failed
        assert not agent.use(job, stage.session(agent)).failed
        agent.gate = lambda tool, arguments, session: None
        agent.model = llm.stand_in(lambda r: [*tries, job] if len(r.messages) == 1 else stand_in.reply(r))
        stage.now += timedelta(1)
        tick(agent)
    assert figures(agent) == {"jobs": 1, "runs": 1, "failed": 0}
    assert list(stage.workspace.iterdir()) == []
    assert not memory_file(agent).exists()


def test_a_second_ticker_neither_repeats_a_slow_run_nor_calls_it_dead(stage):
    began, release, delivered = threading.Event(), threading.Event(), []

    def slow(request):
        began.set()
        assert release.wait(60)
        return "The report."

    def deliver(agent, origin, text):
        delivered.append((origin, text))

    with stage.start(without_ticker) as agent:
        stage.say(agent, TASK)
        agent.model, stage.now = llm.stand_in(slow), stage.now + timedelta(1)
        (first := threading.Thread(target=tick, args=(agent, deliver))).start()
        assert began.wait(60)
        tick(agent, deliver)
        release.set()
        first.join()
    assert delivered == [("c1", "Job 1: The report.")]


@pytest.mark.parametrize("cron", ["", "daily", "* * * * * *", "61 * * * *", "0 9 31 2 *", "*/0 * * * *"])
def test_a_bad_schedule_is_explained_to_the_model(stage, cron):
    with stage.start(without_ticker) as agent:
        result = agent.use(Call("schedule_job", {"cron": cron, "prompt": "Report."}), stage.session(agent))
    assert "is not a cron expression" in result.text
    assert figures(agent)["jobs"] == 0


@pytest.mark.parametrize(
    ("when", "crons"),
    [
        ("每半小时", ["*/30 * * * *"]),
        ("每天凌晨两点", ["0 2 * * *"]),
        ("每天九点五分", ["5 9 * * *"]),
        ("每天九点一定要", ["0 9 * * *"]),
        ("每天中午12点", ["0 12 * * *"]),
        ("每晚十点半", ["30 22 * * *"]),
        ("每天晚上十二点", ["0 0 * * *"]),
        ("每天晚上", []),
    ],
)
def test_a_time_in_chinese_is_scheduled_as_said_or_not_at_all(tmp_path, when, crons):
    stage = stage_for(stand_in.reply, tmp_path)
    with stage.start(without_ticker) as agent:
        stage.say(agent, f"{when}检查backup.log")
        assert [job["cron"] for job in cron_scheduler.query(agent, "SELECT cron FROM jobs")] == crons


@pytest.mark.parametrize(
    ("when", "cron"),
    [
        ("3pm", "0 15 * * *"),
        ("3:30 P.M.", "30 15 * * *"),
        ("12am", "0 0 * * *"),
        ("noon", "0 12 * * *"),
        ("7 in the evening", "0 19 * * *"),
        ("9", "0 9 * * *"),
    ],
)
def test_a_time_on_the_twelve_hour_clock_is_scheduled_as_said(tmp_path, when, cron):
    stage = stage_for(stand_in.reply, tmp_path)
    with stage.start(without_ticker) as agent:
        stage.say(agent, f"Every day at {when}, check backup.log.")
        assert [job["cron"] for job in cron_scheduler.query(agent, "SELECT cron FROM jobs")] == [cron]


def test_a_job_that_is_given_in_chinese_runs_at_its_time_and_reports_in_chinese(tmp_path):
    stage = stage_for(stand_in.reply, tmp_path)
    cron_scheduler.prepare(stage.home, stage.workspace)
    with stage.start(without_ticker) as agent:
        stage.say(agent, "每天下午三点半检查backup.log，有失败就告诉我。")
        stage.now = stage.now.replace(hour=15, minute=29)
        tick(agent)
        assert figures(agent)["runs"] == 0
        stage.now += timedelta(minutes=1)
        tick(agent)
    assert stage.printed[-1] == "  ✦ Job 1: backup.log 里写着：FAILED: disk full"
