"""`build`: plans a build, runs what is not yet done, and returns its summary."""

import os
import time
from collections.abc import Iterable
from typing import Any

from pipeline.config import tokenizer as tokenizers
from pipeline.config.configure import configure
from pipeline.config.options import Config
from pipeline.format.lock import locked
from pipeline.format.manifest import find_manifest
from pipeline.format.workspace import Workspace
from pipeline.planning.dry_run import preview
from pipeline.planning.header import make_header
from pipeline.planning.job import Job
from pipeline.planning.plan import make_plan, make_units
from pipeline.publishing.commit import commit, recall_summary
from pipeline.publishing.results import Summary, passed
from pipeline.reading.overwrite import remember_inputs
from pipeline.runners.runner import Runner, choose_runner, import_beam
from pipeline.storage import absolute
from pipeline.workers.passes import first_tasks
from pipeline.workers.progress import progress_bar
from transforms.cache import digest
from transforms.errors import ConfigError, StoreError

PathLike = str | os.PathLike[str]


def build(
    inputs: PathLike | Iterable[PathLike] | None = None,
    out: PathLike | None = None,
    *,
    quiet: bool = False,
    **options: Any,
) -> Summary:
    """Build a dataset and return its summary. The options are the command's, as keywords.

    Raises `ConfigError` for options that cannot work, `GateError` if the data fails a gate, and otherwise
    `TercetError`. `beam_options` is a list of arguments for Beam, and `quiet` hides progress.
    """
    started = time.perf_counter()
    if inputs is not None and "paths" in options:
        raise ConfigError("'inputs' and 'paths' are the same option. Give it once.")
    try:
        config = configure({"paths": inputs, "out": out, **options})
        summary = preview(config) if config.settings.dry_run else _build(config, quiet)
    except OSError as error:
        raise StoreError(f"the build stopped, and any earlier dataset is whole: {error}") from error
    return summary | {"seconds": round(time.perf_counter() - started, 3)}


def _build(config: Config, quiet: bool) -> Summary:
    runner = choose_runner(config)
    workspace = Workspace(absolute(config.settings.out or ""))
    workspace.check_is_ours()
    find_manifest(workspace)  # Refuses a dataset of a later format.
    tokenizer = tokenizers.find_for(config.recipe)
    header = make_header(config.recipe, config.settings, tokenizer, config.request)
    code, known = header["code"], workspace.recall("surveys") or {}
    plan = make_plan(config, known.get(code, {}))
    header |= {"notes": header["notes"] + plan.notes, "skipped": plan.skipped}
    recipe = {name: value for name, value in header["recipe"].items() if name not in ("tokenizer", "dedupe")}
    shared_key = digest(recipe, tokenizer.key, code, plan.schema.serialize().to_pybytes(), len(plan.splits) > 1)

    with locked(workspace, runner.detached) as lease:
        if known != (surveys := {code: plan.surveys()}):
            workspace.remember("surveys", surveys)
        remember_inputs(workspace, plan.urls)
        shipped = tokenizer if runner.in_process else tokenizer.portable()
        job = Job(config.recipe, config.settings, shipped, plan.schema, tuple(plan.splits), lease)
        tasks, fingerprint = first_tasks(job, make_units(plan.inputs, shared_key))
        if runner.in_process and not fingerprint and all(task.receipt for task in tasks):
            return commit(job, header, tasks)  # Starting Beam would take longer than all the rest.
        import_beam()
        from pipeline.beam.build_steps import BuildDataset

        with progress_bar(job, runner.in_process and not quiet):
            graph = BuildDataset(job, header, tasks, fingerprint, spread=not runner.in_process)
            return _run(runner, job, graph, quiet)


def _run(runner: Runner, job: Job, graph: Any, quiet: bool) -> Summary:
    try:
        submission = runner.run(graph, quiet)
    except Exception:
        # The job fails when a gate does, so that a scheduler sees it. Its summary says more than the runner's error.
        summary = recall_summary(job)
        if not summary:
            raise
        return passed(summary)
    summary = recall_summary(job)
    return (passed(summary) if summary else {"out": job.workspace.url}) | submission
