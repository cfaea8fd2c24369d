import csv
import io
import random
import tarfile

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pytest

from tests.sources.reading import PUBLISHED, needs_published, read_file
from transforms.errors import ConfigError

NAMES = ["src", "mt", "ref", "note"]
AWKWARD = [
    "", " ", "It rains.", "Well, perhaps.", "One, two, three, go", "Dear Ada,", '"Stop', 'a 5" disk', '"Good night"',
    '"Wait", he said.', 'She said "no" twice.', '""', '"', "C:\\temp\\", "\\\\server, at last", 'a \\"typed\\" escape',
    '{"key": "a \\"b\\""}', "It costs 1,000 euros.", "either; or", "雨が降る、そして止む。", "# no comment", "None",
]  # fmt: skip


def awkward_rows(seed, width):
    generator = random.Random(seed)
    pieces = generator.sample(AWKWARD, generator.randint(2, len(AWKWARD)))

    def text():
        joint = generator.choice(["\n", "\n", "\r\n", "\n\n", " "])
        return joint.join(generator.choices(pieces, k=generator.choice([1, 1, 1, 2, 3, 6])))

    rows = [[text() for _ in range(width)] for _ in range(generator.choice([1, 3, 40]))]
    return [row for row in rows if "".join(row).strip()]


def by_csv_module(names, rows, separator, **options):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, **options).writerows([names, *rows])
    return out.getvalue()


def by_csv_module_quoting_all(names, rows, separator):
    return by_csv_module(names, rows, separator, quoting=csv.QUOTE_ALL)


def by_pandas(names, rows, separator):
    return pd.DataFrame(rows, columns=names).to_csv(sep=separator, index=False)


def by_pyarrow(names, rows, separator):
    out = io.BytesIO()
    table = pa.table({name: pa.array([row[at] for row in rows], pa.string()) for at, name in enumerate(names)})
    pyarrow.csv.write_csv(table, out, pyarrow.csv.WriteOptions(delimiter=separator))
    return out.getvalue()


def as_spark_does(names, rows, separator):
    """Spark escapes quotes and backslashes within quotes, and leaves a backslash alone outside them."""

    def cell(text):
        if text and not set(text) & {separator, *'"\r\n'}:
            return text
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

    return "".join(separator.join(map(cell, row)) + "\n" for row in [names, *rows])


def table(rows, separator):
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.mark.slow
@pytest.mark.parametrize("writer", [by_csv_module, by_csv_module_quoting_all, by_pandas, by_pyarrow])
@pytest.mark.parametrize("separator", ",;\t")
def test_what_a_real_writer_wrote_needs_no_option(tmp_path, writer, separator):
    for seed in range(90):
        names = NAMES[: 2 + seed % 3]
        rows = awkward_rows(seed, len(names))
        assert read_file(tmp_path / "a.csv", writer(names, rows, separator)).rows == rows, seed


def test_paragraphs_with_bare_commas_are_not_taken_for_rows(tmp_path):
    generator = random.Random(0)

    def paragraphs():
        return "\n".join(",".join(["下雨了"] * generator.randint(1, 5)) for _ in range(generator.randint(1, 4)))

    rows = [[paragraphs() for _ in range(3)] for _ in range(500)]
    assert read_file(tmp_path / "a.csv", by_csv_module(NAMES[:3], rows, ",")).rows == rows


def test_a_paragraph_beside_its_translation_is_not_taken_for_rows(tmp_path):
    rows = [["下雨了,天黑了\n回家", "It rains.\nGo home."]]
    assert read_file(tmp_path / "a.csv", by_csv_module(NAMES[:2], rows, ",")).rows == rows


def test_a_tsv_with_no_header_may_quote_every_row(tmp_path):
    content = by_csv_module_quoting_all(["Rain.", "Regen."], [["Sun.", "Sonne."]], "\t")
    assert read_file(tmp_path / "a.tsv", content, header=("src", "hyp")).rows == [
        ["Rain.", "Regen."],
        ["Sun.", "Sonne."],
    ]


@pytest.mark.parametrize("separator", [",", ";", ", "])
@pytest.mark.parametrize("column", range(3))
@pytest.mark.parametrize("distance", [1, 2, 5, 300])
@pytest.mark.parametrize("last", ["0.5", ""])
def test_stray_quotes_that_pair_up_stop_the_build(tmp_path, separator, column, distance, last):
    rows = [[f"Rain {n}", f"Regen {n}", f"Pluie {n}", last] for n in range(400)]
    rows[20][column] = '"' + rows[20][column]
    rows[20 + distance][column] += '"'
    real = [['"Two\nlines"', "a", "b", "1"]] * 50
    content = table([NAMES, *real, *rows], separator)
    with pytest.raises(ConfigError, match=r"line 122 joins lines.*--quoting"):
        read_file(tmp_path / "a.csv", content, block=500)
    assert len(read_file(tmp_path / "a.csv", quoting="csv").rows) == 450 - distance


