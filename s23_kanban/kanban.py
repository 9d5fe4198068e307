"""Chapter 23: a board of tasks in SQLite, done by worker processes that may die or freeze."""

import multiprocessing
import sqlite3
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import terminal
from llm import Message, Model, ModelError
from s01_agent_loop.agent_loop import Agent, Refused, Session
from s02_background_review import background_review
from s16_agent_teams.agent_teams import prepare
from s23_kanban import stand_in

# --- 1. The board ---

SCHEMA = """CREATE TABLE IF NOT EXISTS cards (
    id        INTEGER PRIMARY KEY,
    task      TEXT NOT NULL,
    workspace TEXT NOT NULL,
    needs     INTEGER NOT NULL,               -- the card that must be done first, or 0
    state     TEXT NOT NULL DEFAULT 'ready',  -- ready, running, done or blocked
    attempt   INTEGER NOT NULL DEFAULT 0,     -- goes up by one with each claim
    expires   REAL NOT NULL DEFAULT 0,        -- when the lease runs out
    result    TEXT NOT NULL DEFAULT ''        -- the answer, or why the last attempt failed
)"""


@dataclass(frozen=True)
class Card:
    id: int
    task: str
    workspace: str
    needs: int
    state: str
    attempt: int
    expires: float
    result: str


def sql(home: Path, statement: str, **values: object) -> list[Card]:
    """Run one statement as one transaction. It can use `:now`, and `:name` for each of the values."""
    try:
        with closing(sqlite3.connect(home / "board.db", timeout=30, isolation_level=None)) as db:
            db.execute(SCHEMA)
            return [Card(*row) for row in db.execute(statement, {"now": time.time(), **values})]
    except sqlite3.Error as error:
        raise OSError(f"{home / 'board.db'}: {error}") from None


def cards(home: Path) -> dict[int, Card]:
    return {card.id: card for card in sql(home, "SELECT * FROM cards ORDER BY id")}


def add(home: Path, task: str, workspace: Path, needs: int = 0) -> Card:
    if not task.strip():
        raise Refused("A card needs a task.")
    if needs and needs not in cards(home):
        raise Refused(f"There is no card {needs}.")
    insert = "INSERT INTO cards (task, workspace, needs) VALUES (:task, :workspace, :needs) RETURNING *"
    return sql(home, insert, task=task, workspace=str(workspace), needs=needs)[0]


# --- 2. Claim a card in one statement ---

LEASE_SECONDS: float = 60
CLAIM = """UPDATE cards SET state = 'running', attempt = attempt + 1, expires = :now + :lease
WHERE id = (
    SELECT min(id) FROM cards
    WHERE state = 'ready' AND (needs = 0 OR needs IN (SELECT id FROM cards WHERE state = 'done'))
) RETURNING *"""


def claim(home: Path) -> Card | None:
    claimed = sql(home, CLAIM, lease=LEASE_SECONDS)
    return claimed[0] if claimed else None


# --- 3. Fence every write, and reclaim ---

MAX_ATTEMPTS = 2
FENCE = "id = :id AND attempt = :attempt AND state = 'running'"
GIVE_BACK = f"state = CASE WHEN attempt < {MAX_ATTEMPTS} THEN 'ready' ELSE 'blocked' END, result = :reason"


def write(home: Path, card: Card, changes: str, **values: object) -> bool:
    """`card` is what `claim` returned. If that claim is over, nothing is written, and we return False."""
    update = f"UPDATE cards SET {changes} WHERE {FENCE} RETURNING *"
    return bool(sql(home, update, id=card.id, attempt=card.attempt, **values))


def renew(home: Path, card: Card) -> bool:
    return write(home, card, "expires = :now + :lease", lease=LEASE_SECONDS)


def finish(home: Path, card: Card, result: str) -> bool:
    return write(home, card, "state = 'done', result = :result", result=result)


def fail(home: Path, card: Card, reason: str) -> bool:
    return write(home, card, GIVE_BACK, reason=reason)


def reclaim(home: Path) -> list[Card]:
    update = f"UPDATE cards SET {GIVE_BACK} WHERE state = 'running' AND expires < :now RETURNING *"
    return sql(home, update, reason="Its lease ran out.")


# --- 4. The worker and its heartbeat ---

WORKER_PROMPT = "You are doing one card from a board. Nobody can answer questions. Reply with the result."


def heartbeat(home: Path, card: Card, ended: threading.Event) -> None:
    while not ended.wait(LEASE_SECONDS / 3):
        if not renew(home, card):
            return


def do_card(agent: Agent, card: Card) -> str:
    session = agent.new_session(Path(card.workspace), purpose="card")  # it answers no to every approval
    session.system += f"\n\n{WORKER_PROMPT}"
    session.tools = tuple(spec for spec in session.tools if spec.name != "add_card")
    earlier = f"\n\nResult of card {card.needs}: {cards(agent.home)[card.needs].result}" if card.needs else ""
    return agent.run(Message("harness", card.task + earlier), session)


def work(recipe: terminal.Build, home: Path, model: Model, card: Card) -> None:
    """One attempt at one card. This is all that a worker process runs."""
    ended = threading.Event()
    threading.Thread(target=heartbeat, args=(home, card, ended), daemon=True).start()
    with suppress(KeyboardInterrupt):  # the terminal sends Ctrl-C to the workers too
        try:
            finish(home, card, do_card(recipe(home, model), card))
        except (ModelError, OSError, ValueError) as error:
            fail(home, card, str(error))
        finally:
            ended.set()


