"""Files, runners and commits: `build` makes a dataset, and `open_dataset` reads one."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.builder import build, open_job
    from pipeline.reading.dataset import open_dataset
    from pipeline.reading.loader.collator import Collator
    from pipeline.reading.loader.split import Split

__version__ = "0.1.0"
__all__ = ["Collator", "Split", "build", "open_dataset", "open_job"]
_HOMES = {
    "build": "builder",
    "open_job": "builder",
    "open_dataset": "reading.dataset",
    "Collator": "reading.loader.collator",
    "Split": "reading.loader.split",
}


def __getattr__(name: str) -> Any:
    # On demand, so that `tercet --help` and a trainer that only reads need not import the rest.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
