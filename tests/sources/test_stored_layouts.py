"""Folders as `datasets`, the hub and Spark leave them."""

import bz2
import gzip
import json
import shutil
from pathlib import Path

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipeline.beam import ReadShards
from tests.sources.stored import built, hyps, notes
from tests.support import read_rejects, triples, write_parquet
from transforms.errors import ConfigError, InputError

pytestmark = pytest.mark.usefixtures("without_beam")
TRAIN, TEST, MORE = triples(40, 1), triples(6, 2), triples(4, 3)
BOTH = {"train": hyps(TRAIN), "test": hyps(TEST)}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def data(tmp_path):
    return tmp_path / "in"


def save(folder, **splits):
    datasets.DatasetDict({name: datasets.Dataset.from_list(rows) for name, rows in splits.items()}).save_to_disk(folder)
    return folder


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


@pytest.mark.parametrize("way", ["folder", "parent", "glob", "deep glob", "shell"])
def test_a_saved_dataset_is_the_files_that_it_lists(data, out, way):
    saved = data / "a" / "saved"
    datasets.Dataset.from_list(MORE).save_to_disk(saved)  # Its shard stays behind.
    datasets.Dataset.from_list(TRAIN).save_to_disk(saved, num_shards=3)
    datasets.load_from_disk(saved).map(lambda row: {"n": 1}).filter(lambda row: row["score"] > 0)
    assert list(saved.glob("cache-*"))
    ways = {"folder": saved, "parent": data, "glob": f"{saved}/*", "deep glob": f"{data}/**/*.arrow"}
    rows, summary = built(ways.get(way) or sorted(saved.iterdir()), out)
    assert hyps(rows) == {"train": hyps(TRAIN)}
    assert "data-00000-of-00001.arrow" in notes(summary) and "cache-" not in notes(summary)


def test_files_below_a_saved_dataset_are_not_part_of_it(data, out):
    write_parquet(data / "raw/a.parquet", TEST)
    datasets.Dataset.from_list(TEST).save_to_disk(data)
    rows, summary = built(data, out)
    assert hyps(rows) == {"train": hyps(TEST)} and "raw/a.parquet" in notes(summary)


def test_the_order_is_that_of_the_state(data, out):
    datasets.Dataset.from_list(TRAIN).save_to_disk(data, num_shards=3)
    state = json.loads((data / "state.json").read_text())
    state["_data_files"].reverse()
    (data / "state.json").write_text(json.dumps(state))
    assert hyps(built(data, out)[0]["train"]) == list(datasets.load_from_disk(data)["hyp"]) != hyps(TRAIN)


@pytest.mark.parametrize("lost", ["test/data-00000-of-00001.arrow", "test/state.json", "test"])
def test_a_lost_part_of_a_saved_dataset_stops_the_build(data, out, lost):
    path = save(data, train=TRAIN, test=TEST) / lost
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    with pytest.raises(InputError, match="missing"):
        built(data, out, skip_bad_files=True)


def test_a_damaged_state_stops_the_build(data, out):
    (save(data, train=TRAIN) / "train/state.json").write_text('{"_data_files": [')
    with pytest.raises(InputError, match=r"state\.json is damaged"):
        built(data, out)


@pytest.mark.parametrize("paths", [[""], ["/.."], ["/train", "/test"], ["/*/*.arrow"], ["", "/test"]])
def test_saved_splits_are_kept(data, out, paths):
    saved = save(data / "saved", test=TEST, train=TRAIN)
    rows, _ = built([f"{saved}{path}" for path in paths], out)
    assert list(hyps(rows).items()) == list(BOTH.items())


def test_a_split_of_an_earlier_save_is_not_read(data, out):
    save(data, train=TRAIN, old=MORE)
    rows, summary = built(save(data, train=TRAIN, test=TEST), out)
    assert hyps(rows) == BOTH and "old/data-" in notes(summary)


