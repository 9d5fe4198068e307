"""Lamarck beside hermes-agent, nanobot-ai and a bare SDK call: one run, against one loopback server.

    python benchmarks/peers.py [--repeats 4] [--cache DIR] [--plot FILE.svg]

The first run installs each program from PyPI into the cache, and fills two large homes there. Everything is
then measured inside a network namespace that has only loopback, because the peers fetch things by default.
The programs take turns, so a busy moment falls on all of them. Times still move by a third between runs:
compare only within one. It prints Markdown, and exits with 0 even if a target is missed. Linux only.
"""

import argparse
import json
import os
import platform
import shutil
import socket
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median, quantiles

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import peers_agents, peers_report
from benchmarks.peers_agents import BARE, LAMARCK, ROOT, Program
from benchmarks.peers_report import EMPTY, HOMES, Figures
from benchmarks.peers_trials import Bench

SHORT_RUN, LONG_RUN = 30, 305
HELLO = "Hello there."
READ = "Read the reports, one at a time."
QUESTION = "What did we say about bafumi and bagoku?"  # made-up words of the large homes, so it searches

Samples = defaultdict[str, defaultdict[str, list[float]]]  # by measure, then by program or home


def compare(bench: Bench, program: Program, samples: Samples) -> None:
    hello, reading = bench.ask(program, HELLO), bench.ask(program, READ, SHORT_RUN)
    found = {
        "start": hello.first_request,
        "start cpu": hello.first_cpu,
        "first bytes": hello.first_bytes,
        "round": median(reading.rounds[1:]),  # the first loads the tool
        "round cpu": median(reading.rounds_cpu[1:]),
        "memory": reading.peak_mib,
    }
    if program.name != BARE:
        found |= {"help": bench.command(program, "--help"), "prompt": bench.prompt(program)}
    if program.name == LAMARCK:
        found["memory list"] = bench.command(program, "memory", "list")
    for measure, value in found.items():
        samples[measure][program.name].append(value)


def go_long(bench: Bench, program: Program, samples: Samples) -> None:
    rounds = bench.ask(program, READ, LONG_RUN).rounds
    for number in (10, 300):  # with the five on either side
        samples[f"round {number}"][program.name].append(median(rounds[number - 6 : number + 5]))


def grow(bench: Bench, cache: Path, scratch: Path, repeats: int, samples: Samples) -> None:
    programs = {}
    for name, (messages, skills) in HOMES.items():
        folder = scratch / f"home-{messages}"
        programs[name] = peers_agents.lamarck(cache, folder, bench.server.url)
        if name != EMPTY:
            shutil.copytree(_large_home(cache, messages, skills), folder / ".lamarck")
            seconds = json.loads(_homes(cache, "search", folder / ".lamarck"))
            samples["search"][name].append(median(seconds))
            samples["search p95"][name].append(quantiles(seconds, n=20)[-1])
        bench.ask(programs[name], QUESTION)
    for _ in range(repeats):
        for name, program in programs.items():
            run = bench.ask(program, QUESTION)
            samples["home start"][name].append(run.first_request)
            samples["home bytes"][name].append(run.first_bytes)


def _large_home(cache: Path, messages: int, skills: int) -> Path:
    if not (folder := cache / f"home-{messages}-{skills}").exists():
        _progress(f"Filling {folder}; this happens once")
        with tempfile.TemporaryDirectory(dir=cache) as unfinished:
            _homes(cache, "fill", f"{unfinished}/home", messages, skills)
            Path(unfinished, "home").rename(folder)
    return folder


def _homes(cache: Path, *arguments: object) -> bytes:
    """In a process of its own. Linux counts our own memory in the peak of each child, so we stay small."""
    script = [cache / "lamarck/bin/python", ROOT / "benchmarks/peers_homes.py"]
    return subprocess.check_output([*script, *map(str, arguments)], env={}, cwd=cache)


def measure(cache: Path, scratch: Path, repeats: int) -> Figures:
    bench, samples = Bench(scratch / "workspace", LONG_RUN), Samples(lambda: defaultdict(list))
    makers = (peers_agents.lamarck, peers_agents.hermes, peers_agents.nanobot, peers_agents.bare)
    programs = [make(cache, scratch / make.__name__, bench.server.url) for make in makers]
    for program in programs:  # a first run makes its home and compiles its code, and is not counted
        bench.ask(program, READ, 1)
    for repeat in range(1, repeats + 1):
        _progress(f"Comparing, {repeat} of {repeats}")
        for program in programs:
            compare(bench, program, samples)
    _progress("Ten turns in a terminal")
    for program in programs:
        if program.name != BARE:
            sizes = bench.side_requests(program)
            samples["side bytes"][program.name].append(sum(sizes))
            samples["side requests"][program.name].append(len(sizes))
    _progress("300 rounds")  # the peers' defaults stop them sooner
    for program in programs:
        for _ in range({LAMARCK: repeats, BARE: 1}.get(program.name, 0)):
            go_long(bench, program, samples)
    _progress("Large homes")
    grow(bench, cache, scratch, repeats, samples)
    return {name: {who: median(values) for who, values in row.items()} for name, row in samples.items()}


def _progress(step: str) -> None:
    print(f"{step}...", file=sys.stderr)


def _conditions(cache: Path, repeats: int) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), "unknown CPU")
    sdks = (f"{peers_agents.sdk_version(cache, name)} for {name}" for name in peers_agents.REQUIREMENTS)
    return (
        f"Medians of {repeats}. {os.cpu_count()} cores of {cpu}, load average {os.getloadavg()[1]:.1f} over "
        f"the last 5 minutes, Python {platform.python_version()}. The openai SDK is {', '.join(sdks)}."
    )


def _run_again_without_a_network() -> int:
    unshare = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"]).returncode:
        sys.exit("This needs `unshare` and `ip`, and a Linux that lets you make a network namespace.")
    return subprocess.run([*unshare, sys.executable, *sys.argv, "--installed"]).returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=4, choices=range(1, 51), metavar="N")
    parser.add_argument("--cache", type=Path, default=Path("~/.cache/lamarck-bench"), metavar="DIR")
    parser.add_argument("--plot", type=Path, metavar="FILE.svg")
    parser.add_argument("--installed", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    cache = args.cache.expanduser().resolve()
    if args.plot and not args.plot.parent.is_dir():
        parser.error(f"there is no folder {args.plot.parent} for the plot")
    try:
        if not args.installed:
            peers_agents.install(cache)
            sys.exit(_run_again_without_a_network())
        if [name for _, name in socket.if_nameindex()] != ["lo"]:
            sys.exit("There is a network besides loopback here, so the peers were not started.")
        with tempfile.TemporaryDirectory() as scratch:
            figures = measure(cache, Path(scratch), args.repeats)
    except (RuntimeError, subprocess.CalledProcessError) as error:
        sys.exit(f"Nothing was measured. {error}")
    print(peers_report.tables(figures), _conditions(cache, args.repeats), sep="\n\n")
    if args.plot:
        args.plot.write_text(peers_report.plot(figures))


if __name__ == "__main__":
    main()
