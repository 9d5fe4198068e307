"""Scenario files: those that come with Lamarck, and those that people write."""

import hashlib
import json
from collections import Counter
from typing import get_args

import pytest
import tomlkit
import yaml

from lamarck.core.errors import LamarckError
from lamarck.learning.evaluation import scenarios

SHIPPED = scenarios.load()
MINE = {
    "name": "port",
    "kind": "Fact",
    "teach": ["Le café écoute sur le port 8080."],
    "test": "Which port?",
    "must": 8080,
    "good": "8080",
    "bad": "no",
}
YAML = yaml.safe_dump(MINE, allow_unicode=True, sort_keys=False).replace("'no'", "no")


def load(tmp_path, text, name="mine.yaml", encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return scenarios.load([tmp_path])


def test_every_scorer_passes_its_good_answer_and_fails_its_bad_one_and_silence():
    for scenario in SHIPPED:
        assert scenario.fault_in(scenario.good) == "", scenario.name
        assert scenario.fault_in(scenario.bad), scenario.name
        assert scenario.fault_in(""), scenario.name
        assert scenario.kind == "trap" or scenario.fault_in(scenario.test), f"{scenario.name} gives it away"


def test_what_the_person_said_is_never_taken_for_its_opposite():
    for scenario in SHIPPED:
        assert not any(scenario.is_inverted(turn.user) for turn in scenario.teach), scenario.name


def test_the_halves_have_the_same_mix_of_kinds_and_the_reported_one_stays_as_written():
    tune, report = (Counter(s.kind for s in SHIPPED if s.half == half) for half in ("tune", "report"))
    assert tune == report + report + report and set(report) == set(get_args(scenarios.Kind))
    assert (report.total(), report["trap"]) == (36, 12)
    reported = " ".join(sorted(s.name for s in SHIPPED if s.half == "report"))
    assert hashlib.sha256(reported.encode()).hexdigest()[:12] == "d318dd2380e4"


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.yaml", YAML, "utf-8"),
        ("a.YML", YAML.replace("\n", "\r\n"), "utf-8-sig"),
        ("a.yml", f"# Mine\n---\n{YAML}---\n", "utf-16"),
        ("a.json", json.dumps([MINE], indent="\t", ensure_ascii=False), "utf-8-sig"),
        ("a.json", json.dumps({"scenarios": [MINE]}), "ascii"),
        ("a.toml", tomlkit.dumps({"scenarios": [MINE]}), "utf-8"),
    ],
    ids=range(6),
)
def test_every_form_gives_the_same_scenario(tmp_path, name, text, encoding):
    (tmp_path / "._a.yaml").write_bytes(b"\0\5\26\7")  # macOS leaves these
    (found,) = load(tmp_path, text, name, encoding)
    assert (found.teach[0].user, found.must, found.bad) == (MINE["teach"][0], ["8080"], "no")


def test_what_is_listed_as_json_can_be_read_back(tmp_path):
    assert load(tmp_path, json.dumps([s.model_dump() for s in SHIPPED]), "all.json") == SHIPPED


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"must": "80(80"}, "not a regular expression"),
        ({"must": "(a{9999}){9999}"}, "more than 999 times"),
        ({"must": []}, "must: .*at least 1"),
        ({"must_not": "\bpip"}, "double the backslash"),
        ({"mustnot": "x"}, "mustnot: Extra"),
        ({"good": "9090"}, "`good` answer fails: it lacks 8080"),
        ({"bad": "8080"}, "`bad` answer passes"),
        ({"opposite": "not 8080"}, "together"),
        ({"opposite": "(", "good_lesson": "a", "bad_lesson": "b"}, "not a regular expression"),
        ({"opposite": "8080", "good_lesson": "8080", "bad_lesson": "not 8080"}, "matches the `good_lesson`"),
        ({"opposite": "never", "good_lesson": "8080", "bad_lesson": "not 8080"}, "does not match the `bad"),
        ({"teach": ["which PORT"]}, "not one that was taught"),
        ({"teach": [{"user": "a", "assistant": "b", "reads": {"../x": "c"}}]}, "reads.*should match"),
        ({"teach": [{"user": "a", "reads": {"x": "c"}}]}, "needs `assistant`"),
    ],
)
def test_a_faulty_scenario_is_refused_with_its_place(tmp_path, change, complaint):
    with pytest.raises(LamarckError, match=rf"mine\.json, scenario 2: .*{complaint}"):
        load(tmp_path, json.dumps([MINE | {"name": "fine"}, MINE | change]), "mine.json")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "holds no scenarios"),
        ("a: [", "cannot be read.*line 1"),
        (YAML + "must: x\n", "'must' is repeated"),
        (f"{YAML}---\n{YAML}", "already a scenario 'port'"),
        ("a: &a [x]\nb: *a", r"line 2 has a \*reference"),
        ("{a: " * 600, "cannot be read"),
        ("#" * 1_100_000, "over the limit"),
    ],
    ids=range(7),
)
def test_a_faulty_file_is_refused(tmp_path, text, complaint):
    with pytest.raises(LamarckError, match=complaint):
        load(tmp_path, text)


def test_a_pattern_that_would_hang_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(scenarios, "MATCH_SECONDS", 0.05)
    with pytest.raises(LamarckError, match="too slow"):
        load(tmp_path, json.dumps(MINE | {"must": "^(a|aa)+$", "good": "a" * 200 + "!"}), "slow.json")