def test_only_train_is_divided(data, out):
    save(data, train=TRAIN, test=TEST)
    rows = hyps(built(data, out, split="train=0.5,validation=0.5")[0])
    assert rows["test"] == hyps(TEST) and rows["validation"]
    assert sorted(rows["train"] + rows["validation"]) == sorted(hyps(TRAIN))
    with pytest.raises(ConfigError, match="--split names 'test'"):
        built(data, out, split="train=0.5,test=0.5")


def test_a_split_that_is_the_only_input_is_plain_data(data, out):
    rows, summary = built(save(data, train=TRAIN, test=TEST) / "test", out)
    assert hyps(rows) == {"train": hyps(TEST)} and "'test' is the only input" in notes(summary)


def test_a_dataset_that_has_only_a_test_split_keeps_it(data, out):
    assert hyps(built(save(data, test=TEST), out)[0]) == {"test": hyps(TEST)}


def test_an_inputs_own_split_never_merges_stored_ones(data, out, tmp_path):
    save(data, train=TRAIN, test=TEST)
    recipe = tmp_path / "recipe.toml"
    recipe.write_text('[[input]]\npaths = ["in"]\nsplit = "test"\n')
    with pytest.raises(ConfigError, match="holds the splits train, test"):
        built(None, out, recipe=recipe)
    recipe.write_text('[[input]]\npaths = ["in/train"]\n[[input]]\npaths = ["in/test"]\nsplit = "dev"\n')
    assert hyps(built(None, out, recipe=recipe)[0]) == {"train": hyps(TRAIN), "dev": hyps(TEST)}


def test_names_of_stored_splits(data, out):
    rows, summary = built(save(data / "a", **{"train": TRAIN, "test.en-de": TEST}), out)
    assert list(rows) == ["train", "test_en_de"] and "'test.en-de' is called" in notes(summary)
    for number, names in enumerate([("a-b", "a.b"), ("train", "Train"), ("train", "rejects"), ("train", "prüfung")]):
        with pytest.raises(ConfigError, match=names[1]):
            built(save(data / str(number), **dict.fromkeys(names, TEST)), out)


def test_a_built_dataset_is_read_without_its_rejects(data, out, tmp_path):
    source = write_parquet(data / "a.parquet", [*TRAIN, {**TEST[0], "src": ""}])
    first, _ = built(source, tmp_path / "first", split="train=0.5,test=0.5", max_reject_rate=1)
    assert read_rejects(tmp_path / "first")
    assert hyps(built(tmp_path / "first", out)[0]) == hyps(first)


def push(folder, suffix=""):
    for name, rows in {"train-00000-of-00002": TRAIN[:9], "train-00001-of-00002": TRAIN[9:]}.items():
        write_parquet(folder / f"{name}{suffix}.parquet", rows)
    write_parquet(folder / f"test-00000-of-00001{suffix}.parquet", TEST)
    return folder


@pytest.mark.parametrize(("folder", "suffix"), [("data", ""), ("data", "-5f1c0a9be2d47c31"), ("en-de", "")])
def test_the_hubs_layout(data, out, folder, suffix):
    shards = push(data / folder, suffix)
    for given in (data, shards, f"{shards}/*.parquet", sorted(shards.iterdir())):
        assert hyps(built(given, out)[0]) == BOTH


def test_shards_must_be_one_whole_set(data, out):
    shards = push(data / "data")
    stale = write_parquet(shards / "test-00000-of-00001-0a1b.parquet", MORE)
    with pytest.raises(InputError, match="more than one upload"):
        built(data, out)
    stale.unlink()
    (shards / "train-00001-of-00002.parquet").unlink()
    with pytest.raises(InputError, match="only 1 of its 2 shards"):
        built(data, out)
    assert hyps(built(f"{shards}/*", out)[0]) == {"train": hyps(TRAIN[:9]), "test": hyps(TEST)}


def test_beams_shards_are_no_split(data, out):
    write_parquet(data / "data/ratings-00000-of-00001.parquet", TRAIN)
    assert list(built(data, out)[0]) == ["train"]


