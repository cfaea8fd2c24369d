import os
import socket
import sys
import urllib.parse
import urllib.request
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, Phase, settings

from pipeline import builder, cli, steps
from tests.support import ROOT

pytest_plugins = ["tests.servers.fixtures"]

# Shrinking a failure would run thousands of builds.
settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("quick")

os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
# No cloud client may look for credentials at a metadata address, here or in a child process.
os.environ.update(NO_GCE_CHECK="true", AWS_EC2_METADATA_DISABLED="true", HF_HUB_DISABLE_TELEMETRY="1")

PROXIES = [urllib.parse.urlsplit(url).hostname for url in urllib.request.getproxies().values()]
ALLOWED_HOSTS = {None, "", "localhost", "::1", socket.gethostname(), *PROXIES}


def refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0].decode() if isinstance(arguments[0], bytes) else arguments[0]
        if host not in ALLOWED_HOSTS and not host.startswith("127.") and not host.endswith(("huggingface.co", "hf.co")):
            raise RuntimeError(f"tests may reach only the model hub and loopback, not {host}")


sys.addaudithook(refuse_other_hosts)


@pytest.fixture
def tercet(capsys):
    """Runs the command in this process, and gives its status, out and err."""

    def run(*words):
        capsys.readouterr()
        status = cli.main([str(word) for word in words])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture
def without_beam(monkeypatch):
    """Builds run the plain twins of their steps. It suits a test of many tiny builds, whose time would go to Beam."""
    monkeypatch.setattr(builder, "_run_on_beam", lambda job, *_: steps.build_dataset(job))
