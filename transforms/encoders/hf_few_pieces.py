"""The library's offsets for a few texts whose ids are known, without the seconds that its whole vocabulary takes."""

import json
import threading

import numpy as np

from transforms.arrays.ragged import Ragged
from transforms.encoders.hf_definition import Definition
from transforms.encoders.positions import from_pairs


class FewPieces:
    """A Unigram tokenizer that is given only the pieces of the texts at hand."""

    def __init__(self, definition: Definition) -> None:
        from tokenizers import Tokenizer

        self._vocab, self._unknown_id = definition["model"]["vocab"], definition["model"]["unk_id"]
        # What an unknown character costs depends on the least likely piece.
        self._least_likely = int(np.argmin([score for _, score in self._vocab]))
        steps = {name: definition.get(name) for name in ("normalizer", "pre_tokenizer")}
        model = {"type": "Unigram", "unk_id": 0, "vocab": [self._vocab[self._unknown_id]]}
        self._tokenizer = Tokenizer.from_str(json.dumps({**steps, "model": model}))
        self._lock = threading.Lock()

    def positions(self, texts: Ragged, ids: Ragged) -> Ragged | None:
        """None unless it arrives at those ids, which shows that it has cut the texts in the same places."""
        from tokenizers import models

        kept = np.union1d(ids.flat, [self._unknown_id, self._least_likely]).tolist()
        # The unknown piece has no text here either, or it would match its own name.
        pieces = [("" if one == self._unknown_id else self._vocab[one][0], self._vocab[one][1]) for one in kept]
        with self._lock:
            self._tokenizer.model = models.Unigram(pieces, kept.index(self._unknown_id), False)
            rows = [self._tokenizer.encode(text.decode()) for text in texts.to_bytes()]
        if [[kept[place] for place in row.ids] for row in rows] != [row.tolist() for row in ids.rows()]:
            return None
        return from_pairs(row.offsets for row in rows)
