"""How busy the machine is, from psutil, so that the answers have one shape on every system."""

import time
from contextlib import suppress
from typing import Annotated, Literal

import psutil
from pydantic import Field

from lamarck.core.tools import Tool

SAMPLE_SECONDS = 0.3  # CPU use is a difference between two readings. The first alone is always 0


def monitor_cpu() -> str:
    """Show CPU use and the load average."""
    busy = psutil.cpu_percent(SAMPLE_SECONDS)
    load = ", ".join(f"{average:.2f}" for average in psutil.getloadavg())
    return f"{busy:.0f}% busy, {psutil.cpu_count()} cores. Load over 1, 5 and 15 minutes: {load}."


def monitor_memory() -> str:
    """Show memory and swap use."""
    memory, swap = psutil.virtual_memory(), psutil.swap_memory()
    # "Available" counts the cache that would be given up on demand. "Free" makes a healthy machine look full.
    return (
        f"Memory: {size(memory.available)} available of {size(memory.total)}.\n"
        f"Swap: {size(swap.used)} used of {size(swap.total)}."
    )


def monitor_disk() -> str:
    """Show the room on each disk."""
    # A snap is an image that is always full, and in a container `/` is not among the partitions.
    mounts = [part.mountpoint for part in psutil.disk_partitions() if part.fstype != "squashfs"]
    rows = []
    for mount in dict.fromkeys(["/", *mounts]):
        try:
            usage = psutil.disk_usage(mount)
            rows.append(f"{mount}: {usage.percent:.0f}% full, {size(usage.free)} free of {size(usage.total)}")
        except OSError as error:
            rows.append(f"{mount}: {error.strerror}")
    return "\n".join(rows)


def monitor_processes(
    by: Literal["cpu", "memory"] = "cpu", name: str = "", limit: Annotated[int, Field(ge=1, le=100)] = 10
) -> str:
    """List the processes that use most, or only those whose name holds `name`."""
    everything = psutil.process_iter(["name", "cpu_percent"])
    chosen = [process for process in everything if name.casefold() in (process.info["name"] or "").casefold()]
    time.sleep(SAMPLE_SECONDS)
    rows = []
    for process in chosen:
        with suppress(psutil.Error):  # it has ended since, or is not ours to see
            # Its name and not its command line, where people leave passwords.
            rows.append((process.cpu_percent(), process.memory_info().rss, process.pid, process.name()))
    rows.sort(key=lambda row: row[0 if by == "cpu" else 1], reverse=True)
    lines = [f"{pid} {title!r}: {cpu:.0f}% of a core, {size(rss)}" for cpu, rss, pid, title in rows[:limit]]
    return "\n".join(lines) or "No process matches."


def size(count: int) -> str:
    return f"{count / 2**30:.1f} GiB" if count >= 2**30 else f"{count / 2**20:.0f} MiB"


def tools() -> list[Tool]:
    functions = (monitor_cpu, monitor_memory, monitor_disk, monitor_processes)
    return [Tool.from_function(function, "read") for function in functions]
