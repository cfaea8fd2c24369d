"""Gets a build's job and tasks to its workers without putting them in the graph.

Beam would copy the tokenizer into every step, and Dataflow limits the size of a graph. So they are stored once, in
OUT, which every worker can read.
"""

import contextlib
import functools
import hashlib
import pickle
import threading
import weakref
from collections.abc import Mapping
from dataclasses import dataclass

from pipeline.format.lock import taken_over
from pipeline.format.manifest import Manifest
from pipeline.format.workspace import PRIVATE, Workspace
from pipeline.planning.job import Job, Task
from pipeline.runners.wheel import versions
from transforms.errors import ConfigError

PARCEL = f"{PRIVATE}/job.pickle"


@dataclass(frozen=True)
class Contents:
    job: Job
    header: Manifest
    bundles: list[list[Task]]


_kept: weakref.WeakValueDictionary[str, Contents] = weakref.WeakValueDictionary()
_fetching = threading.Lock()


@dataclass(frozen=True)
class LocalParcel:
    """For workers in this process. It is good for as long as the launcher holds on to the contents."""

    token: str

    def open(self) -> Contents:
        return _kept[self.token]


@dataclass(frozen=True)
class StoredParcel:
    workspace: Workspace
    sha256: str  # So that being able to write to OUT is not enough to have a worker unpickle something.
    versions: tuple[tuple[str, str], ...]

    def open(self) -> Contents:
        with _fetching:
            return _fetch(self)


Parcel = LocalParcel | StoredParcel


def keep(contents: Contents) -> Parcel:
    _kept[contents.job.lease.token] = contents
    return LocalParcel(contents.job.lease.token)


def send(contents: Contents) -> Parcel:
    workspace, data = contents.job.workspace, pickle.dumps(contents)
    workspace.store.write(workspace.at(PARCEL), data)
    return StoredParcel(workspace, hashlib.sha256(data).hexdigest(), tuple(versions().items()))


@functools.lru_cache(maxsize=2)
def _fetch(parcel: StoredParcel) -> Contents:
    _refuse_other_code(dict(parcel.versions))
    workspace = parcel.workspace
    with contextlib.suppress(FileNotFoundError):
        data = workspace.store.read(workspace.at(PARCEL))
        if hashlib.sha256(data).hexdigest() != parcel.sha256:
            raise taken_over(workspace)
        return pickle.loads(data)
    raise ConfigError(f"a worker cannot see {workspace.url}. Use a gs:// or s3:// URL, or a disk that all share.")


def _refuse_other_code(wanted: Mapping[str, str]) -> None:
    here = versions()
    if others := [f"{name} {here.get(name)}, not {own}" for name, own in wanted.items() if here.get(name) != own]:
        raise ConfigError(
            f"a worker runs other code than this command ({'; '.join(others)}), so its shards could differ. "
            "Install the same versions on the workers, and restart them."
        )
