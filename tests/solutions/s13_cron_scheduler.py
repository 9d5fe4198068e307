from datetime import datetime

from s13_cron_scheduler.cron_scheduler import SCHEMA, next_time, query, transaction


def claim(agent, job, after=None):
    due = next_time(job["cron"], after or agent.now()).timestamp()
    with transaction(agent.home / "cron.db", SCHEMA) as db:
        if db.execute("UPDATE jobs SET due = ? WHERE id = ?", (due, job["id"])).rowcount == 0:
            return None
        values = job["id"], agent.now().isoformat()
        return db.execute("INSERT INTO runs (job, time) VALUES (?, ?)", values).lastrowid


def is_paused(agent, job, latest=3):
    runs = query(agent, "SELECT state FROM runs WHERE job = ? ORDER BY id DESC LIMIT ?", job["id"], latest)
    return sum(run["state"] in ("failed", "interrupted") for run in runs) >= 3


WRONG = {
    "claim": lambda agent, job: claim(agent, job, datetime.fromtimestamp(job["due"], agent.now().tzinfo)),
    "is_paused": lambda agent, job: is_paused(agent, job, latest=1000),
}
