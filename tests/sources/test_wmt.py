import pytest

from pipeline.sources import wmt
from pipeline.sources.source import File
from pipeline.storage import Entry
from transforms.errors import ConfigError

UNTIL_2023 = [
    "sources/test2023.en-de.src.en",
    "sources/test2023.cs-uk.src.cs",
    "references/test2023.en-de.ref.refB.de",
    "references/test2023.en-de.ref.refA.de",
    "system-outputs/test2023.en-de.hyp.Mill-2.5.de",
    "system-outputs/test2023.cs-uk.hyp.Loom.uk.gz",
]
SINCE_2024 = [
    "sources/en-de.txt",
    "sources/cs-uk.txt",
    "references/en-de.refB.txt",
    "references/en-de.refA.txt",
    "system-outputs/en-de/Mill-2.5.txt",
    "system-outputs/cs-uk/Loom.txt.gz",
]


def folder(paths):
    return {path: File(path, Entry(f"/{path}", 1, "")) for path in paths}


@pytest.mark.parametrize("paths", [UNTIL_2023, SINCE_2024])
def test_both_naming_patterns(paths):
    assert wmt.is_wmt_folder(folder(paths))
    (czech, german), notes = wmt.sources(folder(paths), {})
    assert (czech.constants, [file.name for file in czech.files]) == ({"lp": "cs-uk", "system": "Loom"}, paths[5::-4])
    assert german.constants == {"lp": "en-de", "system": "Mill-2.5"}
    assert {field: file.name for field, file in german.aligned.items()} == {"src": paths[0], "ref": paths[3]}
    assert notes == ["No reference for cs-uk.", "Reference refA (not refB; --reference LP=NAME chooses) for en-de."]
    assert wmt.sources(folder(paths), {"en-de": "refB"})[0][1].aligned["ref"].name == paths[2]


def test_other_folders_are_not_wmt():
    assert not wmt.is_wmt_folder(folder(["sources/a.csv", "references/b.csv", "system-outputs.csv"]))


def test_test_sets_that_share_a_pair_stay_apart():
    paths = [*UNTIL_2023, "sources/talks.en-de.src.en", "system-outputs/talks.en-de.hyp.Loom.de"]
    talks = wmt.sources(folder(paths), {})[0][0]
    assert [file.name for file in talks.files] == [paths[-1], paths[-2]]


def test_what_is_not_read_is_named():
    left = ["README.md", "system-outputs/notes.doc", "system-outputs/fr-de/Loom.txt", "sources/ja-zh.txt"]
    scores = [f"metric-scores/en-de/{number}.score" for number in range(9)]
    found, notes = wmt.sources(folder(SINCE_2024 + left + scores), {})
    assert len(found) == 2
    assert all(name in " ".join(notes) for name in [*left, "metric-scores/ (9 files)"])


@pytest.mark.parametrize(
    ("paths", "references", "message"),
    [
        (SINCE_2024, {"en-de": "refC"}, "refA, refB"),
        ([*SINCE_2024, "sources/en-de.txt.gz"], {}, "Remove one"),
        (["sources/a.txt", "system-outputs/b.txt"], {}, "--src"),
    ],
)
def test_mistakes(paths, references, message):
    with pytest.raises(ConfigError, match=message):
        wmt.sources(folder(paths), references)
