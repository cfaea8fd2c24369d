"""The benchmarks run on a user's WMT folder. Nothing here depends on a time."""

import shutil
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks.data import open_bench
from tests.support import ROOT, read_split, triples, write_parquet
from transforms import TercetError


@pytest.fixture
def folder(tmp_path):
    """Two systems and 20 segments for each of two pairs, of which one has references."""
    rows, files = triples(40), {}
    for lp in ("en-de", "en-nl"):
        files[f"sources/{lp}.txt"] = [row["src"] for row in rows[::2]]
        for system in (0, 1):
            files[f"system-outputs/{lp}/system{system}.txt"] = [row["hyp"] for row in rows[system::2]]
    files["references/en-de.refA.txt"] = [row["ref"] for row in rows[::2]]
    for name, lines in files.items():
        path = tmp_path / "news" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(line + "\n" for line in lines), encoding="utf-8")
    return tmp_path / "news"


def test_a_suite_runs_on_an_archive_without_references_and_another_says_why_not(folder, tmp_path):
    shutil.rmtree(folder / "references")
    archive = shutil.make_archive(folder, "zip", folder)
    words = ["layouts", "rebuilds", "report", "--data", archive, "--work", tmp_path / "work", "--repeats", "1"]
    done = subprocess.run([sys.executable, "-m", "benchmarks", *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("| rebuild, news.zip, ") == 2 and "warnings, manifest and page" in done.stdout
    assert "layouts is left out: it needs references" in done.stderr


def test_the_corpora_follow_the_folder(folder, tmp_path):
    bench = open_bench(folder, tmp_path / "work", 1)
    assert (bench.main.rows, bench.large.rows, bench.scored.rows) == (40, 80, 20)
    assert bench.main.has_references and not bench.large.has_references

    (folder / "system-outputs/en-de/system1.txt").unlink()
    edited = open_bench(folder, tmp_path / "work", 1)
    assert edited.main.rows == 20
    assert edited.work != bench.work


def test_other_data_is_refused(tmp_path):
    table = write_parquet(tmp_path / "rows.parquet", {"src": ["Rain."], "hyp": ["Regen."]})
    with pytest.raises(TercetError, match="not a WMT folder"):
        open_bench(table, tmp_path / "work", 1)


@pytest.mark.parametrize("script", ["tuned_script.py", "textbook_beam.py"])
def test_a_peer_gives_the_ids_of_a_build(script, tmp_path, tercet):
    data, out = write_parquet(tmp_path / "data/en-de.parquet", triples(20)).parent, tmp_path / "theirs"
    subprocess.run([sys.executable, ROOT / "benchmarks/peers" / script, data, out, "hyp", "src", "ref"], check=True)
    (path,) = out.iterdir()
    theirs = pa.ipc.open_stream(path).read_all() if path.suffix == ".arrow" else pq.read_table(path)
    assert tercet("build", data, "-o", tmp_path / "ours").status == 0
    assert theirs["input_ids"].to_pylist() == read_split(tmp_path / "ours")["input_ids"].to_pylist()
