"""Exercises for chapter 4. Write the two functions, then run this file. It says what is still wrong."""

import sys
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import terminal
from s04_memory_system import memory_system, stand_in
from s04_memory_system.memory_system import Keywords


def search(provider: Keywords, query: str, limit: int) -> list[str]:
    """At most `limit` texts that hold any word of the query, best first. This replaces `Keywords.search`.

    Open the database with `memory_system.transaction(provider.path, memory_system.SCHEMA)`. The table is
    `texts`, and its column `text` is what to return. Nothing that a person types may be a syntax error.
    """
    raise NotImplementedError("search")


def words(text: str) -> list[str]:
    """Split a text into words, for both the index and the query. This replaces `memory_system.words`.

    Chinese (U+4E00 to U+9FFF) has no spaces, and most of its words are two characters long.
    """
    raise NotImplementedError("words")


def write_the_search(stage: terminal.Stage) -> Iterator[str]:
    """Write the search"""
    memory_system.prepare(stage.home, stage.workspace)
    with patch.object(Keywords, "search", search), stage.start(memory_system.build) as agent:
        if "Casa Azul" not in stage.say(agent, memory_system.QUESTION):
            yield "The agent did not find the hotel. No text holds every word of a question."
        found = stage.say(agent, "/recall locker 873").splitlines()[1:]
        if found[:1] != ["Note: Locker 873 belongs to team 5."]:
            yield "900 notes hold `locker` and one holds `873`. That one must come first."
        if len(found) > memory_system.HITS:
            yield f"The search returned {len(found)} texts, which is more than `limit`."
        for query in ("build-cache", 'the "build cache', "NOT cache"):
            try:
                if "rebuilt" not in stage.say(agent, f"/recall {query}"):
                    yield f"A search for {query} did not find the turn about the build-cache."
            except OSError as error:
                yield f"A search for {query} failed: {error}"


def mend_chinese(stage: terminal.Stage) -> Iterator[str]:
    """Fix the problem: a Chinese word is not found"""
    memory_system.prepare(stage.home, stage.workspace)
    with patch.object(memory_system, "words", words), stage.start(memory_system.build) as agent:
        for query in ("备份", "备份放在什么地方"):
            if "nightly" not in stage.say(agent, f"/recall {query}"):
                yield f"A search for {query} did not find 数据库的备份在哪里？"
        if "nightly" in stage.say(agent, "/recall 准备"):
            yield "准备 (prepare) matched 备份 (backup). One shared character is not a shared word."
        if "Casa Azul" not in stage.say(agent, memory_system.QUESTION):
            yield "English is no longer found."


TASKS = [write_the_search, mend_chinese]

if __name__ == "__main__":
    terminal.grade(TASKS, stand_in.reply)
