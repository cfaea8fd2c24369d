"""The steps before the vocabulary in XLM-R's and T5's tokenizers, which releases of transformers build differently.

They are settled here, from the model's files, so that ids do not depend on the release that is installed.
"""

import base64
import json
from collections.abc import Mapping
from typing import Any

from transforms.encoders.fast.rules import MARK, Spacing
from transforms.encoders.sentencepiece_proto import parse_model
from transforms.errors import ConfigError

Definition = dict[str, Any]  # The content of a tokenizer.json.

XLMR_CLASS, T5_CLASS = "XLMRobertaTokenizer", "T5Tokenizer"
MODEL_FILES = {XLMR_CLASS: "sentencepiece.bpe.model", T5_CLASS: "spiece.model"}

METASPACE = {"type": "Metaspace", "replacement": MARK, "prepend_scheme": "always", "split": True}
WHITESPACE_SPLIT = {"type": "WhitespaceSplit"}
MERGE_SPACES = {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "}
STRIP_END = {"type": "Strip", "strip_left": False, "strip_right": True}
# For each spacing, the normalizers that follow SentencePiece's rules, and the pre-tokenizers before Metaspace.
STEPS: dict[Spacing, tuple[list[Any], list[Any]]] = {
    Spacing.ANY_WHITESPACE: ([], [WHITESPACE_SPLIT]),
    Spacing.KEEP_TRAILING: ([MERGE_SPACES], []),
    Spacing.STRIP_TRAILING: ([STRIP_END, {**MERGE_SPACES, "content": MARK}], []),
}


def is_unigram(definition: Definition) -> bool:
    return isinstance(definition.get("model", {}).get("vocab"), list)


def spacing_of(definition: Definition) -> Spacing | None:
    """None unless it has SentencePiece's rules or none, and starts each word with a mark."""
    splitters = steps_of(definition.get("pre_tokenizer"), "pretokenizers")
    if not splitters or not _marks_words(splitters[-1]):
        return None
    normalizers = steps_of(definition.get("normalizer"), "normalizers")
    if normalizers and normalizers[0]["type"] == "Precompiled":
        normalizers = normalizers[1:]
    return next((spacing for spacing, steps in STEPS.items() if steps == (normalizers, splitters[:-1])), None)


def charsmap_of(definition: Definition) -> bytes:
    """The normalization rules of a definition that has a spacing."""
    normalizers = steps_of(definition.get("normalizer"), "normalizers")
    return base64.b64decode(normalizers[0].get("precompiled_charsmap") or "") if normalizers else b""


def settled(loaded: Definition, files: Mapping[str, bytes], family: str, as_metricx: bool) -> Definition:
    """`loaded` is what the installed transformers made of the files, of which the markers and added tokens stay."""
    if "tokenizer.json" not in files:
        return _converted(loaded, files[MODEL_FILES[family]], as_metricx)
    written = json.loads(files["tokenizer.json"])
    definition = loaded | {part: written.get(part) for part in ("normalizer", "pre_tokenizer", "model")}
    # Version 4, which COMET and MetricX need, runs the file as it is written. Version 5 splits at any whitespace.
    if family == T5_CLASS and not as_metricx and is_unigram(definition) and spacing_of(definition):
        return _with_spacing(definition, charsmap_of(definition), Spacing.ANY_WHITESPACE)
    return definition


def with_parsed_scores(definition: Definition, written: bytes) -> Definition:
    """Version 4 leaves a tokenizer.json to `tokenizers`, whose parser moves the last bit of a quarter of the scores."""
    return definition | {"model": json.loads(_parsed(written).to_str())["model"]}


def with_library_ids(written: Definition) -> Definition:
    """The library ignores the ids that a file gives its added tokens, and drops an empty one."""
    added = [token for token in written["added_tokens"] if token["content"]]
    ids = piece_ids(written["model"])  # One that is a piece has that id, which spares most models a slow load.
    if new := [token["content"] for token in added if token["content"] not in ids]:
        parsed = _parsed(json.dumps(written).encode())
        ids = ids | {content: parsed.token_to_id(content) for content in new}
    return written | {"added_tokens": [token | {"id": ids[token["content"]]} for token in added]}


def piece_ids(model: Mapping[str, Any]) -> dict[str, int]:
    vocab = model["vocab"]
    return vocab if isinstance(vocab, dict) else {token: index for index, (token, _) in enumerate(vocab)}


def merge_pairs(model: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Older files write each as one string."""
    return [tuple(merge.split(" ") if isinstance(merge, str) else merge) for merge in model["merges"]]  # type: ignore[misc]


def without_ids(model: Mapping[str, Any], markers: frozenset[int]) -> dict[str, Any]:
    """A BPE, WordPiece or WordLevel model that lacks these ids."""
    gone = {token for token, index in model["vocab"].items() if index in markers and token != model.get("unk_token")}
    kept = {**model, "vocab": {token: index for token, index in model["vocab"].items() if token not in gone}}
    if "merges" in model:
        pairs = [pair for pair in merge_pairs(model) if gone.isdisjoint([*pair, "".join(pair)])]
        kept |= {"merges": pairs, "dropout": None}
    return kept


def as_understood(definition: Definition, backend: Any) -> Definition:
    """With the steps and added tokens of the library that has loaded it, which fills in defaults and gives new ids."""
    steps = {name: getattr(backend, name) for name in ("normalizer", "pre_tokenizer", "post_processor")}
    written = {name: None if step is None else json.loads(step.__getstate__()) for name, step in steps.items()}
    added = [{**token.__getstate__(), "id": token_id} for token_id, token in backend.get_added_tokens_decoder().items()]
    return definition | written | {"added_tokens": added}


def _parsed(written: bytes) -> Any:
    from tokenizers import Tokenizer

    try:
        return Tokenizer.from_buffer(written)
    except Exception as error:  # The library raises nothing narrower.
        raise ConfigError(f"the model's tokenizer.json is damaged: {error}") from error


def _converted(loaded: Definition, model_file: bytes, as_metricx: bool) -> Definition:
    proto = parse_model(model_file, "the model's .model file")
    # Some releases keep a model's user-defined pieces whole. To 4.30.2 and the latest they are pieces like any other.
    pieces = {piece.piece for piece in proto.pieces}
    added = [token for token in loaded["added_tokens"] if token["special"] or token["content"] not in pieces]
    spacing = Spacing.KEEP_TRAILING if as_metricx else Spacing.ANY_WHITESPACE
    return _with_spacing(loaded | {"added_tokens": added}, proto.normalizer_spec.precompiled_charsmap, spacing)


def _with_spacing(definition: Definition, charsmap: bytes, spacing: Spacing) -> Definition:
    normalizers, splitters = STEPS[spacing]
    if charsmap:
        rules = {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(charsmap).decode()}
        normalizers = [rules, *normalizers]
    return definition | {
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [*splitters, METASPACE]},
        "decoder": METASPACE,
    }


def steps_of(part: Mapping[str, Any] | None, key: str) -> list[Any]:
    if not part:
        return []
    if key not in part:
        return [part]
    return [step for inner in part[key] for step in steps_of(inner, key)]


def _marks_words(step: Mapping[str, Any]) -> bool:
    """Older files say `add_prefix_space`, and leave out what had no choice then."""
    return step.get("add_prefix_space", True) and all(step.get(key, value) == value for key, value in METASPACE.items())
