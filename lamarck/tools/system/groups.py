"""Five groups for the pool. Until one is wanted it is a name and some keywords, and is not imported."""

import re
from collections.abc import Sequence
from typing import Literal

from pydantic import Field, field_validator

from lamarck.core.agent import Agent
from lamarck.core.toolbox import Group
from lamarck.core.tools import Tool
from lamarck.storage.config import Settings
from lamarck.tools.system.programs import Programs

# They only save the model a call to `find_tools`. Not a bare "service", "memory" or "log": in a programmer's
# message those mostly mean something else.
KEYWORDS = {
    "packages": (
        *("install", "apt", "pacman", "yay", "aur", "system package", "system update", "update…system"),
        *("upgrade…system", "安装", "软件包", "系统更新", "更新系统", "升级系统"),
    ),
    "services": (
        *("systemd", "systemctl", "daemon", "at boot", "restart", "service status", "running service"),
        *("start …service", "stop …service", "enable …service", "which services", "is …running"),
        *("系统服务", "服务…状态", "服务…运行", "启动…服务", "停止…服务", "查看…服务", "开机启动", "重启"),
    ),
    "monitor": (
        *("system status", "cpu", "ram", "memory usage", "disk space", "disk usage", "load average"),
        *("much memory", "free memory", "disk …full", "running processes", "system load"),
        *("系统状态", "内存", "磁盘", "进程", "负载"),
    ),
    "logs": ("journalctl", "syslog", "system log", "logs", "error log", "日志"),
    "weather": ("weather", "天气"),
}


class SystemSettings(Settings):
    table = "system"
    package_manager: Literal["auto", "apt", "pacman", "yay"] = Field(
        "auto", description="The package manager: apt, pacman or yay. auto chooses apt or pacman."
    )
    weather_url: str = Field(
        "",
        description="A weather server to use without approval. Empty: ask, then use https://wttr.in.",
    )

    @field_validator("weather_url")
    @classmethod
    def _an_address(cls, url: str) -> str:
        if url and not re.fullmatch(r"https?://[^\s@?#]+", url):
            raise ValueError("it must start with https:// or http://, and hold no space, @, ? or #")
        return url


def install(agent: Agent, settings: SystemSettings, programs: Programs) -> None:
    def packages() -> Sequence[Tool]:
        from lamarck.tools.system.packages import tools

        return tools(programs, settings.package_manager)

    def services() -> Sequence[Tool]:
        from lamarck.tools.system.services import service_tools

        return service_tools(programs)

    def monitor() -> Sequence[Tool]:
        from lamarck.tools.system.monitor import tools

        return tools()

    def logs() -> Sequence[Tool]:
        from lamarck.tools.system.services import log_tools

        return log_tools(programs)

    def weather() -> Sequence[Tool]:
        from lamarck.tools.system.weather import tools

        return tools(settings.weather_url)

    for group in (
        Group(
            "packages",
            "Search, query and install system packages, and check for updates.",
            KEYWORDS["packages"],
            packages,
            ("package_search", "package_query", "package_updates", "package_install"),
        ),
        Group(
            "services",
            "List systemd services; status, start, stop, restart, enable.",
            KEYWORDS["services"],
            services,
            ("service_list", "service_status", "service_control"),
        ),
        Group(
            "monitor",
            "This machine's CPU, memory, disk space and processes.",
            KEYWORDS["monitor"],
            monitor,
            ("monitor_cpu", "monitor_memory", "monitor_disk", "monitor_processes"),
        ),
        Group(
            "logs",
            "The system log: its errors, or one service's lines.",
            KEYWORDS["logs"],
            logs,
            ("log_errors", "log_service"),
        ),
        Group(
            "weather", "The weather in a town, and its forecast.", KEYWORDS["weather"], weather, ["weather"]
        ),
    ):
        agent.tools.add_group(group)
