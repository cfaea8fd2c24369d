"""Carries an error from a worker to the launcher.

Runners wrap a step's exception, or pass on only its text. So the text holds the error's kind and message, in a form
that can be found again and that still reads well in a runner's log.
"""

import contextlib
import json
import re
from collections.abc import Iterator

from pipeline.format.lock import LockError
from transforms.errors import ConfigError, GateError, InputError, StoreError, TercetError

KINDS = (ConfigError, GateError, InputError, LockError, StoreError, TercetError, OSError, KeyboardInterrupt)
RELAYED = re.compile(rf'tercet ({"|".join(kind.__name__ for kind in KINDS)}): ("(?:[^"\\]|\\.)*")')


@contextlib.contextmanager
def relaying() -> Iterator[None]:
    try:
        yield
    except KINDS as error:
        name = next(kind.__name__ for kind in KINDS if isinstance(error, kind))
        raise RuntimeError(f"tercet {name}: {json.dumps(str(error))}") from error


def relayed(failure: Exception) -> BaseException | None:
    """The worker's error that a runner's failure reports, if any."""
    found = RELAYED.search(str(failure))
    return found and next(kind for kind in KINDS if kind.__name__ == found[1])(json.loads(found[2]))
