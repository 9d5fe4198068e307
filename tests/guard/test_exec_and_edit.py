"""`exec` and `edit`, on the whole agent, with real interpreters and real files."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lamarck.core.gate import read_only
from lamarck.core.messages import ToolResult
from lamarck.core.session import Session
from lamarck.models.scripted import ScriptedModel, call
from lamarck.teamwork.subagents.editor import as_one_replacement
from tests.support.harness import calls_then, with_reviewer
from tests.support.in_process import command, talking_to  # noqa: F401
from tests.support.permissions import needs_sandbox
from tests.support.rig import assembled
from tests.support.shell_commands import TABLE

CODE = "a = 1\n" + "".join(f"unrelated_{n} = {n}\n" for n in range(300)) + "z = 2\n"
FIRST = call("edit_file", path="app.py", old="a = 1", new="a = 10")
LAST = call("edit_file", path="app.py", old="z = 2", new="z = 20")
DONE = call("submit", done=True, intent="guessed", feedback="I took it to mean both.")
EDITED = CODE.replace("a = 1", "a = 10").replace("z = 2", "z = 20")


def is_editors(request):
    return request.system.startswith("You edit one file")


class Lab:
    def __init__(self, home, workspace, config):
        home.config_file.write_text(f"[review]\nenabled = false\n{config}")
        self.workspace, self.file, self.asked, self.answer = workspace, workspace / "src/app.py", [], True
        self.file.parent.mkdir(exist_ok=True)
        self.file.write_text(CODE)
        self.model = ScriptedModel(lambda r: (self.editor if is_editors(r) else self.main)(r))
        self.parts = assembled(home, self.model, extras=["scripts_and_editor"])

    def use(self, name, **arguments):
        self.main = calls_then(call("use_tool", name=name, arguments=arguments))
        self.session = Session(
            workspace=self.workspace, approver=lambda a: self.asked.append(a) or self.answer
        )
        self.parts.agent.run("Go.", self.session)
        return [message for message in self.session.messages if isinstance(message, ToolResult)][-1]

    def exec(self, runtime, script, **more):
        return self.use("exec", runtime=runtime, script=script, **more)

    def edit(self, *steps, path="src/app.py"):
        self.editor = calls_then(*steps)
        return self.use("edit", path=path, intent="Make the constants ten times as big.")


@pytest.fixture
def lab(home, workspace, request):
    def start(config=""):
        made = Lab(home, workspace, config)
        request.addfinalizer(made.parts.agent.close)
        return made

    return start


@pytest.mark.parametrize(
    ("runtime", "script"),
    [
        ("sh", "cat 'it'\"'\"'s.txt'"),
        ("bash", 'x=(*.txt); cat "${x[0]}"'),
        ("python", "import mine\nprint(open(mine.NAME, encoding='utf-8').read())"),
        ("node", "console.log(require('fs').readFileSync(\"it's.txt\", 'utf8'))"),
        ("node", "import fs from 'fs'\nconsole.log(await fs.promises.readFile(\"it's.txt\", 'utf8'))"),
    ],
)
def test_a_script_runs_in_the_workspace_with_no_quoting(lab, workspace, runtime, script):
    if runtime == "node" and not shutil.which("node"):
        pytest.skip("needs node")
    (workspace / "it's.txt").write_text("你好 $HOME")
    (workspace / "mine.py").write_text('NAME = "it\'s.txt"')
    assert lab().exec(runtime, script).text.strip() == "你好 $HOME"


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
@pytest.mark.parametrize(
    "script",
    [
        "import {a} from 'pkg'; import {b} from './lib.mjs'; console.log(a + b) // the end",
        "console.log((await import('pkg')).a + require(__dirname + '/old.cjs').b)",
        "#!/usr/bin/env node\nif (require.main === module) import('pkg').then(m => console.log(m.a + 2))",
    ],
)
def test_node_imports_as_if_the_script_were_in_the_workspace(lab, workspace, script):
    (package := workspace / "node_modules" / "pkg").mkdir(parents=True)
    (package / "package.json").write_text('{"type": "module", "exports": "./main.js"}')
    (package / "main.js").write_text("export const a = 1")
    (workspace / "lib.mjs").write_text("export const b = 2")
    (workspace / "old.cjs").write_text("exports.b = 2")
    rig = lab()
    assert rig.exec("node", script).text == "3\n"
    failed = rig.exec("node", f"{script}\nthrow new Error('no luck')").text
    assert "no luck" in failed and failed.endswith("[exit code 1]")


def test_failures_say_what_happened_and_leave_no_file(lab, workspace):
    rig = lab()
    failed = rig.exec("python", "open('where', 'w').write(__file__)\n1 / 0")
    assert 'File "exec-script.py", line 2' in failed.text and failed.text.endswith("[exit code 1]")
    assert not (workspace / (workspace / "where").read_text()).parent.exists()
    assert rig.asked[0].preview.startswith("# python\nopen(") and rig.asked[0].preview.endswith("1 / 0")
    assert "Timed out after 1 s" in rig.exec("sh", "sleep 60", timeout=1).text
    assert "one of these: sh, bash, python" in rig.exec("cmd", "dir").text
    assert "'node'" in rig.exec("cobol", "STOP RUN").text
    assert len(rig.asked) == 2


@pytest.mark.parametrize(
    ("config", "runtime", "script"),
    [
        ('[permissions]\ndeny = ["bash(touch)"]', "sh", "true\ntouch made"),
        ('[permissions]\ndeny = ["bash(touch)"]', "python", "import os\nos.system('touch made')"),
        (
            '[permissions]\ndeny = ["bash(touch)"]',
            "node",
            "require('child_process').spawn('touch', ['made'])",
        ),
        ('[permissions]\ndeny = ["bash(python3)"]', "python", "open('made', 'w')"),
        ('[permissions]\ndeny = ["write(made)"]', "python", "open('made', 'w')"),
        ('[permissions]\ndeny = ["bash"]', "python", "open('made', 'w')"),
        ("[permissions]", "python", "open('made', 'w'); open('.mcp.json', 'w')"),
        ('[tools]\ndeny = ["bash"]\n[permissions]', "python", "open('made', 'w')"),
    ],
)
def test_exec_is_no_way_round_a_deny_rule(lab, workspace, config, runtime, script):
    rig = lab(f'{config}\nallow = ["exec"]')
    assert rig.exec(runtime, script).text.startswith("Denied")
    assert rig.asked == [] and not (workspace / "made").exists()


def test_a_shell_script_is_never_judged_more_mildly_than_the_same_command(lab, session):
    parts = lab().parts
    for script, _ in TABLE[::4]:  # judged only
        verdict = parts.permissions.judge(
            parts.agent.tools["exec"], {"runtime": "sh", "script": script}, session
        )
        assert verdict.tier == parts.permissions.judge_command(script, session).tier, script


@needs_sandbox
def test_a_sandbox_rule_confines_scripts(lab, workspace, tmp_path):
    rig = lab('[permissions]\nsandbox = ["exec"]')
    result = rig.exec("python", f"open('made', 'w'); open({str(tmp_path / 'beside')!r}, 'w')")
    assert (result.outcome, rig.asked) == ("ok", [])
    assert (workspace / "made").exists() and not (tmp_path / "beside").exists()


def test_safe_allows_a_script_that_reads_and_nothing_else(lab):
    rig = lab()
    rig.parts.agent.limits.append(read_only)
    assert rig.exec("bash", "ls\nwc -l src/app.py").text == "src\n302 src/app.py\n"
    assert "read-only" in rig.exec("python", "print(1)").text and "read-only" in rig.edit(FIRST, DONE).text


def test_an_edit_asks_once_about_the_real_diff_and_keeps_the_file_out_of_the_conversation(lab, home):
    rig = lab()
    miss = call("edit_file", path="app.py", old="unrelated", new="x")
    result = rig.edit(miss, FIRST, call("grep", pattern="^z"), LAST, DONE)
    [question] = rig.asked
    assert question.preview.startswith("--- a/src/app.py") and result.text.endswith(question.preview)
    changed = [line for line in question.preview.split("\n")[2:] if line[:1] in ("+", "-")]
    assert changed == ["-a = 1", "+a = 10", "-z = 2", "+z = 20"] and rig.file.read_text() == EDITED
    assert "intent guessed. I took it to mean both." in result.text
    assert not any("unrelated_100" in message.text for message in rig.session.messages)


def test_an_edit_keeps_the_encoding_and_the_line_ends(lab):
    rig = lab()
    rig.file.write_bytes(f"# 价格\n{CODE}".replace("\n", "\r\n").encode("utf-16"))
    rig.edit(FIRST, LAST, DONE)
    assert rig.file.read_bytes() == f"# 价格\n{EDITED}".replace("\n", "\r\n").encode("utf-16")


def test_a_failed_edit_leaves_the_file_untouched(lab):
    rig = lab("[editor]\nmax_steps = 3")
    attempts = {
        "Which ones?": [FIRST, call("submit", done=False, intent="unclear", feedback="Which ones?")],
        "is unchanged": [DONE],  # it claims a change that it never made
        "max_steps": [FIRST, LAST, call("grep", pattern="a"), DONE],
        "broken its syntax": [call("edit_file", path="app.py", old="a = 1", new="a = ("), DONE],
    }
    for words, steps in attempts.items():
        result = rig.edit(*steps)
        assert (result.outcome, rig.asked) == ("error", []) and words in result.text
    rig.answer = False
    assert "declined" in rig.edit(FIRST, DONE).text
    assert rig.file.read_text() == CODE


def test_a_change_made_meanwhile_is_not_overwritten(lab):
    rig = lab()

    def meanwhile(event):
        if event.call and event.call.name == "submit":
            rig.file.write_text(CODE.replace("a = 1", "a = 7"))

    rig.parts.agent.listeners.append(meanwhile)
    assert rig.edit(FIRST, DONE).outcome == "refused" and rig.file.read_text().startswith("a = 7")


def test_the_editor_can_reach_nothing_but_its_copy(lab, workspace):
    rig = lab()
    strays = [
        call("edit_file", path=str(rig.file), old="z = 2", new="z = 0"),
        call("bash", command=f"touch {workspace}/made"),
        call("use_tool", name="exec", arguments={"runtime": "sh", "script": f"touch {workspace}/made"}),
    ]
    rig.edit(*strays, FIRST, DONE)
    assert rig.file.read_text() == CODE.replace("a = 1", "a = 10") and not (workspace / "made").exists()


@pytest.mark.parametrize(
    ("config", "path"),
    [
        ('[permissions]\ndeny = ["write(src)"]', "src/app.py"),
        ('[permissions]\ndeny = ["edit_file"]', "src/app.py"),
        ('[permissions]\ndeny = ["read_file"]', "src/app.py"),
        ('[tools]\ndeny = ["edit_file"]', "src/app.py"),
        ("", "../elsewhere.py"),
        ("", "missing.py"),
    ],
)
def test_an_edit_that_cannot_be_made_costs_no_model_call(lab, config, path):
    rig = lab(config)
    assert rig.edit(FIRST, DONE, path=path).outcome != "ok"
    assert not any(map(is_editors, rig.model.requests)) and rig.file.read_text() == CODE


@given(st.text("ab\n", min_size=1), st.text("ab\n"))
def test_any_change_can_be_one_replacement(before, after):
    old, new = as_one_replacement(before, after).values()
    assert old and before.find(old) == before.rfind(old) and before.replace(old, new) == after


def test_over_the_wire_the_cheaper_model_reads_the_file_and_is_billed(command, talking_to, workspace):  # noqa: F811
    (workspace / "app.py").write_text(CODE)
    main = calls_then(
        call("use_tool", name="edit", arguments={"path": "app.py", "intent": "Both times ten."})
    )
    editor = calls_then(FIRST, LAST, DONE)
    fake = talking_to(
        with_reviewer(lambda r: (editor if is_editors(r) else main)(r)), '[editor]\nmodel = "small"'
    )
    command("ask", "--yes", "Refactor it.")
    assert (workspace / "app.py").read_text() == EDITED and fake.rejected == []
    # The second call asks which of the user's sentences bind the editor.
    assert [body["model"] == "small" for body in fake.bodies] == [False, False, True, True, True, False]
    assert fake.sizes[-1] - fake.sizes[0] < len(CODE) / 4
    assert '"edit"' in json.dumps(json.loads(command("insights", "--json").out))
