"""A skill that only a job uses must not look abandoned."""

from lamarck.learning.references import Source
from lamarck.models.scripted import ScriptedModel
from lamarck.recipes import scheduling
from lamarck.recipes.learner import learner_parts
from lamarck.recipes.resident import resident
from lamarck.service.cron_jobs import Jobs
from tests.harness import echo


def test_the_shipped_curator_is_told_what_the_jobs_say(home, session, monkeypatch):
    parts, jobs = learner_parts(home, ScriptedModel(echo)), Jobs(home)
    monkeypatch.setattr(scheduling, "learner_parts", lambda *_: parts)
    with resident(home, parts.agent.model):
        jobs.add(jobs.draft("@yearly", "Use year-end.", session))
        sources = [source for referrer in parts.curator.referrers for source in referrer()]
    assert Source("the job 1", "Use year-end.") in sources
