"""Whatever happens to the inputs during a build, nothing is remembered under a key that it does not belong to."""

import contextlib
import os
import pickle
import random
import threading
from pathlib import Path

import pytest
from tokenizers import Tokenizer, models

from pipeline import build
from pipeline.planning import code_version, units
from pipeline.sources.file_types import delimited, parquet
from pipeline.storage import local
from tests.support import data_bytes, read_split, triples, write_parquet
from transforms import TercetError
from transforms.cache import source_digest
from transforms.encoders.loading import find_tokenizer
from transforms.errors import InputError


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@contextlib.contextmanager
def around(module, name, before, after=lambda: None):
    """Something happens just before each call of a function, and just after."""
    function = getattr(module, name)

    def disturbed(*arguments):
        before()
        try:
            return function(*arguments)
        finally:
            after()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, name, disturbed)
        yield


def point(link, target):
    os.symlink(target, "link.new")
    os.replace("link.new", link)


@pytest.mark.slow
@pytest.mark.parametrize("step", ["survey", "read"])
@pytest.mark.parametrize("how", ["rewritten", "renamed", "relinked"])
def test_a_file_that_is_replaced_and_restored(folder, how, step):
    whole = write_parquet(folder / "v1/a.parquet", triples(100), row_group_size=10)
    other = write_parquet(folder / "v2/a.parquet", triples(30 if step == "survey" else 100, seed=1), row_group_size=10)
    content = whole.read_bytes()
    point("in", "v1")

    def exchange():
        for source, target in [(whole, "aside"), (other, whole), ("aside", other)]:
            os.rename(source, target)

    replace, restore = {
        "rewritten": (lambda: whole.write_bytes(other.read_bytes()), lambda: whole.write_bytes(content)),
        "renamed": (exchange, exchange),
        "relinked": (lambda: point("in", "v2"), lambda: point("in", "v1")),
    }[how]
    read = parquet.read
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parquet, "read", lambda *arguments: list(read(*arguments)))
        with around(parquet, step, replace, restore), pytest.raises(TercetError, match="changed while it was being"):
            build("in", "out", skip_bad_files=True)
    build("in", "out")
    build("in", "fresh")
    assert len(read_split("out")) == 100 and data_bytes("out") == data_bytes("fresh")


def test_the_same_bytes_exported_again_during_the_survey(folder):
    path, start = folder / "in.tsv", "src\thyp\na\tb\n"
    content = start + '"a ""quoted"" word"\tc\n'
    path.write_text(content)
    rewriting = around(delimited, "survey", lambda: path.write_text(start), lambda: path.write_text(content))
    with rewriting, pytest.raises(TercetError, match="changed while it was being read"):
        build(path, "out", input_format="src", keep_text=True)
    build(path, "out", input_format="src", keep_text=True)
    assert read_split("out")["src"].to_pylist() == ["a", 'a "quoted" word']


def test_a_write_within_one_tick_of_a_coarse_clock_still_shows(folder, monkeypatch):
    path = folder / "in.tsv"
    path.write_text("a")
    store, waits = local.LocalStore(), []
    monkeypatch.setattr(local.time, "time", lambda: path.stat().st_ctime + 0.005)
    monkeypatch.setattr(local.time, "sleep", waits.append)
    store.content_key(store.stat(str(path)))
    monkeypatch.setattr(local.time, "time", lambda: path.stat().st_ctime + 60)
    store.content_key(store.stat(str(path)))
    assert len(waits) == 1 and waits[0] >= local.FINE_TICK - 0.006


@pytest.mark.parametrize("fault", ["vanishes", "turns unreadable"])
def test_a_file_that_fails_between_the_passes_takes_no_duplicates(folder, monkeypatch, fault):
    first = write_parquet(folder / "in/a.parquet", triples(80))
    write_parquet(folder / "in/b.parquet", triples(90))
    read, reads = parquet.read, []

    def failing(source, *rest):
        reads.append(source.name)
        if source.name == "in/a.parquet" and reads.count(source.name) == 2:
            if fault == "turns unreadable":
                raise InputError("it is damaged.")
            first.unlink()
        return read(source, *rest)

    monkeypatch.setattr(parquet, "read", failing)
    with pytest.raises(TercetError, match=r"a\.parquet.* again"):
        build("in", "out", dedupe=True, skip_bad_files=True)
    first.unlink(missing_ok=True)
    assert build("in", "out", dedupe=True, skip_bad_files=True)["counts"]["written"] == 90


