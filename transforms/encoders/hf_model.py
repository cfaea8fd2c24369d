"""What a Hugging Face model's files say about its tokenizer: markers, special tokens and definition."""

import importlib.metadata
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from transforms.cache import cached_for_encoder
from transforms.encoders.base import Template
from transforms.encoders.fast.rules import Spacing
from transforms.encoders.hf_auto_tokenizer import load_auto, silence
from transforms.encoders.hf_definition import (
    MODEL_FILES,
    T5_CLASS,
    XLMR_CLASS,
    Definition,
    is_unigram,
    piece_ids,
    settled,
    spacing_of,
    with_library_ids,
    with_parsed_scores,
)
from transforms.errors import ConfigError
from transforms.lazy import once

# For these, transformers builds the very pipeline that a stock tokenizer.json holds, so it need not be imported.
PLAIN_CLASSES = {"xlm-roberta": XLMR_CLASS, "xlm-roberta-xl": XLMR_CLASS, "t5": T5_CLASS}
PLAIN_SETTINGS = frozenset(["model_max_length", "tokenizer_class", "clean_up_tokenization_spaces", "name_or_path"])
PLAIN_TOKENS = {"bos_token": "<s>", "cls_token": "<s>", "eos_token": "</s>", "sep_token": "</s>"}
PLAIN_TOKENS |= {"unk_token": "<unk>", "pad_token": "<pad>", "mask_token": "<mask>"}
NO_LIMIT = 2**31 - 1


class Token(NamedTuple):
    text: str
    id: int


@dataclass(frozen=True)
class ModelFacts:
    template: Template
    special: Mapping[int, str]
    added: Mapping[str, int]  # Ordinary tokens that are kept whole.
    unknown: Token | None
    literal_unknown: bool  # Whether its name in a text stands for it; not if it is also a marker, as in GPT-2.
    pad_id: int | None
    vocab_size: int
    max_length: int
    rewrites_text: bool  # Whether it lowercases or strips accents before SentencePiece sees the text.
    has_definition: bool  # False for the few tokenizers that transformers runs in Python.
    takes_token_types: bool  # Whether its model wants 0 for a pair's first text and 1 for the second.

    @property
    def markers(self) -> frozenset[int]:
        """Ids that no text may produce, unless special tokens are read."""
        if self.unknown and self.literal_unknown:
            return frozenset(self.special) - {self.unknown.id}
        return frozenset(self.special)


