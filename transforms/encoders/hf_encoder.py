"""The encoder for a hub model or model folder, with either engine."""

from transforms.arrays.frame import Frame
from transforms.arrays.ragged import Ragged
from transforms.encoders.base import Encoder
from transforms.encoders.hf_engines import PythonEngine, TokenizersEngine
from transforms.encoders.hf_model import HfModel
from transforms.encoders.sentencepiece_model import Renumbering, SentencePieceModel
from transforms.encoders.whole_tokens import around_tokens, locate_around_tokens


class HfEncoder(Encoder):
    """The model's own ids. `model_file` chooses the sentencepiece engine, and None the transformers one."""

    def __init__(self, model: HfModel, model_file: str | None) -> None:
        facts = model.facts
        self.name, self.vocab_size, self.special_tokens = model.name, facts.vocab_size, facts.special
        self.unknown_id = facts.unknown.id if facts.unknown else None
        self.pad_id = facts.pad_id
        self.template, self.frame = facts.template, Frame((facts.template.single,))
        self.max_length = facts.max_length
        self.token_type_separator = facts.template.separator[0] if facts.takes_token_types else None
        self.reads_special_tokens = model.reads_special_tokens
        self.tokens_kept_as_text = tuple(facts.special[token_id] for token_id in sorted(model.barred_ids))
        whole = {}
        if facts.unknown and facts.literal_unknown:
            whole[facts.unknown.text] = facts.unknown.id
        self._added: dict[int, str] = {}
        self._engine: SentencePieceModel | TokenizersEngine | PythonEngine
        if model_file:
            renumbering = Renumbering(model.key, model.vocabulary, model.barred_ids)
            self._engine = SentencePieceModel(model.files[model_file], f"{model.name}/{model_file}", renumbering)
            whole |= facts.added
            if model.reads_special_tokens:
                whole |= {token: token_id for token_id, token in facts.special.items()}
            self._added = {token_id: token for token, token_id in facts.added.items()}
        else:
            self._engine = TokenizersEngine(model) if facts.has_definition else PythonEngine(model)
            if model.reads_special_tokens:
                whole = {}  # The engine finds them all, by its library's rules for the spaces around them.
            else:
                self.splits_at_spaces = self._engine.splits_at_spaces
                self.trailing_space_id = self._engine.trailing_space_id
        self._tokenize = around_tokens(whole, self._engine.tokenize)
        if self._engine.locate:
            self.locate = locate_around_tokens(whole, self._engine.locate)

    def tokenize(self, texts: Ragged) -> Ragged:
        return self._tokenize(texts)

    def _detokenize(self, ids: list[int]) -> str:
        return self._detokenize_around(ids, self._added, " ", self._engine.detokenize)
