"""A build that runs unattended does not replace a good dataset with a broken one, or multiply its rows."""

import os
import shutil

import pytest

from pipeline import build
from tests.support import data_bytes, read_split, triples, write_parquet
from transforms import ConfigError, GateError


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, (name, count) in enumerate({"in/a.parquet": 3, "in/b.parquet": 47, "in/more/c.parquet": 50}.items()):
        write_parquet(tmp_path / name, triples(count, seed))
    return tmp_path


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 0)], ids=["removed", "emptied"])
def test_losing_most_rows_fails_a_gate(tercet, harm):
    build("in", "out")
    before = data_bytes("out")
    harm("in/b.parquet")
    harm("in/more/c.parquet")
    for _ in range(2):
        done = tercet("build", "in", "-o", "out", "--skip-bad-files", "--workers", "1", "--min-rows", "2")
        assert done.status == 3 and data_bytes("out") == before
        assert "3 rows would replace the 100" in done.err and "from in/more/c.parquet, in/b.parquet;" in done.err
    assert tercet("build", "in", "-o", "out", "--skip-bad-files", "--max-shrink", "0.96").status == 3
    assert tercet("build", "in", "-o", "out", "--skip-bad-files", "--max-shrink", "0.97").status == 0
    assert len(read_split("out")) == 3


def test_half_the_rows_may_go():
    build("in", "out")
    shutil.rmtree("in/more")
    assert build("in", "out")["counts"]["written"] == 50


@pytest.mark.slow
@pytest.mark.parametrize("change", [{"inputs": "in/a*"}, {"max_len": 99}, {"constant": "year=2024"}, {"dedupe": True}])
def test_other_inputs_or_options_may_give_fewer_rows(change):
    build("in", "out")
    os.unlink("in/b.parquet")
    shutil.rmtree("in/more")
    assert build(**{"inputs": "in", "out": "out"} | change)["counts"]["written"] == 3


def test_a_dated_path_is_the_same_input_every_day(folder):
    write_parquet(folder / "2026-03-01/a.parquet", triples(40))
    write_parquet(folder / "2026-03-02/a.parquet", triples(4))
    build("{date}", "out", date="2026-03-01")
    with pytest.raises(GateError, match="--max-shrink"):
        build("{date}", "out", date="2026-03-02")


@pytest.mark.parametrize("path", ["in", "in/*", "in/*/*.parquet", "in/**/*.parquet", "in/mounted"])
def test_a_dangling_link_is_an_error(tercet, path):
    os.symlink("/no/such/disk", "in/mounted")
    done = tercet("build", path, "-o", "out", "--skip-bad-files")
    assert done.status == 1 and "in/mounted is a link to /no/such/disk, which does not exist" in done.err


def test_a_dangling_link_that_no_input_could_reach_is_left_alone():
    os.symlink("nowhere", "in/notes")
    os.symlink("an editor's lock", "in/more/.#c.parquet")
    assert build(["in/*.parquet", "in/more"], "out")["counts"]["written"] == 100


def test_a_pipe_among_the_files_is_refused_and_not_waited_for(tercet):
    os.mkfifo("in/pipe.tsv")
    done = tercet("build", "in", "-o", "out")
    assert done.status == 1 and "in/pipe.tsv: it is not a regular file" in done.err


@pytest.mark.slow
@pytest.mark.parametrize("private_folder", [True, False])
@pytest.mark.parametrize("paths", ["in", "in/*", "in/**/*", ["in/*.parquet", "in/*/*"]], ids=str)
def test_another_dataset_among_the_inputs_is_passed_over(paths, private_folder):
    build("in", "in/last_week", keep_text=True)
    if not private_folder:
        shutil.rmtree("in/last_week/.tercet")
    summary = build(paths, "out")
    assert summary["counts"]["read"] == 100
    assert [note for note in summary["notes"] if "tercet built" in note and "in/last_week" in note]


@pytest.mark.slow
@pytest.mark.parametrize("path", ["sets/one", "sets/one/train", "sets/*/train", "sets/*/train/*.arrow"])
def test_a_dataset_that_is_asked_for_is_read(path):
    build("in", "sets/one", keep_text=True)
    assert build(path, "out")["counts"]["written"] == 100


@pytest.mark.parametrize("paths", ["in", "in/**/*.parquet", ["in/*.parquet", "in/{version}/*"]], ids=str)
def test_a_file_that_is_reached_twice_is_read_once_by_its_own_name(paths):
    os.symlink("more", "in/latest")
    os.symlink("a.parquet", "in/_a.parquet")
    os.link("in/b.parquet", "in/b_again.parquet")
    summary = build(paths, "out")
    assert read_split("out")["origin_file"].unique().to_pylist() == [
        "in/a.parquet",
        "in/b.parquet",
        "in/more/c.parquet",
    ]
    assert summary["counts"]["read"] == 100 and "in/latest/c.parquet (as in/more/c.parquet)" in summary["notes"][0]


def test_linked_aligned_files_are_one_system_unless_they_have_two_names(folder):
    (folder / "v2").mkdir()
    for name in ("src.txt", "v2/big.txt"):
        (folder / name).write_text("a\nb\n")
    os.symlink("v2", "latest")
    os.symlink("big.txt", "v2/same_output.txt")
    build(out="out", src="src.txt", hyp="*/*.txt", input_format="src")
    assert sorted(read_split("out")["system"].to_pylist()) == ["big", "big", "same_output", "same_output"]


@pytest.mark.parametrize("option", ["--quiet", "--json"])
def test_warnings_are_never_hidden(folder, tercet, option):
    (folder / "in/cut.parquet").write_bytes(b"PAR1")
    done = tercet("build", "in", "-o", "out", "--skip-bad-files", "--split", "train=0.9999,test=0.0001", option)
    assert done.status == 0
    assert [line[:31] for line in done.err.splitlines()] == [
        "warning: skipped in/cut.parquet",
        "warning: no row is in the split",
    ]


@pytest.mark.parametrize(
    "words",
    [
        "build --hyp h --src a --src b -o out",
        "build in -o out -o other",
        "build in -o out --split train=1 --split test=1",
        "build in -o out --recipe a.toml --recipe b.toml",
        "build in -o out --header a,b --header c",
        "export out --to comet -o a.csv --split train --split test",
        "inspect out --row 0 --row 1",
    ],
)
def test_an_option_that_takes_one_value_refuses_two(tercet, words):
    done = tercet(*words.split())
    assert done.status == 2 and "takes one value, but is given both" in done.err


def test_an_option_may_be_repeated_with_its_own_value(tercet):
    assert tercet("build", "in", "-o", "out", "--mode", "train", "--mode", "train").status == 0


@pytest.mark.parametrize(
    "options",
    [
        {"column": ["hyp=src", "HYP=ref"]},
        {"constant": {"year": 1, "Year": 2}},
        {"split": "train=0.5,Train=0.5"},
        {"column": "hyp=src", "columns": "ref=src"},
        {"path": "in/a.parquet"},
        {"paths": "in/a.parquet"},
    ],
    ids=str,
)
def test_two_spellings_of_one_key_are_refused(options):
    with pytest.raises(ConfigError, match=r"given twice|the same option"):
        build("in", "out", **options)
