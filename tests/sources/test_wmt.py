import pytest

import pipeline
from pipeline.sources import wmt
from pipeline.sources.source import File
from pipeline.storage import Entry
from tests.sources.reading import file_at
from tests.support import read_split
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


def write_folder(root, lines=40):
    """Two pairs, and no file of documents."""
    for lp in ("en-de", "en-cs"):
        file_at(root / f"sources/{lp}.txt", "".join(f"Line {line} of {lp}.\n" for line in range(lines)))
        for system in ("Loom", "Mill"):
            text = "".join(f"Zeile {line} von {system}.\n" for line in range(lines))
            file_at(root / f"system-outputs/{lp}/{system}.txt", text)
    return root


def documents(lines=40, name="story"):
    return "".join(f"news\t{name}.{line // 4}\n" for line in range(lines))


def test_documents_give_columns_to_their_own_pair(tmp_path):
    root, out = write_folder(tmp_path / "txt"), tmp_path / "out"
    for name in ("story", "tale"):  # The second build must not reuse the first one's shards.
        file_at(root / "documents/en-de.docs", documents(name=name))
        summary = pipeline.build(root, out, input_format="src")
        for row in read_split(out).to_pylist():
            expected = (f"{name}.{row['segment_id'] // 4}", "news") if row["lp"] == "en-de" else (None, None)
            assert (row["doc"], row["domain"]) == expected
    assert "Not read" not in str(summary)


def test_documents_of_another_length_stop_the_build(tmp_path):
    root = write_folder(tmp_path / "txt")
    file_at(root / "documents/en-de.docs", documents(39))
    with pytest.raises(ConfigError, match=r"has 40 and \S+en-de\.docs has 39"):
        pipeline.build(root, tmp_path / "out", input_format="src")


@pytest.mark.parametrize("options", [{}, {"dedupe": True}, {"constant": {"doc": ""}, "split_by": "doc"}])
def test_documents_move_no_row_to_another_split(tmp_path, options):
    root = write_folder(tmp_path / "txt")

    def held_out(out):
        pipeline.build(root, out, input_format="src", split="train=0.5,test=0.5", **options)
        return read_split(out, "test").select(["origin_file", "origin_row"]).to_pylist()

    before = held_out(tmp_path / "before")
    file_at(root / "documents/en-de.docs", documents())
    assert before
    assert held_out(tmp_path / "after") == before


def test_splitting_by_document(tmp_path):
    root, out = write_folder(tmp_path / "txt"), tmp_path / "out"
    for lp in ("en-de", "en-cs"):
        file_at(root / f"documents/{lp}.docs", documents())
    pipeline.build(root, out, input_format="src", split="train=0.5,test=0.5", split_by="doc")
    train, test = (set(read_split(out, split)["doc"].to_pylist()) for split in ("train", "test"))
    assert train and test and not train & test
