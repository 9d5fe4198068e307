"""`lamarck gateway`: run it, see how it is, stop it, and decide who may talk to it."""

import argparse
import logging
import os
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from lamarck.cli.app import Actions, App
from lamarck.cli.main import UsageError
from lamarck.cli.terminal.output import listing, say, say_json, table, warn
from lamarck.core.errors import Cancelled, LamarckError
from lamarck.core.messages import Json
from lamarck.guard.secrets import known_secrets, mask_speech
from lamarck.service.channels.http_wire import NAME
from lamarck.service.extension.settings import WATCHED, ExtensionSettings
from lamarck.service.gateway import open_files, revoking
from lamarck.service.gateway.gateway import Gateway
from lamarck.service.gateway.inbox import Inbox
from lamarck.service.gateway.outbox import Outbox
from lamarck.service.gateway.people import EVERYONE, People, Role
from lamarck.service.gateway.presence import Presence
from lamarck.service.gateway.settings import GatewaySettings
from lamarck.service.gateway.supervisor import CHANNELS, enabled_channels
from lamarck.storage.home import Home

NO_CHANNEL = "No channel is enabled, so only scheduled jobs will run."
NO_OWNER = (
    "No account is linked to you yet. Write to the bot, and run `lamarck gateway pair CODE --owner` with the "
    "code that it sends. If it knows you already, send /whoami and run `lamarck gateway link ACCOUNT`."
)
NO_TOKEN = "{account} is linked, but has no token of its own. Run `lamarck gateway link {account}`."
PATIENCE_SECONDS = 60  # beyond stop_seconds


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(action=run)
    actions = Actions(parser)
    actions.add("run", run)
    actions.add("status", status, json=True)
    actions.add("stop", stop)
    actions.add("people", show_people, json=True)
    pairing = actions.add("pair", pair)
    pairing.add_argument("code", metavar="CODE")
    pairing.add_argument("--owner", action="store_true", help="it is your own account: link it")
    for name, action in (("link", link), ("revoke", revoke)):
        actions.add(name, action).add_argument("account", metavar="ACCOUNT", help="channel:user_id")


def run(app: App) -> int:
    """answer chats and run scheduled jobs until stopped (the default)"""
    while True:
        code, asked_to_leave = _serve(app)
        if asked_to_leave:
            return code
        app.home.close()
        while app.home.is_being_restored():
            time.sleep(0.1)
        app.home = app.open_home()  # its settings and channels may be other ones now


def _serve(app: App) -> tuple[int, bool]:
    """The exit code, and False if it has only made way for `lamarck restore`."""
    from lamarck.cli.turns import configured_model

    extension = app.home.settings(ExtensionSettings)
    if extension.upgrades and WATCHED not in os.environ:  # then the gateway runs as a child of this process
        from lamarck.service.extension.watch import UpgradeWatcher

        return UpgradeWatcher(app.home, extension.start_seconds).run(), not app.home.is_being_restored()
    restoring = False
    open_files.raise_limit()
    model, plugs, workspace = configured_model(app), enabled_channels(app.home), app.session().workspace
    with suppress(Cancelled), ExitStack() as stack:
        stack.enter_context(_masked_logs(app.home))
        agent = stack.enter_context(app.assembly().build(app.home, model))
        gateway = Gateway(agent, app.home, plugs, workspace)
        model.warm_up()
        signals = stack.enter_context(_stop_signals())
        stack.enter_context(gateway)
        warn(f"The gateway is running in {app.home.root}, with the workspace {workspace}.")
        if not plugs or all(person["role"] != "owner" for person in gateway.people.all()):
            warn(app.home.hint(NO_OWNER) if plugs else NO_CHANNEL)
        for account in gateway.people.lacking_tokens():
            warn(app.home.hint(NO_TOKEN.format(account=account)))
        connected: set[str] = set()
        while not signals and not gateway.stopping.wait(0.1):
            if restoring := app.home.is_being_restored():
                warn("Pausing until the home has been restored.")
                raise Cancelled
            before, connected = connected, {n for n, c in gateway.channels.items() if c.state == "connected"}
            for name in sorted(connected - before):
                warn(f"{name} is connected. {gateway.channels[name].address}".rstrip())
        warn("Stopping. What is unfinished will be taken up at the next start.")
        raise Cancelled  # an agent that is left this way does not wait for its review, which may take minutes
    return 0, bool(signals) or not restoring


