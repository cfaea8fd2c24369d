"""A SentencePiece tokenizer described by options, with no model file."""

import base64
import binascii
import dataclasses
import json
import math
import numbers
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from transforms.encoders.sentencepiece_proto import (
    BPE,
    BYTE,
    CONTROL,
    NORMAL,
    UNIGRAM,
    UNKNOWN,
    UNUSED,
    USER_DEFINED,
    new_model,
    parse_model,
)
from transforms.errors import ConfigError, suggestion

MODEL_TYPES = {"bpe": BPE, "unigram": UNIGRAM}
PIECE_TYPES = {"control": CONTROL, "user_defined": USER_DEFINED, "unused": UNUSED}
BYTE_TOKENS = frozenset(f"<0x{byte:02X}>" for byte in range(256))
MAX_ID, MAX_SCORE = 2**31 - 1, 3.4e38


@dataclass(frozen=True)
class SentencePieceOptions:
    """The options of .NET's class of this name. docs/tokenizers.md describes each."""

    model_type: str
    vocabulary: Sequence[tuple[str, float]] = field(repr=False)
    byte_fallback: bool = False
    add_dummy_prefix: bool = False
    treat_whitespace_as_suffix: bool = False
    remove_extra_whitespaces: bool = False
    escape_whitespaces: bool = True
    add_bos: bool = True
    add_eos: bool = False
    bos_token: str = "<s>"
    eos_token: str = "</s>"
    unk_token: str = "<unk>"
    precompiled_normalization_data: bytes | None = field(default=None, repr=False)
    special_tokens: Mapping[str, int] | None = field(default=None, hash=False)
    piece_types: Mapping[str, str] | None = field(default=None, hash=False, repr=False)

    def __post_init__(self) -> None:
        try:
            object.__setattr__(self, "vocabulary", tuple((token, score) for token, score in self.vocabulary))
        except (TypeError, ValueError) as error:
            raise ConfigError("vocabulary must be a list of (token, score) pairs.") from error

    @classmethod
    def from_model(cls, path: str | os.PathLike[str]) -> "SentencePieceOptions":
        """The options that give a `.model` file's ids, with no markers."""
        proto = parse_model(Path(path).read_bytes(), os.fspath(path))
        trainer, normalizer = proto.trainer_spec, proto.normalizer_spec
        model_types, piece_types = _inverse(MODEL_TYPES), _inverse(PIECE_TYPES)
        if trainer.model_type not in model_types:
            raise ConfigError(f"{path} is neither a BPE nor a Unigram model.")
        return cls(
            model_type=model_types[trainer.model_type],
            vocabulary=[(piece.piece, piece.score) for piece in proto.pieces],
            byte_fallback=trainer.byte_fallback,
            add_dummy_prefix=normalizer.add_dummy_prefix,
            treat_whitespace_as_suffix=trainer.treat_whitespace_as_suffix,
            remove_extra_whitespaces=normalizer.remove_extra_whitespaces,
            escape_whitespaces=normalizer.escape_whitespaces,
            add_bos=False,
            bos_token=trainer.bos_piece,
            eos_token=trainer.eos_piece,
            unk_token=next((piece.piece for piece in proto.pieces if piece.type == UNKNOWN), trainer.unk_piece),
            precompiled_normalization_data=normalizer.precompiled_charsmap or None,
            piece_types={piece.piece: piece_types[piece.type] for piece in proto.pieces if piece.type in piece_types},
        )

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "SentencePieceOptions":
        """Options from their JSON form, already parsed."""
        known = [option.name for option in dataclasses.fields(cls)]
        for key in values:
            if key not in known:
                raise ConfigError(f"{key!r} is not a SentencePiece option. {suggestion(key, known)}")
        for key in ("model_type", "vocabulary"):
            if key not in values:
                raise ConfigError(f"SentencePiece options need {key!r}.")
        data = values.get("precompiled_normalization_data")
        try:
            data = None if data is None else base64.b64decode(data, validate=True)
        except (binascii.Error, TypeError, ValueError) as error:
            raise ConfigError("precompiled_normalization_data is not base64.") from error
        return cls(**{**values, "precompiled_normalization_data": data})

    @classmethod
    def from_json(cls, text: str | bytes) -> "SentencePieceOptions":
        return cls.from_dict(json.loads(text))

    def to_json(self) -> str:
        data = self.precompiled_normalization_data
        return json.dumps({**vars(self), "precompiled_normalization_data": data and base64.b64encode(data).decode()})

    def to_model(self) -> bytes:
        """The serialized model that the library runs. Impossible options are a `ConfigError`."""
        self._check_types()
        self._check_tokens()
        types = dict.fromkeys([self.bos_token, self.eos_token, *(self.special_tokens or ())], CONTROL)
        types |= {token: PIECE_TYPES[kind] for token, kind in (self.piece_types or {}).items()}
        types[self.unk_token] = UNKNOWN
        if self.byte_fallback:
            types |= dict.fromkeys(BYTE_TOKENS, BYTE)
        proto = new_model(
            trainer_spec={
                "model_type": MODEL_TYPES[self.model_type],
                "byte_fallback": self.byte_fallback,
                "treat_whitespace_as_suffix": self.treat_whitespace_as_suffix,
                "unk_piece": self.unk_token,
                "bos_piece": self.bos_token,
                "eos_piece": self.eos_token,
            },
            normalizer_spec={
                "precompiled_charsmap": self.precompiled_normalization_data or b"",
                "add_dummy_prefix": self.add_dummy_prefix,
                "remove_extra_whitespaces": self.remove_extra_whitespaces,
                "escape_whitespaces": self.escape_whitespaces,
            },
        )
        for token, score in self.vocabulary:
            proto.pieces.add(piece=token, score=score, type=types.get(token, NORMAL))
        return proto.SerializeToString()

    def _check_types(self) -> None:
        containers = {"precompiled_normalization_data": bytes, "vocabulary": tuple}
        for option in dataclasses.fields(self):
            value = getattr(self, option.name)
            expected: Any = option.type if option.type in (bool, str) else containers.get(option.name, Mapping)
            if not isinstance(value, expected) and not (value is None and option.default is None):
                raise ConfigError(f"{option.name} cannot be a {type(value).__name__}.")
        if self.model_type not in MODEL_TYPES:
            raise ConfigError(f"model_type must be 'bpe' or 'unigram', not {self.model_type!r}.")
        for token, score in self.vocabulary:
            _check_token(token)
            if not isinstance(score, numbers.Real) or not math.isfinite(score) or abs(score) > MAX_SCORE:
                raise ConfigError(f"the score of {token!r} is not a finite number: {score!r}.")
        for token, kind in (self.piece_types or {}).items():
            if kind not in list(PIECE_TYPES):
                raise ConfigError(
                    f"{token!r} has the unknown piece type {kind!r}. {suggestion(str(kind), PIECE_TYPES)}"
                )

    def _check_tokens(self) -> None:
        counts, special = Counter(token for token, _ in self.vocabulary), self.special_tokens or {}
        if duplicates := [token for token, count in counts.items() if count > 1]:
            raise ConfigError(f"the vocabulary has the duplicate token {duplicates[0]!r}.")
        if self.unk_token not in counts:
            raise ConfigError(f"the vocabulary lacks unk_token {self.unk_token!r}.")
        if self.byte_fallback and (missing := sorted(BYTE_TOKENS - counts.keys())):
            raise ConfigError(
                f"byte_fallback needs all 256 byte tokens; {len(missing)} are missing, first {missing[0]}."
            )
        for role, wanted, token in (("bos", self.add_bos, self.bos_token), ("eos", self.add_eos, self.eos_token)):
            if wanted and token not in counts and token not in special:
                raise ConfigError(f"add_{role} is set, but the vocabulary lacks {role}_token {token!r}.")
        owners = {index: token for index, (token, _) in enumerate(self.vocabulary)} if special else {}
        for token, token_id in special.items():
            _check_token(token)
            if not isinstance(token_id, numbers.Integral) or not 0 <= token_id <= MAX_ID:
                raise ConfigError(f"special token {token!r} needs an id from 0 to {MAX_ID}, not {token_id!r}.")
            if owners.setdefault(token_id, token) != token:
                raise ConfigError(f"special token {token!r} has id {token_id}, which belongs to {owners[token_id]!r}.")


def _check_token(token: object) -> None:
    if not isinstance(token, str) or not token or "\0" in token or token.encode(errors="replace").decode() != token:
        raise ConfigError(f"a token must be non-empty text without NUL, not {token!r}.")


def _inverse(table: Mapping[str, int]) -> dict[int, str]:
    return {number: name for name, number in table.items()}
