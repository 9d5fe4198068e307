"""Search by meaning, with a small embedding model that runs on this machine.

"What should I cook?" shares no word with "I am vegetarian". An embedding model puts the two near each other.
Vectors live in state.db and a search compares the query with all of them: at this scale that is quick, and
there is no second database to keep in step.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lamarck.core.errors import LamarckError, how_to_install
from lamarck.knowledge.memory.notes import one_line
from lamarck.knowledge.recall.model_files import model_file
from lamarck.knowledge.recall.providers import Document
from lamarck.storage.database import Database
from lamarck.storage.text import scrub

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
MAX_TOKENS = 256
UNRELATED = 0.05  # cosine at or under which two texts have nothing to do with each other
MIGRATIONS = [
    [
        "CREATE TABLE vectors (id INTEGER, model TEXT, shelf TEXT, vector BLOB, PRIMARY KEY (id, model))",
        "CREATE INDEX vectors_by_shelf ON vectors (model, shelf)",
    ]
]


class EmbeddingSearch:
    def __init__(self, db: Database, model: str, relative_to: Path) -> None:
        self.db = db
        self.model = model
        self.relative_to = relative_to
        self.name = f"meaning:{model}"

    def start(self) -> None:
        try:
            import huggingface_hub  # noqa: F401
            import onnxruntime
            import tokenizers
        except ImportError as error:
            raise LamarckError(
                f"Search by meaning needs {error.name}. {how_to_install('semantic')}, "
                "or turn it off with `lamarck config unset recall.embeddings`."
            ) from None
        self.db.migrate("vectors", MIGRATIONS)
        onnxruntime.disable_telemetry_events()
        try:
            vocabulary = model_file(self.model, self.relative_to, "tokenizer.json")
            tokenizer = tokenizers.Tokenizer.from_file(str(vocabulary))
            tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(max_length=MAX_TOKENS)
            self._tokenizer = tokenizer.compile()
            file = model_file(self.model, self.relative_to, *MODEL_FILES)
            self._network = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
        except Exception as error:  # three libraries, each with its own family of errors
            raise LamarckError(
                f"Cannot load the embedding model {self.model!r}: {one_line(str(error))[:200]} "
                "Set [recall] embeddings to a folder or hub model with tokenizer.json and an ONNX file, "
                "such as Xenova/all-MiniLM-L6-v2."
            ) from None
        # Vectors from two models cannot be compared, and a folder may come to hold another model.
        self.name = f"meaning:{self.model}:{file.stat().st_size}"

    def embed(self, text: str) -> "NDArray[np.float32]":
        """The mean of the token vectors, at length 1. One text at a time, so nothing is padded."""
        import numpy as np

        ids = np.array([self._tokenizer.encode(scrub(text[: MAX_TOKENS * 10])).ids], dtype=np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._network.run(
            None, {each.name: known[each.name] for each in self._network.get_inputs()}
        )[0][0]
        vector = output.mean(axis=0) if output.ndim == 2 else output
        return np.asarray(vector / np.linalg.norm(vector), dtype=np.float32)

    def add(self, documents: Sequence[Document]) -> None:
        vectors = [self.embed(document.text).tobytes() for document in documents]
        with self.db.transaction():
            for document, vector in zip(documents, vectors, strict=True):
                sql = "INSERT OR REPLACE INTO vectors VALUES (?, ?, ?, ?)"
                self.db.run(sql, document.id, self.name, document.shelf, vector)

    def remove(self, ids: Sequence[int]) -> None:
        self.db.run("DELETE FROM vectors WHERE id IN (SELECT value FROM json_each(?))", json.dumps(ids))

    def search(self, query: str, shelves: Sequence[str], limit: int) -> dict[int, float]:
        import numpy as np

        sql = "SELECT id, vector FROM vectors WHERE model = ? AND shelf IN (SELECT value FROM json_each(?))"
        if not (rows := self.db.run(sql, self.name, json.dumps(shelves))):
            return {}
        matrix = np.frombuffer(b"".join(row["vector"] for row in rows), np.float32).reshape(len(rows), -1)
        closeness = matrix @ self.embed(query) - UNRELATED
        return {
            rows[n]["id"]: float(closeness[n]) for n in np.argsort(-closeness)[:limit] if closeness[n] > 0
        }

    def close(self) -> None:
        del self._network
