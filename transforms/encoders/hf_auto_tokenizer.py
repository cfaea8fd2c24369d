"""The one place that imports transformers, and keeps it from printing."""

import contextlib
import importlib
import logging
import os
import sys
import threading
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from transforms.errors import ConfigError
from transforms.lazy import temporary_folder

VERBOSITY = "TRANSFORMERS_VERBOSITY"
# What `silence` changes belongs to the whole process, so two threads must not restore each other's settings.
_silencing = threading.RLock()


@contextlib.contextmanager
def silence() -> Iterator[None]:
    """Imports transformers and mutes it. Afterwards it logs as it would have if the program had imported it."""
    with _silencing, warnings.catch_warnings(action="ignore"):
        if "transformers" not in sys.modules:
            _import_silently()
        logger = logging.getLogger("transformers")
        level = logger.level
        logger.setLevel(logging.CRITICAL)
        try:
            yield
        finally:
            logger.setLevel(level)


def load_auto(files: Mapping[str, bytes], name: str) -> Any:
    folder = temporary_folder()
    for file, content in files.items():
        (folder / file).write_bytes(content)
    with silence():
        from transformers import AutoTokenizer

        _mend_sentencepiece_protobuf()
        try:
            return AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        except Exception as error:  # Loaders for hundreds of models raise whatever they like.
            raise ConfigError(f"transformers cannot load a tokenizer from {name}: {error}") from error


def _import_silently() -> None:
    """The import both sets the logger's level and logs, so only the environment can mute it."""
    chosen = os.environ.get(VERBOSITY)
    os.environ[VERBOSITY] = "critical"
    try:
        from transformers.utils import logging as its_logging
    finally:
        if chosen is None:
            del os.environ[VERBOSITY]
        else:
            os.environ[VERBOSITY] = chosen
    its_logging.set_verbosity(its_logging.get_log_levels_dict().get(chosen, logging.WARNING))


def _mend_sentencepiece_protobuf() -> None:
    """transformers reads a `.model` with sentencepiece's protobuf classes, which refuse the older protobuf that COMET
    and Beam's Google Cloud clients need. Its own copy of them does load."""
    import sentencepiece

    try:
        importlib.import_module("sentencepiece.sentencepiece_model_pb2")
    except Exception:  # A VersionError, or an ImportError where protobuf is too old to have that class.
        sentencepiece.sentencepiece_model_pb2 = importlib.import_module(
            "transformers.utils.sentencepiece_model_pb2_new"
        )