def test_names_that_only_suggest_splits_get_a_note(data, out):
    write_parquet(data / "train.parquet", TRAIN)
    write_parquet(data / "test.parquet", TEST)
    rows, summary = built(data, out)
    assert list(rows) == ["train"] and "are read as one split" in notes(summary)


CARD = """---
configs:
- config_name: default
  data_files:
  - {split: train, path: "tables/a*.parquet"}
  - {split: held_out, path: [tables/b.parquet]}
- config_name: sample
  data_files: sample.parquet
---
# Ratings
"""


def test_a_card_chooses_files_and_splits_as_in_datasets(data, out, tmp_path):
    for name, rows in {"tables/a1": TRAIN, "tables/b": TEST, "sample": TRAIN[:3], "raw/all": TRAIN + TEST}.items():
        write_parquet(data / f"{name}.parquet", rows)
    (data / "README.md").write_text(CARD)
    loaded = datasets.load_dataset(str(data), cache_dir=tmp_path / "cache")
    rows, summary = built(data, out)
    assert hyps(rows) == {name: list(split["hyp"]) for name, split in loaded.items()}
    assert "sample.parquet" in notes(summary) and "all.parquet" in notes(summary)
    (data / "tables/b.parquet").unlink()
    with pytest.raises(InputError, match="held_out"):
        built(data, out)


@pytest.mark.parametrize("options", [{}, {"file_type": "parquet"}])
def test_a_card_that_is_followed_is_not_among_the_files_not_read(data, out, options):
    for name, rows in {"tables/a1": TRAIN, "tables/b": TEST}.items():
        write_parquet(data / f"{name}.parquet", rows)
    (data / "README.md").write_text(CARD)
    (data / "LICENSE").write_text("Free to use.")
    rows, summary = built(data, out, **options)
    assert list(rows) == ["train", "held_out"]
    assert f"{data}/LICENSE" in notes(summary) and f"{data}/README.md" not in notes(summary)


def test_a_card_without_configurations_is_among_the_files_not_read(data, out):
    write_parquet(data / "a.parquet", TRAIN)
    (data / "README.md").write_text("# Ratings")
    assert f"{data}/README.md" in notes(built(data, out)[1])


def labelled(labels):
    table = datasets.Dataset.from_list([{**row, "lp": label} for row, label in zip(TEST, labels, strict=True)])
    return table.cast_column("lp", datasets.ClassLabel(names=["en-de", "en-fr"]))


@pytest.mark.parametrize("kind", ["saved", "parquet", "info alone"])
def test_class_labels_are_their_names(data, out, kind):
    table = labelled([0, 1, -1, None, 1, 0])
    table.to_parquet(data / "a.parquet") if kind == "parquet" else table.save_to_disk(data)
    if kind == "info alone":
        bare = table.data.table.replace_schema_metadata()
        with pa.ipc.new_stream(data / "data-00000-of-00001.arrow", bare.schema) as writer:
            writer.write(bare)
    assert [row["lp"] for row in built(data, out)[0]["train"]] == ["en-de", "en-fr", None, None, "en-fr", "en-de"]
    if kind != "parquet":  # A rebuild follows the names, though no shard has changed.
        info = data / "dataset_info.json"
        info.write_text(info.read_text().replace("en-fr", "en-cs"))
        assert built(data, out)[0]["train"][1]["lp"] == datasets.load_from_disk(data).features["lp"].int2str(1)


@pytest.mark.parametrize("label", [2, -2])
def test_a_class_label_without_a_name_makes_the_file_unreadable(data, out, label):
    table = labelled([0] * 6).data.table
    data.mkdir()
    pq.write_table(table.set_column(0, table.field(0), [[0, 1, 0, 1, 0, label]]), data / "a.parquet")
    with pytest.raises(InputError, match=f"'lp' has the class label {label}"):
        built(data, out)