class HfModel:
    """`files` has the contents by name. A lone tokenizer file is given as "tokenizer.json", whatever its own name."""

    def __init__(
        self, name: str, files: Mapping[str, bytes], content_key: str, as_metricx: bool, reads_special_tokens: bool
    ) -> None:
        self.reads_special_tokens = reads_special_tokens
        self.name, self.files, self._as_metricx = name, files, as_metricx
        versions = map(importlib.metadata.version, ["transformers", "tokenizers"])
        self.key = (content_key, as_metricx, reads_special_tokens, *versions)
        self.auto = once(lambda: load_auto(files, name))
        self._described = once(self._describe)
        self.facts = cached_for_encoder("facts", self.key, lambda: self._described()[0])
        self.barred_ids = frozenset[int]() if reads_special_tokens else self.facts.markers

    def definition(self) -> Definition:
        """The tokenizer.json of the pipeline to run."""
        return json.loads(cached_for_encoder("definition", self.key, lambda: self._described()[1]))

    def vocabulary(self) -> dict[str, int]:
        if not self.facts.has_definition:
            return self.auto().get_vocab()
        definition = self.definition()
        return piece_ids(definition["model"]) | {token["content"]: token["id"] for token in definition["added_tokens"]}

    def _settings(self, file: str) -> dict[str, Any]:
        return json.loads(self.files[file]) if file in self.files else {}

    def _describe(self) -> tuple[ModelFacts, str]:
        try:
            definition, settings = self._settings("tokenizer.json"), self._settings("tokenizer_config.json")
            if list(self.files) == ["tokenizer.json"] or self._is_plain(definition, settings):
                definition = with_library_ids(definition)
                return _facts_of_definition(definition, settings), self._serialized(definition)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ConfigError(f"the tokenizer files of {self.name} are damaged: {error!r}") from error
        auto = self.auto()
        backend = getattr(auto, "backend_tokenizer", None)
        definition = json.loads(backend.to_str()) if backend else {}
        family = type(auto).__name__.removesuffix("Fast").replace("MT5", "T5")
        if definition and family in MODEL_FILES and self._can_settle(family, settings):
            definition = settled(definition, self.files, family, self._as_metricx)
        with silence():
            return _facts_of_auto(auto, definition, self._settings("config.json")), self._serialized(definition)

    def _can_settle(self, family: str, settings: Mapping[str, Any]) -> bool:
        if "tokenizer.json" in self.files:
            return True
        # Only releases after MetricX's know the setting that leaves the first word unmarked.
        marks_first_word = self._as_metricx or settings.get("add_prefix_space") is not False
        return MODEL_FILES[family] in self.files and marks_first_word

    def _serialized(self, definition: Definition) -> str:
        if self._as_metricx and is_unigram(definition) and "tokenizer.json" in self.files:
            definition = with_parsed_scores(definition, self.files["tokenizer.json"])
        return json.dumps(definition)

    def _is_plain(self, definition: Definition, settings: Mapping[str, Any]) -> bool:
        if self.reads_special_tokens:  # transformers may change which spaces a special token takes with it.
            return False
        config = self._settings("config.json")
        expected = PLAIN_CLASSES.get(config.get("model_type", ""))
        settings = {**self._settings("special_tokens_map.json"), **settings}
        if not expected or not definition or "added_tokens.json" in self.files:
            return False
        special = {token["content"] for token in definition["added_tokens"] if token["special"]}
        named = settings.get("tokenizer_class") or config.get("tokenizer_class") or expected
        others = {key: value for key, value in settings.items() if key not in PLAIN_SETTINGS}
        return (
            named.removesuffix("Fast") == expected
            and is_unigram(definition)
            and spacing_of(definition) is Spacing.ANY_WHITESPACE
            and (definition["normalizer"] or {}).get("type") == "Precompiled"
            and len(special) == len(definition["added_tokens"])
            and special >= set(others.pop("additional_special_tokens", ()))
            and others.pop("extra_ids", 100) == 100
            and all(PLAIN_TOKENS.get(key) == value for key, value in others.items())
        )


def _facts_of_definition(definition: Mapping[str, Any], settings: Mapping[str, Any]) -> ModelFacts:
    from tokenizers import Tokenizer

    # A two-word model shows where the markers go, without the time it takes to load the real one.
    toy = {"type": "WordLevel", "vocab": {"a": 0, "b": 1}, "unk_token": "a"}
    probe = Tokenizer.from_str(json.dumps({"model": toy, "post_processor": definition.get("post_processor")}))
    single, pair = probe.encode("a"), probe.encode("a", "b")
    template = _template((single.ids, single.special_tokens_mask), (pair.ids, pair.special_tokens_mask))
    model, added = definition["model"], definition["added_tokens"]
    special = {token["id"]: token["content"] for token in added if token["special"]}
    unknown = None
    if model.get("unk_id") is not None:
        unknown = Token(model["vocab"][model["unk_id"]][0], model["unk_id"])
    elif model.get("unk_token") in model["vocab"]:
        unknown = Token(model["unk_token"], model["vocab"][model["unk_token"]])
    markers = {*template.opening, *template.separator, *template.closing, *template.single[0], *template.single[1]}
    pads = [token_id for token_id, token in special.items() if token in ("<pad>", "[PAD]")]
    if unknown:
        special[unknown.id] = unknown.text
    return ModelFacts(
        template=template,
        special=special,
        added={token["content"]: token["id"] for token in added if not token["special"]},
        unknown=unknown,
        literal_unknown=unknown is not None and unknown.id not in markers,
        pad_id=(definition.get("padding") or {}).get("pad_id", next(iter(pads), None)),
        vocab_size=max([len(model["vocab"]), *(token["id"] + 1 for token in added)]),
        max_length=min(int(settings.get("model_max_length", NO_LIMIT)), NO_LIMIT),
        rewrites_text=_rewrites_text(definition),
        has_definition=True,
        takes_token_types=_has_two_types(template, pair.ids, pair.type_ids),
    )


