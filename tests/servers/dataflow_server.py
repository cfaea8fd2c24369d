"""A stand-in for Dataflow's REST API, which runs a job from its staged files alone."""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pipeline.storage import store_for
from tests.servers.loopback import Server, as_json


def install(wheel, folder):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index", "--no-compile"]
    subprocess.run([*pip, "--target", folder, wheel], check=True, capture_output=True)


def run_installed(folder, *words):
    """Python with the tercet in `folder` and this environment's libraries. -S keeps an editable checkout out."""
    path = os.pathsep.join([str(folder), sysconfig.get_path("purelib")])
    options = {"cwd": folder, "env": os.environ | {"PYTHONPATH": path}, "timeout": 300}
    return subprocess.run([sys.executable, "-S", *map(str, words)], capture_output=True, text=True, **options)


def download(url):
    return store_for(url).read(url)


def staged_files(job):
    """The URL of each package by its name, and of the pipeline."""
    packages = job["environment"]["workerPools"][0]["packages"]
    urls = {one["name"]: one["location"].replace("storage.googleapis.com/", "gs://") for one in packages}
    return urls | {"pipeline": job["environment"]["sdkPipelineOptions"]["options"]["pipelineUrl"]}


def execute(job):
    """Install the job's extra packages and run its pipeline. Returns the worker's traceback if it fails."""
    urls = staged_files(job)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for package in download(urls["extra_packages.txt"]).decode().split():
            (folder / package).write_bytes(download(urls[package]))
            install(folder / package, folder / "site")
        (folder / "pipeline.pb").write_bytes(download(urls["pipeline"]))
        done = run_installed(folder / "site", Path(__file__).with_name("dataflow_worker.py"), folder / "pipeline.pb")
    return done.stderr if done.returncode else None


class DataflowServer(Server):
    """`execute` is what becomes of a job."""

    def __init__(self):
        super().__init__()
        self.jobs, self.execute, self._runs, self._pool = [], execute, [], ThreadPoolExecutor(1)

    def error(self, status):
        return as_json({"error": {"code": status, "message": "The Dataflow API is not enabled."}}, status)

    def answer(self, request):
        if request.method == "POST":
            self.jobs.append(json.loads(request.body))
            self._runs.append(self._pool.submit(self.execute, self.jobs[-1]))
            return as_json(self.jobs[-1] | {"id": f"job-{len(self.jobs)}", "currentState": "JOB_STATE_PENDING"})
        name, _, part = request.path.partition("/jobs/")[2].partition("/")
        if request.method == "PUT":
            return as_json({"id": name, "currentState": "JOB_STATE_CANCELLING"})
        run = self._runs[int(name.removeprefix("job-")) - 1]
        if part == "messages":
            error = {"time": "2026-01-01T00:00:00Z", "messageImportance": "JOB_MESSAGE_ERROR"}
            return as_json({"jobMessages": [error | {"messageText": run.result()}] if run.result() else []})
        state = "RUNNING" if not run.done() else "FAILED" if run.result() else "DONE"
        return as_json({"id": name, "currentState": f"JOB_STATE_{state}"})
