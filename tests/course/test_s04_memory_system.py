import random

import pytest

import lamarck
from lamarck.models.scripted import call, last_said
from llm import Call
from s01_agent_loop.agent_loop import memory_file
from s04_memory_system import memory_system, stand_in
from s04_memory_system.memory_system import Keywords, Trigrams
from tests.course.rig import Break, Case, stage_for
from tests.support.harness import calls_then, with_reviewer

OFF = {"install": lambda agent: None}
SUGGESTED = ["I found this: Casa Azul", "Note: Locker 12 belongs to team 5.", "rebuilt every time"]
IN_CHINESE = {
    "去 Porto 旅行，我们选了哪家酒店？": "我找到了：Casa Azul",
    "/recall locker 12": "Note: Locker 12 belongs to team 5.",
    "/recall build-cache": "rebuilt every time",
}


def fails(stage):
    return "Casa Azul" not in memory_system.ask_about_the_hotel(stage, memory_system.build, stage.home)


ANSWERS = dict(memory_system.PAST)
HOTEL, CACHE, BACKUP = ANSWERS
RULE, FORGET = "Always write tests with pytest.", "Forget the rule about pytest."
LOCKERS = "".join(f"- Locker {n} belongs to team {n % 7}.\n" for n in range(1, 301))
# Given: what is said, what is then added to MEMORY.md by hand, a query, and a text.
# The outcome is whether that text is in the query's result or, with no query, in the next system prompt.
CASES = [
    Case("An answer is found by its question", ([HOTEL], "", memory_system.QUESTION, "Casa Azul"), True),
    Case("A query is never syntax", ([CACHE], "", 'NOT "build-cache', "so slow"), True),
    Case("A note that does not fit is found", ([], LOCKERS, "locker 150", "Locker 150 "), True),
    Case("It is not in the prompt", ([], LOCKERS, "", "Locker 150 "), False),
    Break("A Chinese word is not found", ([BACKUP], "", "备份", BACKUP), False, True),
    Break("A pasted list pushes out your rules", ([RULE], LOCKERS, "", RULE), False, True),
    Break("What you asked it to forget can be recalled", ([RULE, FORGET], "", "pytest", RULE), True, False),
]


def add_by_hand(home, text):
    (home / "memory").mkdir(exist_ok=True)
    with (home / "memory" / "MEMORY.md").open("a") as file:
        file.write(text)


def on_script(given, stage):
    said, pasted, query, wanted = given
    stage.model = stage_for(
        lambda request: ANSWERS.get(request.messages[-1].text) or stand_in.reply(request), stage.root
    ).model
    with stage.start(memory_system.build) as agent:
        for text in said:
            stage.say(agent, text)
        add_by_hand(stage.home, pasted)
        session = stage.session(agent)
        return wanted in (
            agent.use(Call("recall", {"query": query}), session).text if query else session.system
        )


def on_package(given, folder):
    said, pasted, query, wanted = given

    def chat(request):
        if last_said(request) == "Search.":
            return calls_then(call("recall", query=query))(request)
        return ANSWERS.get(last_said(request), "Understood.")

    model = lamarck.ScriptedModel(with_reviewer(chat, {RULE: ("preference", RULE)}))
    for text in said:
        with lamarck.open_agent(folder, model=model) as agent:
            agent.run(text, lamarck.Session())
    add_by_hand(folder, pasted)
    with lamarck.open_agent(folder, model=model) as agent:
        if not query:
            return wanted in agent.prefix(lamarck.Session()).system
        messages = agent.run("Search.", lamarck.Session()).session.messages
    return wanted in next(message.text for message in messages if isinstance(message, lamarck.ToolResult))


@pytest.fixture
def stage(tmp_path):
    return stage_for(stand_in.reply, tmp_path)


@pytest.mark.parametrize("provider", [None, Trigrams()])
def test_a_note_edited_by_hand_is_found_as_it_is_now(stage, provider):
    with stage.start(memory_system.build) as agent:
        memory_system.install(agent, provider)
        for colour in ("green", "yellow"):
            memory_file(agent).write_text(f"- The bicycle is {colour}.\n")
            assert stage.say(agent, "/recall bicycle").splitlines()[1:] == [f"Note: The bicycle is {colour}."]


def test_no_query_is_a_syntax_error(tmp_path):
    provider, chance = Keywords(tmp_path / "search.db"), random.Random(4)
    provider.index({"the needle"})
    for _ in range(50):
        noise = "".join(chance.choices([*"\"'*^:-+(){}_\0 备", " NEAR ", " AND ", "text:"], k=8))
        assert provider.search(f"{noise} needle", 3) == ["the needle"]


def test_a_damaged_index_is_an_error_and_not_an_empty_result(stage):
    with stage.start(memory_system.build) as agent:
        (stage.home / "search.db").write_text("not a database" * 99)
        result = agent.use(Call("recall", {"query": "hotel"}), stage.session(agent))
    assert result.failed
    assert "search.db" in result.text


def test_a_match_deep_in_a_long_text_is_shown_and_tool_results_are_not_indexed(stage):
    (stage.workspace / "page.txt").write_text("padding " * 500 + "The gate code is 4417. " + "padding " * 500)
    with stage.start(memory_system.build) as agent:
        stage.say(agent, "Read page.txt")  # the stand-in repeats the file in its answer
        found = stage.say(agent, "/recall gate code")
        assert [set(parts) for parts in memory_system.documents(agent).values()] == [{"User", "Assistant"}]
    assert "4417" in found
    assert len(found) < 400


@pytest.mark.parametrize(
    ("said", "answer"),
    [
        ("Porto之行我们订的是哪家酒店", "我找到了：Casa Azul"),
        ("12号柜子是谁的？", "我找到了：Locker 12 "),
        ("去波尔图旅行，我们选了哪家酒店？", "没有找到记录"),  # it shares no word with the old conversation
        ("/recall 数据库的备份在哪里", "在 nightly 文件夹里。"),
    ],
)
def test_other_lines_in_chinese(stage, said, answer):
    memory_system.prepare(stage.home, stage.workspace)
    with stage.start(memory_system.build) as agent:
        assert answer in stage.say(agent, said)
