"""Memory providers: their lifecycle, what reaches them, and search by meaning with a real model."""

import json
import shutil
import sys
from contextlib import closing
from importlib.util import find_spec

import pytest

from lamarck.core.errors import LamarckError
from lamarck.core.session import Session
from lamarck.learning.journal.journal import Journal
from lamarck.models.scripted import ScriptedModel, call
from lamarck.storage.home import Home
from tests.support.harness import calls_then, with_reviewer
from tests.support.notes import BY_HAND, memory_writer
from tests.support.recall import open_index, say, texts, write_notes
from tests.support.rig import whole_agent

MODEL = "Xenova/all-MiniLM-L6-v2"


def use_embeddings(home, model, reranker=""):
    home.config_file.write_text(f"[recall]\nembeddings = {json.dumps(str(model))}\nreranker = {reranker!r}\n")


@pytest.fixture(scope="module")
def model_files():
    for package in ("huggingface_hub", "numpy", "onnxruntime", "tokenizers"):
        if not find_spec(package):
            pytest.skip(f"the `semantic` extra is not installed: no {package}")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    names = ("tokenizer.json", "onnx/model_quantized.onnx")
    try:
        return [try_to_load_from_cache(MODEL, name) or hf_hub_download(MODEL, name) for name in names]
    except Exception as error:
        pytest.skip(f"{MODEL} could not be fetched: {error}")


@pytest.fixture(params=["words", "words and meaning"])
def any_index(request, home):
    if "meaning" in request.param:
        request.getfixturevalue("model_files")
        use_embeddings(home, MODEL)
    with closing(open_index(home)) as index:
        yield index


def held(index, query, session):
    """How many documents each provider itself has for a query, before Recall checks its hits."""
    index.sync(session)
    shelves = ["messages:owner", *map(index.documents.shelf_of, index.memory.files(session).values())]
    return {sum(score > 0.3 for score in p.search(query, shelves, 10).values()) for p in index.providers}


def test_hand_edits_reach_every_index(any_index, home, session):
    write_notes(home, "- The walrus is called wilf.\n- I play the trombone.\n")
    assert held(any_index, "trombone", session) == {1}
    write_notes(home, "- The walrus is called Wilf.\n- I grow tomatoes.\n")
    assert held(any_index, "trombone", session) == {0}
    assert held(any_index, "tomatoes", session) == held(any_index, "walrus", session) == {1}
    assert texts(any_index.notes("walrus", session, 1)) == ["The walrus is called Wilf."]


def test_forgetting_and_undo_reach_every_index(any_index, home, session):
    say(home, "I play the trombone.", "A trombone, how nice.")
    notes = memory_writer(home)
    notes.add("I play the trombone.", "memory", session, BY_HAND)
    assert held(any_index, "trombone", session) == {3}
    (forgotten,) = notes.forgetter.forget(notes.memory.find(session, "trombone"), session, BY_HAND)
    assert held(any_index, "trombone", session) == {0}
    assert any_index.messages("trombone", session) == any_index.notes("trombone", session) == []
    Journal(home).undo(forgotten.id)
    assert held(any_index, "trombone", session) == {3}
    Journal(home).undo(1)
    assert held(any_index, "trombone", session) == {2}


class Shelf:
    """A provider as someone else would write it. It ignores shelves and never removes anything."""

    name = "shelf"

    def __init__(self):
        self.calls, self.documents, self.removed = [], {}, []

    def start(self):
        self.calls.append("start")

    def add(self, documents):
        self.calls.append("add")
        self.documents |= {document.id: document for document in documents}

    def remove(self, ids):
        self.calls.append("remove")
        self.removed += [self.documents[number].text for number in ids]

    def search(self, query, shelves, limit):
        self.calls.append("search")
        return dict.fromkeys([*self.documents, 999], 1.0)

    def close(self):
        self.calls.append("close")


