"""Word-level tags beside aligned text."""

import json
import random
import re
import tarfile

import apache_beam as beam
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline import build
from pipeline.beam import ReadShards, WriteDataset
from pipeline.sources.file_types.tags import read_tags
from tests.sources.reading import file_at, read_source
from tests.sources.test_aligned import source_of
from tests.support import SHARED, needs_shared, read_rejects, read_split
from transforms.arrays.ragged import strings_of
from transforms.beam import PrepareTriples
from transforms.errors import ConfigError
from transforms.rows.spans import SPANS

pytestmark = pytest.mark.usefixtures("without_beam")


def plainly(hyp, line):
    """The text and its errors, word by word; None if the tags do not fit."""
    words, tags = list(re.finditer(r"[^ \t]+", hyp)), line.upper().split()
    if set(tags) - {"OK", "BAD"} or len(tags) not in (len(words), 2 * len(words) + 1):
        return None
    if len(tags) > len(words):
        tags = tags[1::2]
    if words and words[-1][0] == "<EOS>":
        hyp, words, tags = hyp[: words[-1].start()].rstrip(" \t"), words[:-1], tags[:-1]
    return hyp, [word.span() for word, tag in zip(words, tags, strict=True) if tag == "BAD"]


def ranges(spans):
    return [(span["start"], span["end"]) for span in spans]


@st.composite
def tagged_lines(draw):
    words = draw(st.lists(st.sampled_from(["a", "Tür", "語😀", "x\xa0y", "<EOS>", "a<EOS>"]), max_size=5))
    hyp = "".join(draw(st.sampled_from([" ", "  ", "\t"])) + word for word in words) + draw(st.sampled_from(["", " "]))
    count = draw(st.sampled_from([len(words), len(words), 2 * len(words) + 1, len(words) + 1]))
    tag = st.sampled_from(["OK", "BAD", "ok", "Bad"] * 5 + ["OKAY", "B", "1"])
    return hyp[draw(st.integers(0, 1)) :], " ".join(draw(st.lists(tag, min_size=count, max_size=count)))


@settings(max_examples=300)
@given(st.lists(tagged_lines(), min_size=1, max_size=6))
def test_against_a_plain_reading(lines):
    tagged = read_tags(*map(strings_of, zip(*lines, strict=True)))
    tagged.hyp.validate(full=True)
    tagged.spans.validate(full=True)
    wrong = {row for fault in tagged.faults for row in fault.rows}
    rows = zip(tagged.hyp.to_pylist(), map(ranges, tagged.spans.to_pylist()), strict=True)
    assert [None if at in wrong else row for at, row in enumerate(rows)] == [plainly(*line) for line in lines]


def test_files_as_people_save_them(tmp_path):
    hyp, tags = "\ufeffdie Tür <EOS>\r\n\r\nfällt zu\r\n", "ok bad BAD \r\n\r\nBAD OK OK BAD OK".encode("utf-16")
    for block in (None, 8):
        result = read_source(source_of(tmp_path, hyp=hyp, src="a\nb\nc\n", tags=tags), block)
        assert result.schema.field("spans").type == SPANS
        found = [(row[0], ranges(row[-1])) for row in result.rows]
        assert found == [("die Tür", [(4, 7)]), ("", []), ("fällt zu", [(6, 8)])]


@pytest.fixture
def files(tmp_path):
    contents = {
        "src": "the door\nrain falls\nseven lanterns\n",
        "hyp": "die Tür <EOS>\nRegen fällt <EOS>\nsieben Laternen\n",
        "tags": "OK BAD OK\nOK BAD\nOK GOOD\n",
    }
    return {role: file_at(tmp_path / f"dev.{role}", text).entry.url for role, text in contents.items()}


def assert_one_row_and_two_rejects(out):
    (row,) = read_split(out).to_pylist()
    assert row["hyp"] == "die Tür"
    assert row["spans"] == [{"start": 4, "end": 7, "severity": "major", "category": None, "rater": None}]
    assert [(reject["line"], reject["reason"]) for reject in read_rejects(out)] == [(2, "bad_span"), (3, "bad_span")]