@contextmanager
def _stop_signals() -> Iterator[list[int]]:
    """The first signal is noted in the list. A second ends the process at once, which loses nothing."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)

    with ExitStack() as restore:
        for number in (signal.SIGINT, signal.SIGTERM):
            restore.callback(signal.signal, number, signal.signal(number, note))
        yield received


class MaskedLog(logging.Handler):
    """Python would print the SDKs' own warnings as they are, tokens and all."""

    def __init__(self, secrets: list[str]) -> None:
        super().__init__(logging.WARNING)
        self.secrets = secrets

    def emit(self, record: logging.LogRecord) -> None:
        if not record.name.startswith("lamarck"):  # ours have a handler already
            cause = f": {record.exc_info[1]!r}" if record.exc_info else ""
            warn(mask_speech(f"warning: {record.name}: {record.getMessage()}{cause}", self.secrets)[:1_000])


@contextmanager
def _masked_logs(home: Home) -> Iterator[None]:
    logging.root.addHandler(handler := MaskedLog(known_secrets(home.env)))
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


def status(app: App) -> None:
    """say whether it is running, how each channel is, and what is waiting"""
    outbox = Outbox(app.home)
    facts: Json = Presence(app.home).read() | {
        "unanswered": Inbox(outbox).count("open"),
        "unsent": outbox.count("waiting"),
        "undeliverable": outbox.count("failed"),
    }
    if app.args.json:
        return say_json(facts)
    state = f"running since {facts['since']}, pid {facts['pid']}" if facts["running"] else "not running"
    rows = [("gateway", state)]
    rows += [
        (c["name"], f"{c['state']} {c['address']} (restarts: {c['restarts']})") for c in facts["channels"]
    ]
    rows += [(name, facts[name]) for name in ("unanswered", "unsent", "undeliverable")]
    rows += [("", f"{p.chat}: {p.error}") for p in outbox.all("failed")[::-1][:5]]
    return say(table([{"name": name, "value": value} for name, value in rows], ["name", "value"]))


def stop(app: App) -> None:
    """ask it to stop, and wait until it has"""
    presence = Presence(app.home)
    if not presence.is_running():
        return say("No gateway is running.")
    presence.ask_to_stop()
    deadline = time.monotonic() + app.home.settings(GatewaySettings).stop_seconds + PATIENCE_SECONDS
    while presence.is_running():
        if time.monotonic() > deadline:
            raise LamarckError(
                f"It has not stopped. Kill process {presence.read()['pid']}; nothing will be lost."
            )
    return say("Stopped.")


def _people(home: Home) -> People:
    return People(home, {plug.name: plug.settings.allow_from for plug in enabled_channels(home)})


def show_people(app: App) -> None:
    """list who may talk to it, and who is asking to"""
    rows = _people(app.home).all()
    listing(rows, ["account", "role", "name"], as_json=app.args.json, if_empty="Nobody has been let in.")


def pair(app: App) -> None:
    """let in the person who was given this code"""
    role: Role = "owner" if app.args.owner else "guest"
    person = _people(app.home).pair(app.args.code, role)
    Outbox(app.home).post(person["chat"], "You are in. What can I do for you?")
    say(f"{person['account']} ({person['name'] or 'no name'}) is let in as {role}.")


def link(app: App) -> None:
    """make a chat account yours: it gets your memory, files and shell"""
    channel, _, user = app.args.account.partition(":")
    if channel not in CHANNELS or user in ("", EVERYONE) or (channel == "http" and not NAME.fullmatch(user)):
        raise UsageError(
            f"An account is channel:user_id, as /whoami shows it. Channels: {', '.join(CHANNELS)}."
        )
    people, account = _people(app.home), app.args.account
    if channel == "http" and people.role(account) == "owner":
        revoking.record(app.home, account)  # so that no backup brings its old token back
    people.admit(account, "owner")
    say(f"{account} is linked: in a direct chat it has your memory, files and shell.")
    if channel == "http":
        say("This is its API key. It is shown once, and replaces any that it had:")
        say(people.new_token(account))


def revoke(app: App) -> None:
    """take back a pairing or a link, and stop the account's jobs"""
    people, account = _people(app.home), app.args.account
    was_in, jobs = people.role(account), revoking.revoke(people, account)
    if people.role(account):
        say(f"{account} is a guest for as long as allow_from in {app.home.config_file} lets it in.")
    elif was_in or jobs:
        say(f"{account} is shut out.")
    else:
        raise LamarckError(f"{account} was never let in. `lamarck gateway people` lists who was.")
    if jobs:
        say(app.home.hint(f"Jobs disabled: {', '.join(map(str, jobs))}. `lamarck cron list` shows them."))