def test_class_labels_inside_lists_and_structs(data, out):
    severity = datasets.ClassLabel(names=["minor", "major"])
    errors = [[{"severity": 1, "at": 2}, {"severity": 0, "at": 3}], None, [], [{"severity": -1, "at": 0}]]
    table = datasets.Dataset.from_list(MORE).add_column("errors", errors)
    table.cast_column("errors", datasets.List({"severity": severity, "at": datasets.Value("int64")})).save_to_disk(data)
    named = [[{"severity": "major", "at": 2}, {"severity": "minor", "at": 3}], None, [], [{"severity": None, "at": 0}]]
    assert [row["errors"] for row in built(data, out)[0]["train"]] == named


def partitioned(folder, rows, *columns):
    pq.write_to_dataset(pa.Table.from_pylist(rows), folder, partition_cols=list(columns))
    return folder


@pytest.mark.parametrize("glob", ["", "/", "/*", "/**/*.parquet", "/lp=*/*/*"])
def test_partitions_are_columns(data, out, glob):
    systems = ["a/b=c %41", "größer: 1", None, "007"]
    rows = [{**row, "system": system} for row, system in zip(MORE, systems, strict=True)]
    table = partitioned(data / "run=3" / "table", rows, "lp", "system")
    found = built(f"{table}{glob}", out, mode="eval")[0]["train"]
    assert {row["hyp"]: (row["lp"], row["system"]) for row in found} == {r["hyp"]: ("en-de", r["system"]) for r in rows}
    assert "run" not in found[0]


def test_a_null_partition_is_a_missing_label(data, out):
    partitioned(data, [*TRAIN, {**TEST[0], "lp": None}], "lp")
    assert hyps(built(data, out, mode="eval", max_reject_rate=1)[0]) == {"train": hyps(TRAIN)}
    assert [reject["reason"] for reject in read_rejects(out)] == ["missing_label"]


def test_a_partition_is_never_a_text_and_gives_way_to_the_file(data, out):
    write_parquet(data / "source=news/target=de/lp=ende/a.parquet", MORE)
    first = built(data, out)[0]["train"][0]
    assert (first["src"], first["hyp"], first["lp"]) == (MORE[0]["src"], MORE[0]["hyp"], "en-de")
    assert (first["source_input"], first["target_input"], first["lp_input"]) == ("news", "de", "ende")
    write_parquet(data / "b/src=en/a.parquet", [{"hyp": "Ja.", "ref": "Doch."}])
    with pytest.raises(ConfigError, match="no column for 'src'"):
        built(data / "b", out)


def test_a_partition_names_the_split(data, out):
    rows = [{**row, "split": name} for name, own in {"train": TRAIN, "test": TEST}.items() for row in own]
    partitioned(data, rows, "split", "lp")
    for given in (data, sorted(data.iterdir(), reverse=True)):
        found, _ = built(given, out)
        assert hyps(found) == BOTH and "split" not in found["test"][0]


def test_ratings_may_be_partitioned_or_saved(data, out):
    source = write_parquet(data / "a.parquet", [{**row, "score": None} for row in TEST])
    ratings = [{name: row[name] for name in ("lp", "system", "segment_id", "score")} for row in TEST]
    datasets.Dataset.from_list(ratings).save_to_disk(data / "saved")
    datasets.load_from_disk(data / "saved").map(lambda row: {"score": 99.0})
    for folder in (partitioned(data / "hive", ratings, "lp", "system"), data / "saved"):
        rows = built(source, out, ratings=[folder], mode="train")[0]["train"]
        assert [row["raw_score"] for row in rows] == [row["score"] for row in TEST]


