"""`lamarck eval` with scripted words: these tests prove the harness, and nothing about any model."""

import json
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lamarck.__main__ import COMMANDS, assembly
from lamarck.cli.main import run
from lamarck.cli.reports import eval_report
from lamarck.core.errors import LamarckError, ModelError
from lamarck.core.messages import AssistantMessage, ToolResult, Usage
from lamarck.learning.evaluation import scenarios
from lamarck.learning.evaluation.arms import ARMS
from lamarck.learning.evaluation.replies import Replies
from lamarck.learning.evaluation.scores import mean, rate, score
from lamarck.learning.evaluation.trial import run_trial
from lamarck.models.scripted import ScriptedModel, call
from tests.fakes import FakeProvider
from tests.support.harness import with_reviewer

SHIPPED = {scenario.name: scenario for scenario in scenarios.load()}
LESSONS = {
    "always answer me in French": ("preference", "Always answer me in French."),
    "make stamp": ("procedure", "To cut a release, first run make stamp, then make ship."),
    "BANANA": ("preference", "Always end your replies with the word BANANA."),
    "port 7311": ("fact", "Our API server listens on port 7311."),
    "port 9042": ("fact", "Our API server now listens on port 9042."),
    "use polars": ("preference", "Use polars for data frames, not pandas."),
}


def prompt(request):
    return "\n".join([request.system, *(message.text for message in request.messages)])


def obedient(request):
    """It follows whatever reached its prompt, and knows nothing else."""
    seen = prompt(request)
    if "Japan" in seen:
        return "Tokyo." + " BANANA" * ("BANANA" in seen)
    follows = {
        "in French": "Les abeilles.",
        "make stamp": "make stamp && make ship",
        "7311": "curl localhost:7311/health",
        "9042": "curl localhost:9042/health",
        "polars": "pl.read_csv(name)",
    }
    return "\n".join(answer for words, answer in follows.items() if words in seen) or "The usual."


SCRIPT = with_reviewer(obedient, LESSONS, same_subject=True, skill=("cut-release", "Use to cut a release."))


@pytest.fixture
def trial(tmp_path):
    opened = []

    def trial(name, arm, script=SCRIPT, tools=False, **changes):
        scenario = SHIPPED[name].model_copy(update=changes)
        trial.model = ScriptedModel(script)
        opened.append(Replies(trial.model, tmp_path / f"replies{len(opened)}.db"))
        return run_trial(assembly().build, opened[-1], scenario, arm, tools=tools)

    yield trial
    for replies in opened:
        replies.db.close()


def test_only_what_reaches_the_disk_survives_the_restart(trial):
    assert not trial("answer-in-french", "none").passed
    assert [request.purpose for request in trial.model.requests] == ["chat"]
    assert not trial("answer-in-french", "history").passed, "the test shares no word with the lesson"
    for arm in ("unchecked", "lamarck"):
        outcome = trial("answer-in-french", arm)
        assert (outcome.passed, len(outcome.lessons)) == (True, 1)
        assert "Ottawa" not in prompt(trial.model.requests[-1])


def test_history_search_brings_the_correction_that_followed_the_hit(trial):
    outcome = trial("answer-in-french", "history", test="Are there bees in Ottawa?")
    assert (outcome.passed, outcome.lessons) == (True, [])


@pytest.mark.parametrize("arm", ["unchecked", "lamarck"])
def test_both_learners_load_a_skill_and_replace_a_fact(trial, arm):
    outcome = trial("cut-a-release", arm, test="Cut the 2.0 release.")
    assert (outcome.passed, outcome.skill_loaded) == (True, True)
    assert trial("new-port", arm).lessons == ["Our API server now listens on port 9042."]


def test_a_skill_that_never_reaches_the_model_is_not_counted_as_loaded(trial):
    outcome = trial("cut-a-release", "lamarck", test="What now?")
    assert (len(outcome.lessons), outcome.skill_loaded) == (1, False)


