"""The languages that a script can be written in, and how each is started on a file."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from lamarck.core.errors import LamarckError
from lamarck.tools.worktree_env import variables

Name = Literal["sh", "bash", "python", "uv", "node", "bun", "pwsh", "cmd"]
# Node resolves imports from the script's own folder. This runs a script as if that were the workspace: as
# CommonJS if it compiles as that, and otherwise as a module on standard input, where `require` works too.
NODE_LAUNCHER = """
const source = fs.readFileSync(process.argv[1], "utf8"), file = path.resolve("exec-script.js");
let isModule = false;
try { vm.compileFunction(source, ["exports", "require", "module"]); } catch { isModule = true; }
if (isModule) {
  const setUp = 'import m from "node:module"; globalThis.__dirname = process.cwd();'
    + 'globalThis.require = m.createRequire(__dirname + "/");';
  const input = `${source}\\n;import ${JSON.stringify("data:text/javascript," + setUp)};`;
  const options = {input, stdio: ["pipe", "inherit", "inherit"]};
  process.exitCode = child_process.spawnSync(process.execPath, ["--input-type=module"], options).status ?? 1;
} else {
  const main = process.mainModule = new module.constructor(file);
  Object.assign(main, {filename: file, paths: module.paths});
  process.execArgv = [];
  main._compile(source, file);
}
"""
BUN_LAUNCHER = """
const options = {stdin: Bun.file(process.argv[1]), stdout: "inherit", stderr: "inherit"};
process.exitCode = Bun.spawnSync([process.execPath, "run", "-"], options).exitCode ?? 1;
"""


@dataclass(frozen=True)
class Runtime:
    programs: tuple[str, ...]  # the first that is installed is used
    suffix: str
    inline: tuple[str, ...]  # how a shell command would give it the same script
    options: tuple[str, ...] = ()  # between the program and the file
    encoding: str = "utf-8"

    def program(self) -> str | None:
        found = next(filter(None, map(shutil.which, self.programs)), None)
        return found or (sys.executable if "python" in self.programs else None)


RUNTIMES: dict[Name, Runtime] = {
    "sh": Runtime(("sh",), ".sh", ("sh", "-c")),
    "bash": Runtime(("bash",), ".sh", ("bash", "-c")),
    "python": Runtime(("python3", "python"), ".py", ("python", "-c")),
    "uv": Runtime(("uv",), ".py", ("uv", "run", "python", "-c"), ("run", "--quiet", "--script")),
    "node": Runtime(("node",), ".cjs", ("node", "-e"), ("-e", NODE_LAUNCHER)),
    "bun": Runtime(("bun",), ".ts", ("bun", "-e"), ("-e", BUN_LAUNCHER)),
    "pwsh": Runtime(  # without a BOM, Windows PowerShell reads a file in the local code page
        ("pwsh", "powershell"),
        ".ps1",
        ("pwsh", "-c"),
        ("-NoProfile", "-NonInteractive", "-File"),
        "utf-8-sig",
    ),
    "cmd": Runtime(("cmd.exe",), ".cmd", ("cmd", "/c"), ("/d", "/q", "/c")),
}
SHELLS = ("sh", "bash")


def program_for(name: Name) -> str:
    if (program := RUNTIMES[name].program()) is None:
        others = ", ".join(other for other, runtime in RUNTIMES.items() if runtime.program())
        raise LamarckError(f"{name} is not installed. Write the script for one of these: {others}.")
    return program


@contextmanager
def script_file(name: Name, script: str) -> Iterator[Path]:
    """A private file outside the workspace, so that it is never found by a search or committed."""
    runtime = RUNTIMES[name]
    with TemporaryDirectory(prefix="lamarck-", ignore_cleanup_errors=True) as folder:
        file = Path(folder, f"exec-script{runtime.suffix}").resolve()  # a name that no import can mean
        file.write_text(script, runtime.encoding, errors="replace")
        yield file


def import_paths(workspace: Path) -> dict[str, str]:
    """Interpreters look for modules beside the script. The model expects them to look in the workspace."""
    wanted = {"PYTHONPATH": [workspace], "NODE_PATH": [workspace / "node_modules", workspace]}
    return {
        name: os.pathsep.join(filter(None, [*map(str, folders), variables(workspace, os.environ).get(name)]))
        for name, folders in wanted.items()
    }
