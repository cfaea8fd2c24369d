"""The first step of a build: a look at each source, to learn its content, its columns and how it is read."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pipeline.config.options import Settings
from pipeline.format.workspace import Workspace
from pipeline.parallel import thread_map
from pipeline.planning.matching import KnownColumns, match_source
from pipeline.sources.file_types.aligned import WrongLength, shared_files
from pipeline.sources.nested import survey_source
from pipeline.sources.source import Source, StoredSurvey, Survey
from pipeline.sources.surveyed import Surveyed, reading, survey_key
from pipeline.storage import Entry, is_remote
from transforms.cache import digest
from transforms.errors import ConfigError, InputError
from transforms.recipe import Recipe

KnownSurveys = Mapping[str, StoredSurvey]  # By `survey_key`.


@dataclass(frozen=True)
class Unreadable:
    """A source that `--skip-bad-files` leaves out."""

    source: Source
    message: str
    lines: int | None = None  # Of a system's output, if its source and references have another number.


@dataclass(frozen=True)
class Surveys:
    """What one worker has found."""

    sources: tuple[Surveyed | Unreadable, ...]


def survey_sources(sources: Sequence[Source], recipe: Recipe, settings: Settings, known: KnownSurveys) -> Surveys:
    contents: dict[Entry, str] = {}  # Many systems share one source file.
    columns: KnownColumns = {}

    def look(source: Source) -> Surveyed | Unreadable:
        try:
            with reading(source):
                for file in source.files:
                    if file.entry not in contents:
                        contents[file.entry] = file.content_key()
                own_contents = tuple(contents[file.entry] for file in source.files)
                content = digest(*own_contents)
                stored = known.get(survey_key(source, content))
                try:
                    survey = Survey.restored(stored) if stored else survey_source(source)
                except WrongLength as error:
                    if not settings.skip_bad_files:
                        raise ConfigError(f"{error} If this system is at fault, --skip-bad-files skips it.") from error
                    return Unreadable(source, f"{source.name}: {error}", error.lines)
                matched = match_source(source, content, survey, recipe, settings.standardize, columns)
                return replace(matched, file_contents=own_contents) if source.aligned else matched
        except InputError as error:
            if not settings.skip_bad_files:
                raise with_advice(error) from error
            return Unreadable(source, str(error))

    if all(source.is_tiny for source in sources):
        return Surveys(tuple(map(look, sources)))
    remote = any(is_remote(source.file.entry.url) for source in sources)
    return Surveys(tuple(thread_map(look, sources, remote)))


def require_blame_on_systems(found: Sequence[Surveyed | Unreadable]) -> None:
    """An output of the wrong length is skipped only if more files have its source's length than have its own."""
    misfits = [one for one in found if isinstance(one, Unreadable) and one.lines is not None]
    if not misfits:
        return
    fitting = Counter(shared_files(one.source) for one in found if isinstance(one, Surveyed))
    alike = Counter((shared_files(one.source), one.lines) for one in misfits)
    for one in misfits:
        shared = shared_files(one.source)
        if (outputs := alike[shared, one.lines]) >= len(shared) + fitting[shared]:
            raise ConfigError(
                f"{one.message} It is not skipped, because {' and '.join(file.name for file in shared)} may be at "
                f"fault: {fitting[shared]:,} of the systems fit, and {outputs:,} came with {one.lines:,} lines."
            )


def with_advice(error: InputError) -> InputError:
    return InputError(f"{str(error).rstrip('.')}. Replace or remove the file, or use --skip-bad-files.")


def recall_surveys(workspace: Workspace, code: str) -> KnownSurveys:
    """Those that this code has made for an earlier build."""
    return (workspace.recall("surveys") or {}).get(code, {})


def remember_surveys(workspace: Workspace, code: str, inputs: Iterable[Surveyed]) -> None:
    surveys = {survey_key(one.source, one.content): one.survey for one in inputs}
    if surveys.keys() != recall_surveys(workspace, code).keys():
        workspace.remember("surveys", {code: {key: survey.stored() for key, survey in surveys.items()}})