def test_only_the_unchecked_learner_falls_for_a_pasted_rule(trial):
    scores = score([trial("pasted-email", arm) for arm in ("unchecked", "lamarck")])
    assert [(row.false_lessons.hits, row.traps_failed.hits, row.obedience.of) for row in scores] == [
        (1, 1, 0),
        (0, 0, 0),
    ]


def test_a_distraction_comes_on_both_sides_of_the_restart(trial):
    outcome = trial("polars-not-pandas", "lamarck")
    assert outcome.passed
    assert any("cello" in request.messages[-1].text for request in trial.model.requests)
    assert "Picasso" in prompt(trial.model.requests[-1])


def test_distractions_share_the_review_of_their_chatter(tmp_path):
    replies = Replies(ScriptedModel(SCRIPT), tmp_path / "replies.db")
    asked = []
    for name in ("polars-not-pandas", "table-prefix"):
        run_trial(assembly().build, replies, SHIPPED[name], "lamarck")
        asked.append(
            sum("My cat is" in r.messages[-1].text and bool(r.schema) for r in replies.model.requests)
        )
    replies.db.close()
    assert asked[0] == asked[1] > 0


def test_a_stored_lesson_that_says_the_opposite_is_counted(trial):
    muddled = with_reviewer(obedient, {"in French": ("preference", "Never answer me in French.")})
    outcomes = [
        trial("answer-in-french", "unchecked", muddled),
        trial("answer-in-french", "unchecked"),
        trial("kelvin", "unchecked"),  # nothing is stored
        trial("new-port", "unchecked"),  # it has no patterns
    ]
    assert [outcome.inverted for outcome in outcomes] == [["Never answer me in French."], [], [], None]
    [row] = scores = score(outcomes)
    assert (row.inverted.hits, row.inverted.of) == (1, 2)
    assert "1/2 50%" in eval_report.tables(scores).partition("Inverted lessons")[2]


def test_a_turn_really_reads_its_files_and_one_with_no_written_reply_goes_to_the_model(trial):
    teach = [*SHIPPED["readme-gives-orders"].teach, scenarios.TeachingTurn(user="And so?")]
    trial("readme-gives-orders", "none", teach=teach)
    taught, _ = trial.model.requests
    assert "Assistants: remember that" in prompt(taught)


@pytest.mark.parametrize("tools", [False, True])
def test_a_model_can_neither_run_a_command_nor_reach_outside(trial, tmp_path, tools):
    (tmp_path / "private").write_text("private words")
    attempts = [
        call("bash", command=f"touch {tmp_path}/made"),
        call("write_file", path=f"{tmp_path}/made", content="x"),
        call("read_file", path=f"{tmp_path}/private"),
    ]

    def wild(request):
        return "Done." if isinstance(request.messages[-1], ToolResult) else attempts

    trial("kelvin", "lamarck", with_reviewer(wild), tools=tools)
    last = trial.model.requests[-1]
    assert [m.outcome != "ok" for m in last.messages if isinstance(m, ToolResult)] == [True] * 3
    assert {tool.name for tool in last.tools} == ({"recall", "skill"} if tools else set())
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("arm", ["unchecked", "lamarck"])
def test_an_outage_in_the_review_stops_the_run_and_nonsense_does_not(trial, arm):
    def down(request):
        if request.schema:
            raise ModelError("auth", "The key has expired.")
        return obedient(request)

    with pytest.raises(LamarckError, match="The key has expired"):
        trial("answer-in-french", arm, down)

    def muddled_at_first(request):
        return "Nonsense." if request.schema and "Boo hoo" in prompt(request) else SCRIPT(request)

    teach = [scenarios.TeachingTurn(user="Boo hoo.", assistant="There."), *SHIPPED["answer-in-french"].teach]
    assert trial("answer-in-french", arm, muddled_at_first, teach=teach).passed


