"""Disks and object stores behind one interface, chosen by URL."""

import functools
import importlib
import os

from pipeline.storage.base import Entry, Store
from pipeline.storage.local import LocalStore
from transforms.errors import ConfigError, needs_extra

__all__ = ["Entry", "Store", "absolute", "identity", "is_remote", "real", "store_for"]

# Scheme: the module and class that serve it, and the extra that installs their client.
REMOTE_STORES = {"gs": ("gcs", "GcsStore", "gcp"), "s3": ("s3", "S3Store", "s3")}


def is_remote(url: str) -> bool:
    return "://" in url and not url.startswith("file://")


def absolute(path: str | os.PathLike[str], base: str = "") -> str:
    """The URL that stores know a user's path by. A relative path starts from `base`."""
    path = os.fspath(path)
    if is_remote(path):
        return path.rstrip("/")
    path = os.path.expanduser(path.removeprefix("file://"))
    if is_remote(base) and not os.path.isabs(path):
        scheme, _, folder = base.partition("://")
        return f"{scheme}://{os.path.normpath(os.path.join(folder, path))}"
    # The system follows a link before it applies "..", and `abspath` does not.
    before, dots, after = os.path.join(base, path, "").rpartition("/../")
    return os.path.abspath(os.path.join(os.path.realpath(before + dots), after) if dots else after)


def real(url: str) -> str:
    """The URL with any local links followed."""
    return url if is_remote(url) else os.path.realpath(url)


def identity(url: str) -> object:
    """Equal for all the paths that lead to one file, through symbolic links or hard ones."""
    if is_remote(url):
        return url
    status = os.stat(url)
    # Some file systems make their inode numbers up, so those count only where there are hard links.
    return (status.st_dev, status.st_ino) if status.st_nlink > 1 else os.path.realpath(url)


def store_for(url: str) -> Store:
    return _remote_store(url.partition("://")[0]) if is_remote(url) else LocalStore()


@functools.cache
def _remote_store(scheme: str) -> Store:
    if scheme not in REMOTE_STORES:
        raise ConfigError(f"{scheme}:// is not supported. Use a local path, gs:// or s3://.")
    module, name, extra = REMOTE_STORES[scheme]
    try:
        return getattr(importlib.import_module(f"{__name__}.{module}"), name)()
    except ImportError as error:
        raise needs_extra(f"{scheme}://", extra) from error
