"""The fields of a SentencePiece model file that we read or write. Others survive a round trip untouched.

The library ships generated classes, but they demand a newer protobuf than Beam's Google Cloud clients allow.
"""

import functools
from typing import Any

from transforms.errors import ConfigError

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
UNIGRAM, BPE = 1, 2

# By message and field: its number, its type, and its default. A list is a repeated field.
MESSAGES: dict[str, dict[str, tuple[int, Any, object]]] = {
    "Piece": {"piece": (1, "string", None), "score": (2, "float", None), "type": (3, "int32", NORMAL)},
    "Trainer": {
        "model_type": (3, "int32", UNIGRAM),
        "treat_whitespace_as_suffix": (24, "bool", None),
        "byte_fallback": (35, "bool", None),
        "unk_piece": (45, "string", "<unk>"),
        "bos_piece": (46, "string", "<s>"),
        "eos_piece": (47, "string", "</s>"),
    },
    "Normalizer": {
        "precompiled_charsmap": (2, "bytes", None),
        "add_dummy_prefix": (3, "bool", "true"),
        "remove_extra_whitespaces": (4, "bool", "true"),
        "escape_whitespaces": (5, "bool", "true"),
    },
    "Model": {
        "pieces": (1, ["Piece"], None),
        "trainer_spec": (2, "Trainer", None),
        "normalizer_spec": (3, "Normalizer", None),
    },
}


@functools.cache
def _model_class() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="sentencepiece_model.proto", syntax="proto2")
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        for field, (number, kind, default) in fields.items():
            label, kind = ("LABEL_REPEATED", kind[0]) if isinstance(kind, list) else ("LABEL_OPTIONAL", kind)
            typed = (
                {"type": "TYPE_MESSAGE", "type_name": f".{kind}"}
                if kind in MESSAGES
                else {"type": f"TYPE_{kind.upper()}"}
            )
            message.field.add(name=field, number=number, label=label, default_value=default and str(default), **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))


def new_model(**fields: Any) -> Any:
    return _model_class()(**fields)


def parse_model(serialized: bytes, name: str) -> Any:
    from google.protobuf.message import DecodeError

    try:
        proto = _model_class().FromString(serialized)
    except DecodeError as error:
        raise ConfigError(f"{name} is not a SentencePiece model, or is cut off.") from error
    if not proto.pieces or not all(isinstance(piece.piece, str) for piece in proto.pieces):
        raise ConfigError(f"{name} is not a SentencePiece model: it has no pieces, or some that are not text.")
    return proto