@pytest.mark.parametrize("folder", ["", "day=1/hour=2"])
@pytest.mark.parametrize(
    ("extension", "pack"), [("json", bytes), ("json.gz", gzip.compress), ("json.bz2", bz2.compress)]
)
def test_an_empty_part_needs_a_finished_job(data, out, folder, extension, pack):
    (data / folder).mkdir(parents=True)
    (data / folder / f"part-00000-c000.{extension}").write_bytes(pack(b""))
    (data / folder / f"part-00001-c000.{extension}").write_bytes(pack(json_lines(TEST)))
    with pytest.raises(InputError, match="empty"):
        built(data, out)
    (data / "_SUCCESS").touch()
    for given in (data, data / folder, sorted((data / folder).glob("part-*"))):
        assert hyps(built(given, out)[0]) == {"train": hyps(TEST)}
    (data / "ratings.json").touch()
    with pytest.raises(InputError, match="empty"):
        built(data, out)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_layouts_inside_an_archive(data, out, tmp_path, kind):
    saved = save(data / "saved", train=TRAIN, test=TEST)
    datasets.load_from_disk(saved).map(lambda row: {"n": 1})
    job = partitioned(data / "job", MORE, "lp")
    (job / "_SUCCESS").touch()
    (job / "lp=en-de/part-00007.parquet").touch()
    archive = shutil.make_archive(tmp_path / "all", kind, data)
    for given in (archive, [f"{archive}/job", f"{archive}/saved/*/*.arrow"]):
        rows, _ = built(given, out, mode="eval")
        assert hyps(rows) == {"train": hyps(MORE + TRAIN), "test": hyps(TEST)}


def test_splits_that_were_saved_one_by_one(data, out):
    for name, rows in {"train": TRAIN, "test": TEST}.items():
        datasets.Dataset.from_list(rows).save_to_disk(data / name)
    assert hyps(built(data, out)[0]) == BOTH


def test_all_that_a_shell_finds_in_a_dataset_dict(data, out):
    save(data, train=TRAIN, old=MORE)
    rows, _ = built(sorted(save(data, train=TRAIN, test=TEST).iterdir()), out)
    assert hyps(rows) == {**BOTH, "old": hyps(MORE)}


def test_a_saved_dataset_without_its_state(data, out):
    datasets.Dataset.from_list(TRAIN).save_to_disk(data, num_shards=2)
    datasets.load_from_disk(data).map(lambda row: {"n": 1})
    (data / "state.json").unlink()
    with pytest.raises(InputError, match="is a cache of `datasets`"):
        built(data, out)
    for path in (*data.glob("cache-*"), data / "data-00001-of-00002.arrow"):
        path.unlink()
    with pytest.raises(InputError, match="only 1 of its 2 shards"):
        built(data, out)


def test_a_file_in_no_split_is_told(data, out):
    push(data / "data")
    write_parquet(data / "extra.parquet", MORE)
    rows, summary = built(data, out)
    assert hyps(rows["train"]) == hyps(TRAIN + MORE) and "extra.parquet" in notes(summary)


def test_read_shards_does_not_merge_splits(data):
    with pytest.raises(ConfigError, match="train, test, which ReadShards would merge"):
        ReadShards(push(data))


def test_a_link_to_a_partition_adds_no_rows(data, out):
    partitioned(data, TEST, "system")
    (data / "latest").symlink_to("system=system1")
    assert sorted(hyps(built(data, out)[0]["train"])) == sorted(hyps(TEST))


@pytest.mark.slow
def test_layouts_in_an_object_store(data, out, bucket):
    datasets.load_from_disk(save(data / "saved", train=TRAIN, test=TEST)).map(lambda row: {"n": 1})
    job = partitioned(data / "job", MORE, "lp")
    for empty in ("_SUCCESS", "lp=en-de/part-00007.parquet"):
        (job / empty).touch()
    for path in filter(Path.is_file, data.rglob("*")):
        bucket.store.write(f"{bucket.url}/{path.relative_to(data)}", path.read_bytes())
    for given in (bucket.url, [f"{bucket.url}/job", f"{bucket.url}/saved/*/*.arrow"]):
        assert hyps(built(given, out, mode="eval")[0]) == {"train": hyps(MORE + TRAIN), "test": hyps(TEST)}