def test_a_build(tercet, files, tmp_path):
    words = [word for role, path in files.items() for word in (f"--{role}", path)]
    assert tercet("build", *words, "--input-format", "src", "--keep-text", "-o", tmp_path / "out").status == 0
    assert_one_row_and_two_rejects(tmp_path / "out")
    count, unknown = read_rejects(tmp_path / "out")
    assert count["message"] == "the number of tags is 2, but hyp's words need 3 or 7"
    assert unknown["message"] == "a tag is neither OK nor BAD"
    assert json.loads(count["record"]).items() >= {"hyp": "Regen fällt <EOS>", "tags": "OK BAD"}.items()


def test_your_own_pipeline(files, tmp_path):
    prepare = PrepareTriples(input_format="src", keep_text=True)
    with beam.Pipeline("FnApiRunner") as pipeline:
        pipeline | ReadShards(**files) | prepare | WriteDataset(tmp_path / "out", prepare)
    assert_one_row_and_two_rejects(tmp_path / "out")


def test_a_recipe_pairs_files_by_name_and_follows_their_changes(tmp_path):
    recipe = 'input_format = "src"\n[[input]]\nsrc = "src"\nhyp = "{system}.mt"\ntags = "{system}.tags"\n'
    for name, text in {"r.toml": recipe, "src": "a b", "a.mt": "c d", "b.mt": "e f", "b.tags": "OK BAD"}.items():
        file_at(tmp_path / name, text)
    for tags, expected in (("BAD OK", [(0, 1)]), ("OK  OK", [])):
        file_at(tmp_path / "a.tags", tags)
        build(recipe=tmp_path / "r.toml", out=tmp_path / "out")
        assert list(map(ranges, read_split(tmp_path / "out")["spans"].to_pylist())) == [expected, [(2, 3)]]


def test_mistakes(files, tmp_path):
    with pytest.raises(ConfigError, match="--tags needs one file for each hyp file"):
        build(out=tmp_path / "out", **files | {"hyp": [files["hyp"], files["src"]]})
    with pytest.raises(ConfigError, match="needs --hyp"):
        build(files["src"], tmp_path / "out", tags=files["tags"])
    file_at(tmp_path / "dev.tags", "OK OK OK\nOK OK OK\n")
    with pytest.raises(ConfigError, match=r"has 3 and \S+dev\.tags has 2"):
        build(out=tmp_path / "out", **files)


def source_with(folder, word_counts, tag_counts):
    hyp, tags = ("".join(f"{'OK ' * count}\n" for count in counts) for counts in (word_counts, tag_counts))
    return source_of(folder, hyp=hyp, src=hyp, tags=tags)


@pytest.mark.parametrize(("lines", "first"), [(5, 0), (500, 0), (500, 492)])
def test_tags_that_are_off_by_a_line_stop_the_build(tmp_path, lines, first):
    """Only the second case has enough rejects to fail the gate."""
    counts = [10 + line * 7 % 9 for line in range(lines)]
    lacks_a_line = [*counts[:first], *counts[first + 1 :], 0]
    has_one_more = [*counts[:first], 1, *counts[first:-1]]
    for tags, line in ((lacks_a_line, first + 1), (has_one_more, first + 2)):
        with pytest.raises(ConfigError, match=f"off by a line: from its line {line},"):
            read_source(source_with(tmp_path, counts, tags), block=256)


def test_scattered_miscounts_are_only_rejects(tmp_path):
    generator = random.Random(0)
    counts = [generator.randint(5, 20) for _ in range(20_000)]
    tags = [count + generator.choices([0, 1, -1], [18, 1, 1])[0] for count in counts]
    assert len(read_source(source_with(tmp_path, counts, tags)).rows) == len(counts)


@needs_shared
def test_published_tags(tmp_path):
    with tarfile.open(SHARED / "ratings/mlqe-pe-post-editing-en-de-dev.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    src, hyp, tags = (next(tmp_path.rglob(f"dev.{extension}")) for extension in ("src", "mt", "tags"))
    build(src=src, hyp=hyp, tags=tags, out=tmp_path / "out", input_format="src", keep_text=True)
    found = [(row["hyp"], ranges(row["spans"])) for row in read_split(tmp_path / "out").to_pylist()]
    assert found == list(map(plainly, *(path.read_text("utf-8").splitlines() for path in (hyp, tags))))