def test_a_provider_is_started_fed_searched_and_closed(home, session):
    say(home, "Said before the provider came.")
    provider = Shelf()
    script = with_reviewer(calls_then(call("recall", query="xyzzy"), answer="The answer."))
    with whole_agent(home, ScriptedModel(script), memory_providers=[provider]) as agent:
        agent.run("Look it up.", session)
    assert provider.calls == ["start", "add", "search", "search", "search", "add", "close"]
    assert texts(provider.documents.values()) == [
        "Said before the provider came.",
        "Look it up.",
        "The answer.",
    ]
    assert "Said before" in session.messages[-2].text


def test_a_provider_is_told_of_removals_and_cannot_leak_or_bring_back(home, session):
    index = open_index(home, provider := Shelf())
    say(home, "Ana's own business.", scope="chat:ana")
    write_notes(home, "- Old.\n")
    index.sync(session)
    write_notes(home, "- New.\n")
    assert texts(index.notes("xyzzy", session)) == ["New."]
    assert index.messages("xyzzy", session) == []
    assert provider.removed == ["Old."] and len(provider.documents) == 3


def test_a_provider_that_fails_is_an_error_not_zero_hits_and_catches_up_later(home, session, caplog):
    class Down(Shelf):
        def add(self, documents):
            raise ConnectionError("the index is down")

    script = with_reviewer(calls_then(call("recall", query="walrus")))
    with whole_agent(home, ScriptedModel(script), memory_providers=[Down()]) as agent:
        assert agent.run("Look it up.", session).text == "Done."
    assert session.messages[-2].outcome == "error" and "the index is down" in session.messages[-2].text
    assert "Memory was not indexed" in caplog.text
    open_index(home, provider := Shelf()).sync(session)
    assert texts(provider.documents.values()) == ["Look it up.", "Done."]


def test_no_index_is_given_a_secret(home, session):
    key, known = "ghp_" + "a1B2" * 9, "zebraplinthquartz"
    (home.root / ".env").write_text(f"ACME_TOKEN={known}\n")
    home = Home(home.root)
    say(home, f"Deploy with {key}.", f"Deploy with {known}.")
    say(home, "Deploy: my password is hunter2x9")
    write_notes(home, f"# Deploy {known}\n- Deploy with {key}\n")
    with closing(home):
        index = open_index(home, provider := Shelf())
        index.sync(session)
        indexed = repr([*map(tuple, home.db.run("SELECT * FROM keywords")), provider.documents]).lower()
    assert len(provider.documents) == 4
    assert [secret for secret in (key.lower(), known, "hunter2x9") if secret in indexed] == []


@pytest.mark.parametrize("source", ["hub", "folder"])
def test_meaning_finds_what_shares_no_word_even_when_switched_on_late(home, session, model_files, source):
    write_notes(home, "- I am a vegetarian.\n- The staging server is atlas.\n- My car is a Volvo.\n")
    question = "What should we cook for dinner?"
    assert open_index(home).notes(question, session) == []
    (home.root / "mini").mkdir()
    for file in model_files if source == "folder" else ():
        shutil.copy(file, home.root / "mini")
    use_embeddings(home, MODEL if source == "hub" else "mini")
    with closing(open_index(home)) as index:
        assert texts(index.notes(question, session, 1)) == ["I am a vegetarian."]
        assert index.notes(question, Session(scope="chat:ana")) == []
        assert texts(index.notes("Volvo " * 330, session, 1)) == ["My car is a Volvo."]


@pytest.mark.parametrize(
    ("model", "cause"), [("./gone", "is not a folder"), (".", "found no tokenizer.json")]
)
def test_a_bad_model_folder_is_explained(home, session, model_files, model, cause):
    use_embeddings(home, model)
    with pytest.raises(LamarckError, match=f"{cause}.*Set .recall. embeddings"):
        open_index(home).notes("anything", session)


def test_a_missing_extra_gives_the_install_command(home, session, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    use_embeddings(home, MODEL)
    with pytest.raises(LamarckError, match=r"needs huggingface_hub.*pip install -e '\.\[semantic\]'"):
        open_index(home).notes("anything", session)