def _facts_of_auto(auto: Any, definition: Mapping[str, Any], config: Mapping[str, Any]) -> ModelFacts:
    def encoded(*texts: str) -> tuple[Sequence[int], Sequence[int]]:
        row = auto(*texts, return_special_tokens_mask=True)
        return row["input_ids"], row["special_tokens_mask"]

    added = auto.added_tokens_decoder
    special = {token_id: token.content for token_id, token in added.items() if token.special}
    special |= dict(zip(auto.all_special_ids, auto.all_special_tokens, strict=True))
    if definition:  # Settling it may have taken some added tokens away.
        gone = added.keys() - {token["id"] for token in definition["added_tokens"]}
        added = {token_id: token for token_id, token in added.items() if token_id not in gone}
        special = {token_id: token for token_id, token in special.items() if token_id not in gone}
    other_roles = {token for role, token in auto.special_tokens_map.items() if role in ("bos_token", "eos_token")}
    template, pair = _template(encoded("a"), encoded("a", "b")), auto("a", "b", return_token_type_ids=True)
    has_two_types = _has_two_types(template, pair["input_ids"], pair["token_type_ids"])
    lists_types = "token_type_ids" in auto.model_input_names
    if type(auto).__name__.startswith("RemBert"):
        # Version 5 does not list its token types, and loses its markers if there is no tokenizer.json.
        opening, closing = (auto.cls_token_id,), (auto.sep_token_id,)
        template = Template((opening, closing), opening, closing, closing)
        has_two_types = lists_types = True
    # The configuration knows best: DistilBERT has BERT's tokenizer, and no embeddings for types.
    takes_types = (config.get("type_vocab_size") or 0) > 1 if config else lists_types
    return ModelFacts(
        template=template,
        special=special,
        added={token.content: token_id for token_id, token in added.items() if token_id not in special},
        unknown=Token(auto.unk_token, auto.unk_token_id) if auto.unk_token else None,
        literal_unknown=bool(auto.unk_token) and auto.unk_token not in other_roles,
        pad_id=auto.pad_token_id,
        vocab_size=len(auto),
        max_length=min(int(auto.model_max_length), NO_LIMIT),
        rewrites_text=_rewrites_text(definition) or bool(getattr(auto, "do_lower_case", False)),
        has_definition=bool(definition),
        takes_token_types=has_two_types and takes_types,
    )


def _has_two_types(template: Template, ids: Sequence[int], types: Sequence[int]) -> bool:
    """Whether an encoded pair has type 0 up to its one separator, and then 1."""
    if len(template.separator) != 1:
        return False
    first = ids.index(template.separator[0]) + 1
    return list(types) == [0] * first + [1] * (len(ids) - first)


def _rewrites_text(definition: Mapping[str, Any]) -> bool:
    normalizer = definition.get("normalizer") or {}
    return any(step["type"] in ("Lowercase", "StripAccents") for step in normalizer.get("normalizers", []))


def _template(single: tuple[Sequence[int], Sequence[int]], pair: tuple[Sequence[int], Sequence[int]]) -> Template:
    """The markers in one encoded text and in a pair, each given as ids and a mask of the added ones."""

    def parts(ids: Sequence[int], mask: Sequence[int]) -> list[tuple[int, ...]]:
        text = [at for at, is_marker in enumerate(mask) if not is_marker] or [len(ids)]
        between = [ids[at] for at in range(text[0], text[-1]) if mask[at]]
        return [tuple(ids[: text[0]]), tuple(between), tuple(ids[text[-1] + 1 :])]

    opening, _, closing = parts(*single)
    return Template((opening, closing), *parts(*pair))
