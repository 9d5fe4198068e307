"""Systemd's services, and the journal in which they complain."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from lamarck.core.session import Session
from lamarck.core.tools import Tool
from lamarck.tools.system.programs import Name, Programs

Action = Literal["start", "stop", "restart", "enable", "disable"]
Hours = Annotated[int, Field(ge=1, le=24 * 90)]
Lines = Annotated[int, Field(ge=1, le=500)]

SYSTEMCTL = ("systemctl", "--no-pager", "--no-ask-password")
KINDS = (".service", ".socket", ".timer")
INACTIVE = 3  # the exit code of `systemctl status` for a service that is not running: an answer, no failure


def unit(name: str) -> str:
    """Units are not all services. Starting `poweroff.target` does what it says."""
    return name if name.endswith(KINDS) else f"{name}.service"


def service_tools(programs: Programs) -> list[Tool]:
    def service_list(session: Session, state: Literal["running", "failed", "all"] = "running") -> str:
        """List systemd services."""
        which = "--all" if state == "all" else f"--state={state}"
        argv = [*SYSTEMCTL, "list-units", "--type=service", "--plain", "--no-legend", which]
        rows = [" ".join(row.split()) for row in programs.read(argv, session).splitlines()]
        return "\n".join(rows) or "There are none."

    def service_status(session: Session, name: Name) -> str:
        """Show whether a service is running and enabled, with its last log lines."""
        return programs.read([*SYSTEMCTL, "status", "--", unit(name)], session, fine=(0, INACTIVE))

    def command(action: Action, name: str) -> list[str]:
        return [*SYSTEMCTL, action, "--", unit(name)]

    def service_control(action: Action, name: Name) -> str:
        """Change a service. `enable` makes it start at boot, and does not start it now."""
        return programs.change(command(action, name)) or f"Done: {action} {unit(name)}."

    control = Tool.from_function(
        service_control, "execute", preview=lambda arguments, _: programs.preview(command(**arguments))
    )
    return [
        Tool.from_function(service_list, "read"),
        Tool.from_function(service_status, "read"),
        replace(control, command=control.preview),
    ]


def log_tools(programs: Programs) -> list[Tool]:
    def journal(selection: str, hours: int, lines: int, session: Session) -> str:
        """Without --quiet, which would hide the warning that this user sees only part of the journal."""
        argv = ["journalctl", "--no-pager", "--output=short-iso", "--reverse", selection]
        return programs.read([*argv, f"--since=-{hours}h", f"--lines={lines}"], session) or "No entries."

    def log_errors(session: Session, hours: Hours = 24, lines: Lines = 50) -> str:
        """Show the errors in the system log, newest first."""
        return journal("--priority=err", hours, lines, session)

    def log_service(session: Session, name: Name, hours: Hours = 24, lines: Lines = 50) -> str:
        """Show one service's log, newest first."""
        return journal(f"--unit={unit(name)}", hours, lines, session)

    return [Tool.from_function(log_errors, "read"), Tool.from_function(log_service, "read")]
