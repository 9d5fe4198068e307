"""The three adapters, each on its strict fake."""

from base64 import b64encode
from dataclasses import replace
from io import BytesIO

import pytest
from PIL import Image

from lamarck.core.messages import PDF, Attachment, Request, UserMessage
from lamarck.core.session import Session
from lamarck.models.remote import RemoteModel, load_model
from lamarck.storage.attachments import attach
from lamarck.storage.home import Home

PROVIDERS = ["anthropic", "openai", "openai_compat"]
HELLO = Request("Be brief.", (UserMessage("Hello"),))
each_provider = pytest.mark.parametrize("provider", PROVIDERS)


def model_for(fake, **changes):
    return RemoteModel(replace(load_model(Home(environ=fake.env)).endpoint, **changes))


def ignore(text):
    pass


def save(name: str, session: Session, content: str = "") -> str:
    """Write a file."""
    (session.workspace / name).write_text(content)
    return f"saved {name}"


def picture(shade=0):
    Image.new("L", (32, 32), shade).save(data := BytesIO(), "PNG")
    return attach(f"shade{shade}.png", data.getvalue())


def pdf(text="[page 1]\nThe total is 42."):
    """Enough of one for a fake, which reads only the first bytes."""
    return Attachment("bill.pdf", PDF, b64encode(b"%PDF-1.7 and so on").decode(), text)
