"""`/model`: another model for one conversation, which keeps it when it is resumed.

It takes the place of the agent's own model for as long as that conversation is open. So subagents, summaries
and the review use it too, unless they have a model of their own in config.toml.
"""

from dataclasses import replace

from pydantic import ValidationError

from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError
from lamarck.core.session import Session
from lamarck.core.tools import explain
from lamarck.models.presets import PRESETS
from lamarck.models.recovery.fallbacks import Fallback, spare_endpoint
from lamarck.models.recovery.recovery import RecoverySettings
from lamarck.models.remote import RemoteModel
from lamarck.models.settings import Endpoint
from lamarck.storage.home import Home

MIGRATIONS = [["CREATE TABLE conversation_models (session TEXT PRIMARY KEY, name TEXT NOT NULL)"]]
DEFAULT = "default"
TYPED = "the id given to /model or --model"  # what an error says to check
HOW = "/model ID or /model PROVIDER/ID switches this conversation, and /model default switches it back."


class ModelSwitch:
    def __init__(self, agent: Agent, home: Home, configured: RemoteModel) -> None:
        self.agent, self.home, self.configured = agent, home, configured
        self.current = configured
        home.db.migrate("conversation_models", MIGRATIONS)

    def command(self, name: str, session: Session) -> str:
        if name.strip() in ("", "list"):
            listed = [f"{spare.provider}/{_id_of(spare)}" for spare in self._fallbacks()]
            others = [
                n for n in (self.configured.endpoint.origin, *listed) if n != self.current.endpoint.origin
            ]
            also = f"Also set up: {', '.join(others)}\n" if others else ""
            return f"Model: {self.current.endpoint.origin}\n{also}{HOW}"
        self.switch(name.strip(), session)
        return (
            f"Model: {self.current.endpoint.origin}, for this conversation, its subagents and its side calls."
        )

    def switch(self, name: str, session: Session) -> None:
        self._use(name)
        if self.current is self.configured:
            self.home.db.run("DELETE FROM conversation_models WHERE session = ?", session.id)
        else:  # with its provider, since the configured one may have changed by the time it is resumed
            whole = f"{self.current.endpoint.provider}/{self.current.endpoint.model}"
            self.home.db.run("INSERT OR REPLACE INTO conversation_models VALUES (?, ?)", session.id, whole)

    def follow(self, session: Session) -> None:
        """Use the model that was chosen in this conversation, or else the configured one."""
        rows = self.home.db.run("SELECT name FROM conversation_models WHERE session = ?", session.id)
        name = rows[0]["name"] if rows else DEFAULT
        try:
            self._use(name, has_provider=True)
        except LamarckError as error:  # it may have been chosen to keep these words from the configured one
            raise LamarckError(
                f"That conversation uses {name}. {error} Or resume it with --model {DEFAULT}."
            ) from None

    def _use(self, name: str, *, has_provider: bool = False) -> None:
        endpoint = self._endpoint(name, has_provider)
        own = self.configured.endpoint
        is_configured = (endpoint.origin, endpoint.base_url) == (own.origin, own.base_url)
        self.agent.model = self.current = self.configured if is_configured else RemoteModel(endpoint)

    def _endpoint(self, name: str, has_provider: bool) -> Endpoint:
        """A key goes only to the server that it was set up for."""
        own, now = self.configured.endpoint, self.current.endpoint
        if name in (DEFAULT, own.origin, own.provider):
            return own
        if not name.isprintable() or " " in name or len(name) > 200:
            raise LamarckError(f"{name[:80]!r} is not the id of a model. {HOW}")
        for spare in self._fallbacks():
            if name in (spare.provider, _id_of(spare), f"{spare.provider}/{_id_of(spare)}"):
                return spare_endpoint(self.home, spare)
        provider, _, model = name.partition("/")
        if provider == own.provider and model:
            return replace(own, model=model, model_name=TYPED)
        names_vendors = "/" in now.model and now.provider != provider  # as OpenRouter's ids do
        if provider not in PRESETS or (model and names_vendors and not has_provider):
            return replace(now, model=name, model_name=TYPED)
        try:
            other = spare_endpoint(self.home, Fallback.model_validate(name))
        except ValidationError as error:
            raise LamarckError(f"{explain(error)}.") from None
        return replace(other, model_name=TYPED)

    def _fallbacks(self) -> list[Fallback]:
        return self.home.settings(RecoverySettings).fallbacks


def _id_of(spare: Fallback) -> str:
    return spare.id or PRESETS[spare.provider].default_model
