"""Batches of translation-evaluation data in, batches of token ids out. Only `transforms.beam` imports Beam."""

from transforms.decode import decode_targets_and_predictions
from transforms.encoders.base import Encoder
from transforms.encoders.loading import load_encoder
from transforms.encoders.sentencepiece_encoder import SentencePieceEncoder
from transforms.encoders.sentencepiece_options import SentencePieceOptions
from transforms.errors import ConfigError, GateError, TercetError
from transforms.preprocessor import Preprocessor

__all__ = [
    "ConfigError",
    "Encoder",
    "GateError",
    "Preprocessor",
    "SentencePieceEncoder",
    "SentencePieceOptions",
    "TercetError",
    "decode_targets_and_predictions",
    "load_encoder",
]