# --- 5. The dispatcher ---

MAX_WORKERS, TICK_SECONDS = 2, 0.1


def spawn(recipe: terminal.Build, agent: Agent, card: Card) -> BaseProcess:
    """A new Python process. The arguments are pickled, so `recipe` must be a top-level function."""
    arguments = (recipe, agent.home, agent.model, card)
    worker = multiprocessing.get_context("spawn").Process(target=work, args=arguments)
    worker.start()
    return worker


def dispatch(recipe: terminal.Build, agent: Agent) -> None:
    """Returns when no card is running and none can start."""
    workers: list[BaseProcess] = []
    try:
        while True:
            for lost in reclaim(agent.home):
                agent.tell(f"Card {lost.id}: the lease of attempt {lost.attempt} ran out.")
            workers = [worker for worker in workers if worker.is_alive()]
            while len(workers) < MAX_WORKERS and (card := claim(agent.home)):
                workers.append(spawn(recipe, agent, card))
                agent.tell(f"Card {card.id}: attempt {card.attempt} started.")
            if not workers and not sql(agent.home, "SELECT * FROM cards WHERE state = 'running'"):
                return
            time.sleep(TICK_SECONDS)
    finally:  # after Ctrl-C, leave no worker behind
        for worker in workers:
            worker.kill()
            worker.join()


# --- 6. The tool and the command ---


def describe(card: Card) -> str:
    after = f", after card {card.needs}" if card.needs else ""
    return f"{card.id}. [{card.state}, attempt {card.attempt}{after}] {card.task}\n   {card.result}".rstrip()


def install(agent: Agent, recipe: terminal.Build | None = None) -> None:
    """Each worker builds its own agent with `recipe`. The default is this chapter's `build`."""

    def add_card(session: Session, task: str, needs: int = 0) -> str:
        """Put a task on the board, for a worker to do later. needs: the card that must be done first."""
        return f"Added card {add(agent.home, task, session.workspace, needs).id}."

    def board(argument: str, session: Session) -> str:
        match argument.split(maxsplit=1):
            case ["add", task]:
                return add_card(session, task)
            case ["run"]:
                dispatch(recipe or build, agent)
            case [_, *_]:
                return "Type /board, /board add TASK, or /board run."
        return "\n".join(map(describe, cards(agent.home).values())) or "The board is empty."

    agent.add_tool(add_card, "write")
    agent.commands["board"] = board


def build(home: Path, model: Model) -> Agent:
    agent = background_review.build(home, model)
    install(agent)
    return agent


# --- The experiment ---

SUGGESTIONS = ["Add cards: count the errors in api.log, then write a status line.", "/board", "/board run"]


def skip_one_lease(home: Path) -> None:
    """The same as waiting for a minute with no heartbeat."""
    sql(home, "UPDATE cards SET expires = expires - :lease - 1", lease=LEASE_SECONDS)


def finish_without_fence(home: Path, card: Card, result: str) -> bool:
    update = "UPDATE cards SET state = 'done', result = :result WHERE id = :id AND state = 'running'"
    return bool(sql(home, f"{update} RETURNING *", id=card.id, result=result))


def wake_up_late(stage: terminal.Stage, home: Path, report: Callable[[Path, Card, str], bool]) -> None:
    """We take the steps of two workers by hand, to fix their order."""
    with stage.start(build, home) as agent:
        stage.say(agent, "/board add Read price.txt.")
        answers = {}
        for price in (10, 12):
            (stage.workspace / "price.txt").write_text(f"Tickets cost {price}.")
            card = claim(home)
            assert card
            answers[card] = do_card(agent, card)
            stage.note(f"the price is {price}; a worker claims the card as attempt {card.attempt}, and reads")
            if card.attempt == 1:
                skip_one_lease(home)
                reclaim(home)
                stage.note("that worker freezes, and its lease runs out")
        for card, answer in answers.items():
            verdict = "accepted" if report(home, card, answer) else "refused"
            stage.note(f"attempt {card.attempt} reports {answer!r}: {verdict}")
        stage.say(agent, "/board")


def build_that_pauses(pipe: Connection, home: Path, model: Model) -> Agent:
    """Its worker says when it has started on the card, and then waits to be killed."""

    def pause(message: Message, session: Session) -> None:
        pipe.send("started")
        pipe.recv()

    agent = build(home, model)
    agent.listeners.append(pause)
    return agent


def experiment(stage: terminal.Stage) -> None:
    stage.part("A lease, and nothing else")
    wake_up_late(stage, stage.root / "without", finish_without_fence)

    stage.part("A lease and a fence")
    wake_up_late(stage, stage.root / "with", finish)

    stage.part("A worker process is killed")
    prepare(stage.home, stage.workspace)
    with stage.start(build) as agent:
        stage.say(agent, SUGGESTIONS[0], stage.session(agent, allow=["add_card"]))
        if card := claim(agent.home):
            ours, theirs = multiprocessing.Pipe()
            worker = spawn(partial(build_that_pauses, theirs), agent, card)
            wait([ours, worker.sentinel])
            worker.kill()
            worker.join()
            stage.note(f"a worker starts on card {card.id}, and we kill it: exit code {worker.exitcode}")
        stage.say(agent, "/board")
        skip_one_lease(agent.home)
        stage.note("we skip the minute that its lease would last")
        stage.say(agent, "/board run")


if __name__ == "__main__":
    terminal.main(build, experiment, stand_in.reply, SUGGESTIONS, prepare)
