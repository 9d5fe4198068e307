"""What the server in `processes.py` does once, for all its forks."""

import gc
import pkgutil
import tempfile
from importlib import import_module

import httpx2

from lamarck.assemble import SETTINGS, assemble
from lamarck.cli import commands
from lamarck.models.scripted import ScriptedModel
from lamarck.storage.home import Home
from tests.support.made_once import share_between_tests
from tests.support.no_sync import skip_waiting_for_the_disk

MODULES = [
    *(module.name for module in pkgutil.iter_modules(commands.__path__, "lamarck.cli.commands.")),
    *("lamarck.cli.conversation", "lamarck.cli.terminal.markdown", "lamarck.cli.terminal.questions"),
    *(
        "anthropic",
        "openai",
        "httpcore2._sync.connection_pool",
        "truststore",
        "dotenv.parser",
        "tomlkit",
        "yaml",
        "tests.support.processes",
    ),
]

gc.disable()
for name in MODULES:
    import_module(name)
skip_waiting_for_the_disk()
share_between_tests()
httpx2.create_ssl_context()
for kind in SETTINGS:
    kind.model_rebuild()
with tempfile.TemporaryDirectory() as folder:
    assemble(Home(folder, environ={}), ScriptedModel(str)).agent.close()
gc.freeze()
gc.enable()