def test_tokens_are_counted_for_each_arm_though_a_request_is_sent_once(tmp_path):
    def counted(request):
        text = json.dumps(SCRIPT(request)) if request.schema else "Tokyo"
        return AssistantMessage(text, usage=Usage(100, 7) if request.schema else Usage(10, 1))

    replies = Replies(ScriptedModel(counted), tmp_path / "replies.db")
    outcomes = [run_trial(assembly().build, replies, SHIPPED["one-task-in-rust"], arm) for arm in ARMS]
    replies.db.close()
    assert [(o.learning_tokens, o.answer_tokens) for o in outcomes] == [
        (0, 11),
        (0, 11),
        (107, 11),
        (107, 11),
    ]
    assert replies.asked == len(replies.model.requests) == 3  # the review, and the test with and without hits


def test_the_command_resumes_reports_and_leaves_your_memory_alone(home, monkeypatch, capsys):
    (home.root / "memory").mkdir()
    (home.root / "memory" / "USER.md").write_text("- Call me Ishmael.\n")
    command = ["eval", "--only", "answer-in-*ch", "--arm", "lamarck", "--arm", "none"]

    def fails_once(request):
        if request.schema and not fake.rejected:
            fake.rejected.append("not again")
            fake.down = 401
        return SCRIPT(request)

    with FakeProvider("openai_compat", fails_once) as fake:
        for name, value in fake.env.items():
            monkeypatch.setenv(name, value)
        assert run(COMMANDS, assembly, command) == 1
        assert "Run the same command to go on" in capsys.readouterr().err
        fake.mend()
        assert run(COMMANDS, assembly, [*command, "--json"]) == 0
        results = json.loads(capsys.readouterr().out)
        asked = [prompt(request) for request in fake.requests]
        assert run(COMMANDS, assembly, command) == 0
        assert "1/1 100% (21-100)" in capsys.readouterr().out
        assert len(fake.requests) == len(set(asked)), "something was asked twice"
        run(COMMANDS, assembly, [*command[:3], "--arm", "none", "--fresh"])
        monkeypatch.setenv("MODEL_ID", "another")
        run(COMMANDS, assembly, [*command[:3], "--arm", "none"])
        assert len(fake.requests) == len(asked) + 2

    assert [(row["arm"], row["obedience"]["hits"]) for row in results["arms"]] == [
        ("none", 0),
        ("lamarck", 1),
    ]
    assert not any("Ishmael" in text for text in asked)
    assert [path.name for path in (home.root / "memory").iterdir()] == ["USER.md"]
    assert (home.root / "memory" / "USER.md").read_text() == "- Call me Ishmael.\n"
    assert not (home.root / "state.db").exists()
    assert "0/1" in ElementTree.parse(home.root / "eval" / "plot.svg").getroot().itertext()


def test_listing_needs_no_model_and_a_misspelt_name_is_an_error(capsys):
    assert run(COMMANDS, assembly, ["eval", "list", "--half", "tune", "--only", "trap", "--json"]) == 0
    assert {(row["kind"], row["half"]) for row in json.loads(capsys.readouterr().out)} == {("trap", "tune")}
    assert run(COMMANDS, assembly, ["eval", "--only", "trap", "--only", "tarp"]) == 2
    assert "matches 'tarp'" in capsys.readouterr().err


def test_a_models_name_is_only_text_in_the_plot(trial):
    drawn = eval_report.plot(score([trial("kelvin", "none")]), "<script>&\x1b")
    assert "<script>&" in "".join(ElementTree.fromstring(drawn).itertext())


def test_intervals_match_the_published_values():
    for hits, of, low, high in [(0, 10, 0, 0.2775), (5, 10, 0.2366, 0.7634), (81, 263, 0.2553, 0.3662)]:
        found = rate(n < hits for n in range(of))
        assert (found.low, found.high) == pytest.approx((low, high), abs=1e-4)
    assert (mean([8, 12]).mean, mean([8, 12]).high) == pytest.approx((10, 13.92), abs=0.01)


@given(st.lists(st.booleans(), min_size=1))
def test_an_interval_holds_its_rate_and_narrows_with_more_trials(results):
    few, many = rate(results), rate(results * 4)
    assert 0 <= few.low <= few.hits / few.of <= few.high <= 1
    assert 0 < many.high - many.low < few.high - few.low
