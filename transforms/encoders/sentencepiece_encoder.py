"""The encoders for a bare SentencePiece model and for SentencePiece options."""

from typing import Any

from transforms.arrays.frame import BARE, Frame
from transforms.arrays.ragged import Ragged
from transforms.encoders.base import Encoder, Template
from transforms.encoders.sentencepiece_model import SentencePieceModel
from transforms.encoders.sentencepiece_options import SentencePieceOptions
from transforms.encoders.whole_tokens import around_tokens, locate_around_tokens


class ModelFileEncoder(Encoder):
    """Exactly the library's ids for a `.model`, with no markers."""

    def __init__(self, serialized: bytes, name: str) -> None:
        self._model = model = SentencePieceModel(serialized, name)
        self._tokenize, self.locate = model.tokenize, model.locate
        self.name, self.vocab_size, self.special_tokens = name, model.size, model.special
        self.unknown_id, self.pad_id = model.own_ids["unk"], model.own_ids["pad"]
        self.template = Template.around(model.own_ids["bos"], model.own_ids["eos"])
        self.frame = BARE

    def tokenize(self, texts: Ragged) -> Ragged:
        return self._tokenize(texts)

    def _detokenize(self, ids: list[int]) -> str:
        return self._model.detokenize(ids)


class SentencePieceEncoder(ModelFileEncoder):
    """The tokenizer that `options` describe. Impossible options are refused here."""

    def __init__(self, options: SentencePieceOptions, name: str = "the SentencePiece options") -> None:
        super().__init__(options.to_model(), name)
        self.options = options
        special = {token: int(token_id) for token, token_id in (options.special_tokens or {}).items()}
        self._tokenize = around_tokens(special, self._model.tokenize)
        self.locate = locate_around_tokens(special, self._model.locate)
        self.special_tokens = {**self._model.special, **{token_id: token for token, token_id in special.items()}}
        ids = {token: index for index, (token, _) in enumerate(options.vocabulary)} | special
        bos, eos = ids.get(options.bos_token), ids.get(options.eos_token)
        self.pad_id = special.get("<pad>", self.pad_id)
        self.template = Template.around(bos, eos)
        opening = (ids[options.bos_token],) if options.add_bos else ()
        closing = (ids[options.eos_token],) if options.add_eos else ()
        self.frame = Frame(((opening, closing),))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.options, self.name)
