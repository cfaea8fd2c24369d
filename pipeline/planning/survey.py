"""The first step of a build: a look at each source, to learn its content, its columns and how it is read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from pipeline.format.workspace import Workspace
from pipeline.parallel import thread_map
from pipeline.sources.file_types.registry import reader_for
from pipeline.sources.source import Source, StoredSurvey, Survey
from pipeline.sources.surveyed import Surveyed, reading, survey_key, with_constants
from pipeline.sources.text.decimals import require_clear_scores
from pipeline.storage import Entry, is_remote, store_for
from transforms.cache import digest
from transforms.errors import ConfigError, InputError
from transforms.recipe import Recipe
from transforms.rows.columns import map_columns

KnownSurveys = Mapping[str, StoredSurvey]  # By `survey_key`.


@dataclass(frozen=True)
class Unreadable:
    """A source that `--skip-bad-files` leaves out."""

    source: Source
    message: str


@dataclass(frozen=True)
class Surveys:
    """What one worker has found."""

    sources: tuple[Surveyed | Unreadable, ...]


def survey_sources(sources: Sequence[Source], recipe: Recipe, skip_bad_files: bool, known: KnownSurveys) -> Surveys:
    contents: dict[Entry, str] = {}  # Many systems share one source file.

    def look(source: Source) -> Surveyed | Unreadable:
        try:
            with reading(source):
                for entry in (file.entry for file in source.files):
                    if entry not in contents:
                        contents[entry] = store_for(entry.url).content_key(entry)
                return _look_at(source, digest(*(contents[file.entry] for file in source.files)), recipe, known)
        except InputError as error:
            if not skip_bad_files:
                raise with_advice(error) from error
            return Unreadable(source, str(error))

    remote = any(is_remote(source.file.entry.url) for source in sources)
    return Surveys(tuple(thread_map(look, sources, remote)))


def with_advice(error: InputError) -> InputError:
    return InputError(f"{str(error).rstrip('.')}. Replace or remove the file, or use --skip-bad-files.")


def recall_surveys(workspace: Workspace, code: str) -> KnownSurveys:
    """Those that this code has made for an earlier build."""
    return (workspace.recall("surveys") or {}).get(code, {})


def remember_surveys(workspace: Workspace, code: str, inputs: Iterable[Surveyed]) -> None:
    surveys = {survey_key(one.source, one.content): one.survey for one in inputs}
    if surveys.keys() != recall_surveys(workspace, code).keys():
        workspace.remember("surveys", {code: {key: survey.stored() for key, survey in surveys.items()}})


def _look_at(source: Source, content: str, recipe: Recipe, known: KnownSurveys) -> Surveyed:
    stored = known.get(survey_key(source, content))
    survey = Survey.restored(stored) if stored else reader_for(source.file_type).survey(source)
    if source.aligned:
        _require_aligned_files(source, recipe)
    require_clear_scores(survey.how, recipe.labels)
    chosen = {} if source.aligned else source.columns
    return Surveyed(source, content, survey, map_columns(with_constants(survey.schema, source), recipe, chosen))


def _require_aligned_files(source: Source, recipe: Recipe) -> None:
    """Its fields are files, so the advice about a missing column would lead nowhere."""
    for text, other in (("src", "ref"), ("ref", "src")):
        if text in recipe.required and text not in source.aligned:
            raise ConfigError(f"it has no {text} file aligned to it. Use --input-format {other} or mixed.")
    if recipe.labels and "score" not in {*source.aligned, *source.constants}:
        raise ConfigError(f"--mode {recipe.mode} needs scores. For aligned text, give them with --hyp and --score.")
