"""What the server in `processes.py` imports once, for all its forks."""

import gc

import anthropic.resources  # noqa: F401
import openai.resources.chat
import openai.resources.responses  # noqa: F401

import lamarck.assemble
import lamarck.cli.commands.chat
import lamarck.cli.conversation  # noqa: F401
import tests.support.processes  # noqa: F401
from tests.support.no_sync import skip_waiting_for_the_disk

skip_waiting_for_the_disk()
gc.freeze()
