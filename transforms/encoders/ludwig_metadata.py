"""Reads one text feature from Ludwig's training_set_metadata.json."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from transforms.errors import ConfigError, suggestion

TOKENIZERS = ("space", "space_punct", "characters", "underscore", "comma", "untokenized", "stripped", "hf_tokenizer")
LEVELS = ("word", "char")
START, STOP = "<SOS>", "<EOS>"
MAX_WIDTH = 1 << 20


@dataclass(frozen=True)
class LudwigFeature:
    name: str
    vocabulary: Mapping[str, int]
    tokenizer: str
    lowercase: bool
    width: int
    pads_left: bool
    padding_symbol: str
    unknown_symbol: str
    fill_value: str
    pretrained: str | None  # For hf_tokenizer.


def text_features(metadata: Mapping[str, Any]) -> list[str]:
    """The features that have a vocabulary and a sequence length; a category has only the first."""
    return [name for name, feature in metadata.items() if _is_text_feature(feature)]


def _is_text_feature(feature: object) -> bool:
    if not isinstance(feature, dict):
        return False
    has_vocabulary = any(key.endswith("str2idx") for key in feature)
    return has_vocabulary and any(key.endswith("max_sequence_length") for key in feature)


def read_feature(metadata: Mapping[str, Any], name: str | None, level: str | None, file: str) -> LudwigFeature:
    names = text_features(metadata)
    if name is None and len(names) > 1:
        raise ConfigError(f"{file} has several text features: {', '.join(names)}. Choose one with --feature.")
    if name is not None and name not in names:
        raise ConfigError(f"{file} has no text feature {name!r}. {suggestion(name, names)}")
    name = name or names[0]
    feature, where = metadata[name], f"feature {name!r} of {file}"
    prefix = "" if "str2idx" in feature else f"{level or 'word'}_"
    if f"{prefix}str2idx" not in feature:
        levels = [known for known in LEVELS if f"{known}_str2idx" in feature]
        raise ConfigError(f"{where} has no level {level or 'word'!r}. Use --level {' or '.join(levels)}.")
    settings = feature.get("preprocessing")
    settings = settings if isinstance(settings, dict) else {}
    tokenizer = settings.get(f"{prefix}tokenizer", settings.get("tokenizer"))
    vocabulary, width = feature[f"{prefix}str2idx"], feature.get(f"{prefix}max_sequence_length")
    _check(where, prefix, tokenizer, vocabulary, width)
    if settings.get("padding", "right") not in ("left", "right"):
        raise ConfigError(f"{where} pads on the {settings['padding']!r}, which is neither 'left' nor 'right'.")
    unknown = settings.get("unknown_symbol") or feature.get(f"{prefix}unk_symbol") or "<UNK>"
    fill_value = settings.get("fill_value")
    read = LudwigFeature(
        name=where,
        vocabulary=vocabulary,
        tokenizer=str(tokenizer),
        lowercase=bool(settings.get("lowercase", False)),
        width=width,
        pads_left=settings.get("padding") == "left",
        padding_symbol=settings.get("padding_symbol") or feature.get(f"{prefix}pad_symbol") or "<PAD>",
        unknown_symbol=unknown,
        fill_value=unknown if fill_value is None else str(fill_value),
        pretrained=settings.get("pretrained_model_name_or_path") if tokenizer == "hf_tokenizer" else None,
    )
    if tokenizer == "hf_tokenizer" and not read.pretrained:
        raise ConfigError(f"{where} uses hf_tokenizer, but has no pretrained_model_name_or_path.")
    for symbol in (read.padding_symbol, read.unknown_symbol):
        if symbol not in vocabulary and not read.pretrained:
            raise ConfigError(f"the vocabulary of {where} lacks its symbol {symbol!r}.")
    return read


def _check(where: str, prefix: str, tokenizer: object, vocabulary: object, width: object) -> None:
    if not isinstance(tokenizer, str):
        raise ConfigError(f"{where} names no tokenizer under preprocessing.{prefix}tokenizer.")
    if "_tokenize" in tokenizer.removeprefix("hf_") or "_lemmatize" in tokenizer:
        raise ConfigError(f"{where} uses the spaCy tokenizer {tokenizer!r}, which tercet does not support.")
    if tokenizer not in TOKENIZERS:
        raise ConfigError(f"{where} uses the unknown tokenizer {tokenizer!r}. {suggestion(tokenizer, TOKENIZERS)}")
    if not isinstance(vocabulary, dict) or not all(type(i) is int and 0 <= i < 2**31 for i in vocabulary.values()):
        raise ConfigError(f"{prefix}str2idx of {where} must map tokens to ids from 0.")
    if type(width) is not int or not 0 < width <= MAX_WIDTH:
        raise ConfigError(f"{prefix}max_sequence_length of {where} must be from 1 to {MAX_WIDTH:,}, not {width!r}.")
