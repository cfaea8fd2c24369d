import json
import os
import shlex
import subprocess

import pytest
from google.cloud.dataflow_v1beta3 import LaunchFlexTemplateRequest

from pipeline.reading.verify import verify
from tests.support import ROOT, triples, write_parquet

pytestmark = pytest.mark.usefixtures("servers")


def test_the_cron_examples_build_in_silence(tmp_path, tercet):
    write_parquet(tmp_path / "ratings/2026/02/28/day.parquet", triples(10))
    lines = [line for line in (ROOT / "deploy/crontab").read_text().splitlines() if line[:1].isdigit()]
    for line in lines:
        assert "%" not in line.replace("\\%", "")
        words = [word.replace("/data/", f"{tmp_path}/", 1) for word in shlex.split(line.replace("\\%", "%"))[6:]]
        result = tercet(*words, "--date=2026-03-01")
        assert (result.status, result.out, result.err) == (0, "", "")
    assert verify(tmp_path / "datasets/all")[1] == verify(tmp_path / "datasets/2026-02-28")[1] == 10


def test_the_scheduler_is_given_a_valid_launch_request(tmp_path):
    for program in ("docker", "gcloud"):  # Stand-ins that record their last arguments.
        (tmp_path / program).write_text('#!/bin/sh\nprintf \'%s\\0\' "$@" >"$0.arguments"\n')
        (tmp_path / program).chmod(0o755)
    settings = {name: name.lower() for name in ("PROJECT", "REGION", "IMAGE", "BUCKET", "ACCOUNT", "RECIPE")}
    settings["PATH"] = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    subprocess.run([ROOT / "deploy/schedule.sh"], env=settings, check=True)

    arguments = (tmp_path / "gcloud.arguments").read_text().split("\0")
    launch = LaunchFlexTemplateRequest.from_json(arguments[arguments.index("--message-body") + 1]).launch_parameter
    declared = json.loads((ROOT / "deploy/metadata.json").read_text())["parameters"]
    assert set(launch.parameters) <= {parameter["name"] for parameter in declared}
    assert launch.environment.sdk_container_image == "image"
