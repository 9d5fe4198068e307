"""What a run sends, what its trace says, and what is left of it later."""

import pytest

from lamarck.core.messages import UserMessage
from lamarck.core.session import Session
from lamarck.insights.traces import Traces
from lamarck.models.scripted import ScriptedModel, call
from lamarck.service.cron.pruning import prune
from lamarck.service.cron.silence import report_in
from tests.support.cron import a_world, settings  # noqa: F401
from tests.support.harness import calls_then

DRESSED = [
    "Nothing new today. [SILENT]",
    "[SILENT] - the backup is fine",
    'I checked.\n\n"[SILENT]"\n\nBye.',
    "一切正常【SILENT】。",
    "```\n\\[silent\\]\n```",
    "SILENT.",
]


def test_a_marker_with_anything_round_it_sends_nothing_unless_the_model_finds_news(world):
    def sent(answer, verdict):
        world.agent.model = ScriptedModel(lambda request: verdict)
        return report_in(answer, "Check the backup.", world.agent, Session())

    for verdict in ({"has_news": False}, "No JSON at all."):
        assert [sent(answer, verdict) for answer in DRESSED] == [""] * len(DRESSED)
    assert sent("The disk is full!\n\n**[SILENT]**", {"has_news": True}) == "The disk is full!"
    assert sent("The alarm is silent.", {"has_news": False}) == "The alarm is silent."


@pytest.mark.parametrize(
    ("answer", "state", "outcome"),
    [
        (DRESSED[0], "silent", "ok"),
        ("I tried.\n\n[BLOCKED] No key.", "failed", "failed"),
        ("The log says [BLOCKED] twice.", "ok", "ok"),
    ],
)
def test_the_record_and_the_trace_say_how_the_run_ended(world, answer, state, outcome):
    job, world.script = world.add(), lambda request: answer
    world.tick(hours=1)
    [run] = world.ticker.runs.of(job.id)
    assert (run.state, bool(world.delivered)) == (state, state != "silent") and run.output[:7] in answer
    root = Traces(world.home).newest(9)[-1]
    assert (root.name, root.outcome) == ("job", outcome)


@settings("keep_runs = 1")
def test_an_old_run_goes_with_its_conversation_trace_index_and_long_results(world):
    def count(table):
        return world.home.db.run(f"SELECT count(*) FROM {table}")[0][0]

    job, sizes = world.add("every 1h", target="", allow=["bash"]), []
    for hour in range(3):
        world.script = calls_then(call("bash", command=f"seq -f '%g,{hour}' 9000"), answer=f"Report {hour}.")
        world.tick(hours=1)
        world.recall.sync(Session())
        sizes.append([count(table) for table in ("sessions", "messages", "spans", "documents", "results")])
    assert sizes[0] == sizes[2] and all(sizes[0])
    assert world.transcripts.session_ids() == ["cron-1-3"]

    world.transcripts.append(Session(id="cron-1-3", kind="job", job=1), UserMessage("Why did it say that?"))
    released = Session(id="cron-1-0", kind="job", job=1)  # the first release promised to keep these
    world.transcripts.append(released, UserMessage("[Scheduled job]", "harness"))
    world.jobs.remove(job.id)
    prune(world.home)
    assert sorted(world.transcripts.session_ids()) == ["cron-1-0", "cron-1-3"]
    assert count("cron_conversations") == 0
