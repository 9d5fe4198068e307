"""The requests that each chapter's experiment sends, the same on every run and every machine."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from scripts.course import ROOT, Chapter, chapters

CACHE = ROOT / "build" / "requests"
REVIEWS = "The background review of all the parts"
Request = dict[str, Any]  # as recorder.py writes it
Recording = dict[str, list[Request]]  # by the part of the experiment


def recordings() -> dict[Chapter, Recording]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return dict(zip(chapters(), pool.map(cached, chapters()), strict=True))


def cached(chapter: Chapter) -> Recording:
    """A chapter imports only earlier chapters, and a lab the package."""
    earlier = [other.folder for other in chapters() if other.tag <= chapter.tag and not other.is_lab]
    folders = [ROOT / "lamarck", ROOT / "labs"] if chapter.is_lab else earlier
    files = [
        *ROOT.glob("*.py"),
        ROOT / "requirements.txt",
        Path(__file__),
        Path(__file__).with_name("recorder.py"),
    ]
    files += [file for folder in folders for file in folder.rglob("*.py")]
    version = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()
    file = CACHE / f"{chapter.tag}.json"
    saved = json.loads(file.read_bytes()) if file.exists() else {}
    if version not in saved:
        saved = {version: record(chapter)}
        CACHE.mkdir(parents=True, exist_ok=True)
        (written := file.with_suffix(f".{os.getpid()}")).write_text(json.dumps(saved))
        written.replace(file)
    recording: Recording = saved[version]
    return recording


def record(chapter: Chapter) -> Recording:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "requests.jsonl"
        command = [sys.executable, "-m", "scripts.website.recorder", str(chapter.folder), str(log)]
        done = subprocess.run(
            command, cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8"
        )
        if done.returncode:
            raise SystemExit(f"{chapter.script.name} failed:\n{done.stderr}")
        text = log.read_text("utf-8")
    temporary = json.loads(text.partition("\n")[0])["root"]
    text = text.replace(temporary, "/tmp/experiment")
    entries = [json.loads(line) for line in text.splitlines()]
    return in_order(with_reviews_last(entries) if chapter.is_lab else entries)


def with_reviews_last(entries: list[Request]) -> list[Request]:
    """The package reviews between turns when it finds the time, so no part can claim a review."""
    reviews = [entry for entry in entries if entry.get("purpose") in ("review", "confirm")]
    return [*(entry for entry in entries if entry not in reviews), {"part": REVIEWS}, *reviews]


def in_order(entries: list[Request]) -> Recording:
    """A pool's threads race with the experiment, so their requests go where it waits for them."""
    parts: Recording = {}
    listed: list[Request] = []
    held: list[Request] = []
    for entry in [*entries, {"settled": True}]:
        if entry.get("pooled"):
            held.append(entry)
            continue
        is_request = "purpose" in entry  # a parent has waited for its subagents, but not for a review
        due = [request for request in held if not is_request or request["purpose"] == "subagent"]
        held = [request for request in held if request not in due]
        subagents = [request for request in due if request["purpose"] == "subagent"]
        listed += sorted(subagents, key=lambda request: (request["messages"], request["system"]))
        listed += [request for request in due if request not in subagents]  # one thread sent these
        if is_request:
            listed.append(entry)
        elif "part" in entry:
            listed = parts[entry["part"]] = []
    return {part: requests for part, requests in parts.items() if requests}