def test_the_code_version_covers_every_source_file(monkeypatch):
    files = [file for package in code_version.PACKAGES for file in package.rglob("*.py")]
    assert {package.name for package in code_version.PACKAGES} == {"pipeline", "transforms"}
    monkeypatch.setattr(code_version, "source_digest", source_digest.__wrapped__)
    read_bytes, versions = Path.read_bytes, set()
    for edited in files:
        monkeypatch.setattr(Path, "read_bytes", lambda path, edited=edited: read_bytes(path) + b"#" * (path == edited))
        versions.add(code_version.code_version())
    assert len(versions) == len(files)


class Meddler:
    """Edits, swaps and removes inputs at seeded moments, each just before the build opens or examines a file."""

    def __init__(self, folder, seed):
        self.random, self.lock, self.active = random.Random(seed), threading.Lock(), False
        self.versions = {name: [] for name in ("a.parquet", "b.tsv", "c.jsonl", "src.txt", "hyp.txt")}
        for version in range(3):
            rows = triples(12 + 9 * version, seed=version % 2)
            table = write_parquet(folder / "draft.parquet", rows, row_group_size=5).read_bytes()
            wrap = '"{} ""so"""'.format if version else str
            self.versions["a.parquet"].append(table)
            self.versions["b.tsv"].append("".join(["src\thyp\n", *(f"{wrap(r['src'])}\t{r['hyp']}\n" for r in rows)]))
            self.versions["c.jsonl"].append("".join(f'{{"src":"{r["src"]}","hyp":"x","n{version}":1}}\n' for r in rows))
            for text in ("src", "hyp"):
                self.versions[f"{text}.txt"].append("".join(f"{row[text]} {version}\n" for row in rows[:12]))
        for place in ("v0", "v1"):
            os.mkdir(place)
        self.settle()

    def write(self, place, name, version, atomic):
        content = self.versions[name][version]
        Path("draft" if atomic else f"{place}/{name}").write_bytes(getattr(content, "encode", lambda: content)())
        if atomic:
            os.replace("draft", f"{place}/{name}")

    def settle(self):
        """The state that builds keep coming back to, so that what was remembered of it gets used."""
        self.active = False
        for name in self.versions:
            if not Path("v1", name).exists():
                self.write("v1", name, 1, atomic=False)
            self.write("v0", name, 0, atomic=False)
        point("in", "v0")

    def meddle(self):
        with self.lock:
            if not self.active or self.random.random() > 0.12:
                return
            name, deed = self.random.choice(list(self.versions)), self.random.randrange(6)
            if deed < 2:
                self.write("v0", name, self.random.choice([0, 0, 1, 2]), atomic=bool(deed))
            elif deed == 2:
                Path("v0", name).unlink(missing_ok=True)
            elif deed == 3:
                Path("v0", name).write_bytes(b"")
            else:
                point("in", "v1" if os.readlink("in") == "v0" else "v0")


@pytest.mark.slow
@pytest.mark.usefixtures("without_beam")
@pytest.mark.parametrize("seed", range(4))
def test_inputs_that_change_during_builds_never_spoil_a_later_one(folder, monkeypatch, seed):
    meddler, outcomes = Meddler(folder, seed), set()
    monkeypatch.setattr(parquet, "PART_ROWS", 10)
    monkeypatch.setattr(units, "FEW_SOURCES", 100 if seed % 2 else 1)
    options = {"src": "in/src.txt", "hyp": "in/hyp.txt", "input_format": "src", "keep_text": True, "workers": 1}
    options |= {"dedupe": seed > 1, "skip_bad_files": True, "max_shrink": 1}
    build("in", "fresh", **options)
    with around(local.LocalStore, "open", meddler.meddle), around(local.LocalStore, "confirm", meddler.meddle):
        for night in range(20):
            meddler.active = True
            try:
                outcomes.add(bool(build("in", f"out{night}", **options)))
            except TercetError:
                outcomes.add(False)
            meddler.settle()
            build("in", f"out{night}", **options)
            assert data_bytes(f"out{night}") == data_bytes("fresh")
    assert False in outcomes


def test_a_tokenizer_that_is_edited_while_it_loads_is_not_remembered_under_its_old_key(folder, monkeypatch):
    monkeypatch.setenv("TERCET_CACHE", str(folder / "cache"))
    path = folder / "words.json"

    def define(*words):
        tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(["?", *words])}, "?"))
        tokenizer.save(str(path))

    define("rain", "snow")
    found = find_tokenizer(path)
    assert found.key
    copy = pickle.loads(pickle.dumps(found))
    define("snow", "rain")
    assert found.load().encode(["rain"]).to_pylist() == [[1]]
    with pytest.raises(TercetError, match="changed while it was in use"):
        copy.load()
    define("rain", "snow")
    assert find_tokenizer(path).load().encode(["rain"]).to_pylist() == [[1]]