@pytest.mark.parametrize("row", ["Well, it rains,Regen,Pluie", "Rain, Regen, Pluie"])
def test_a_long_run_stops_the_build_whatever_the_other_cells_hold(tmp_path, row):
    content = "src,mt,ref\n" + '"a,b\nc,d,e,f",g,h\n' * 5000 + '"' + f"{row}\n" * 12 + 'end",b,c\n'
    with pytest.raises(ConfigError, match="line 10002 joins lines"):
        read_file(tmp_path / "a.csv", content)


@pytest.mark.parametrize("stray", ['A 5" disk.', '"Never closed', '"Yes" is enough.', 'Closed only"', '"'])
@pytest.mark.parametrize("place", [0, 4, 9])
@pytest.mark.parametrize("block", [None, 30])
def test_one_stray_quote_does_not_turn_off_a_tsvs_quoting(tmp_path, stray, place, block):
    written = [['"A ""red"" door."', "Tür"], ["Rain", "Regen"], ["Sun", "Sonne"]] * 3
    meant = [['A "red" door.', "Tür"], ["Rain", "Regen"], ["Sun", "Sonne"]] * 3
    for rows in (written, meant):
        rows.insert(place, [stray, "x"])
    with pytest.raises(ConfigError, match=f"one on line {place + 2} is not.*--quoting"):
        read_file(tmp_path / "a.tsv", table([NAMES[:2], *written], "\t"), block=block)
    assert read_file(tmp_path / "a.tsv", block=block, quoting="csv").rows == meant


@pytest.mark.parametrize(("quoting", "quoted"), [("csv", '"a ""b"""'), ("backslash", '"a \\"b\\""')])
def test_no_quote_joins_the_lines_of_a_tsv_of_whole_rows(tmp_path, quoting, quoted):
    strays = [['"One', "x"], ["two", "y"], ['three"', "z"], ['"four', 'five"']]
    content = table([NAMES[:2], *strays, *[[quoted, "w"]] * 5], "\t")
    with pytest.raises(ConfigError, match=f"--quoting {quoting}"):
        read_file(tmp_path / "a.tsv", content)
    assert read_file(tmp_path / "a.tsv", quoting=quoting).rows == [*strays, *[['a "b"', "w"]] * 5]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('a\tb\n"Well, no."\tc\n', "line 3, but none of them needs it"),
        ('"Two\nlines"\ta\n"More\nlines"\tb\n5" nails\tc\n', "one on line 6 is not"),
        ('"Stop\ta\nnow"\tb\nshort\n', "line 2 joins lines"),
        ('"""a"""\tb\n5" nails\tc\n"Stop\ta\nnow"\tb\nshort\n', "line 4 joins lines"),
        ('a \\"b\\"\tc\n', "backslash, as on line 2"),
        ('5" nails\ta\n6" nails\tb\n"src"\t"mt"\n', "header on line 4 is quoted"),
    ],
)
def test_a_tsv_with_two_readings_names_the_line(tmp_path, body, message):
    with pytest.raises(ConfigError, match=f"{message}.*--quoting"):
        read_file(tmp_path / "a.tsv", f"src\tmt\n{body}")


@pytest.mark.parametrize("separator", ",\t")
def test_sparks_escapes_are_read_when_named(tmp_path, separator):
    for seed in range(90):
        rows = awkward_rows(seed, 3)
        content = as_spark_does(NAMES[:3], rows, separator)
        assert read_file(tmp_path / "a.csv", content, block=seed + 1, quoting="backslash").rows == rows, seed


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("text", ['She said "no" twice.', '"Wait", he said.', 'It is 5"', '"', '5", or so', 'a\n"b"'])
@pytest.mark.parametrize("header", [None, ("src", "hyp")])
def test_one_of_sparks_escapes_stops_the_build(tmp_path, separator, text, header):
    rows = [["Well, no.", ""], [text, "x"], *[["Well, yes.", ""]] * 30]
    content = as_spark_does(["a", "b"] if header else NAMES[:2], rows, separator)
    path = tmp_path / ("a.csv" if separator == "," else "a.tsv")
    with pytest.raises(ConfigError, match=r"line 3.*--quoting backslash"):
        read_file(path, content, header=header)
    assert read_file(path, header=header, quoting="backslash").rows[-32:] == rows


def test_a_few_backslashes_among_plain_quotes_are_text(tmp_path):
    rows = [['Type \\" here', '{"a": "\\"b\\""}'], ['A "red" door', 'A 5" disk']]
    assert read_file(tmp_path / "a.tsv", table([NAMES[:2], *rows], "\t")).rows == rows


@pytest.mark.slow
@needs_published
def test_published_mqm_files_are_read_unaltered(tmp_path):
    ratings = PUBLISHED.parent / "ratings"
    with tarfile.open(next(ratings.glob("sxs_mqm*.tar.gz"))) as archive:
        (packed,) = (archive.extractfile(member).read() for member in archive if member.name.endswith(".tsv"))
    for content in (packed, (ratings / "mqm_ted_ende.tsv").read_bytes()):
        lines = content.decode().removesuffix("\n").split("\n")[1:]
        assert read_file(tmp_path / "a.tsv", content).rows == [line.split("\t") for line in lines]
