"""Carries an error from a worker to the launcher.

Runners add to a step's exception, wrap it, or pass on only its text. So the text holds the error's kind and message, in
a form that can be found again and that still reads well in a runner's log.
"""

import contextlib
import json
import re
from collections.abc import Iterator

from pipeline.format.lock import LockError
from transforms.errors import ConfigError, GateError, InputError, StoreError, TercetError

KINDS = (ConfigError, GateError, InputError, LockError, StoreError, TercetError, OSError, KeyboardInterrupt)
KIND_BY_NAME = {kind.__name__: kind for kind in KINDS}
LABELLED = re.compile(rf'tercet ({"|".join(KIND_BY_NAME)}): ("(?:[^"\\]|\\.)*")')


@contextlib.contextmanager
def labelling_errors() -> Iterator[None]:
    try:
        yield
    except KINDS as error:
        kind = next(kind for kind in KINDS if isinstance(error, kind))
        label = f"tercet {kind.__name__}: {json.dumps(str(error))}"
        # A runner would take a KeyboardInterrupt for its own.
        raise (kind(label) if issubclass(kind, Exception) else RuntimeError(label)) from error


def workers_error(failure: Exception) -> BaseException | None:
    """The worker's error that a runner's failure reports, if any."""
    found = LABELLED.search(str(failure))
    return KIND_BY_NAME[found[1]](json.loads(found[2])) if found else None
