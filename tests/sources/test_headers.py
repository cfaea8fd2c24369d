import pytest

from tests.sources.reading import read_file
from transforms.errors import ConfigError

TABLE = "src,mt,ref,score\nRain.,Regen.,Es regnet.,1\n"
ROW = ["Rain.", "Regen.", "Es regnet.", "1"]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "above",
    [
        "Dew.,Tau.,Es taut.,\n",
        "Dew.,,Es taut.,1\n",
        "Dew.,Tau.,,\n",
        ",Tau.,,1\n",
        "Dew.,Tau.,Es taut.\n",
        "Dew.,Tau.,Es taut.,1,more\n",
        "Dew.,Tau.,Es taut.,n/a\n\n",
        "Dew.,Tau.,Es taut.,1\n,,,\nA title\n",
        '"Dew,\nagain.","Tau.\nWieder.",Es taut.,1\n',
        '"Dew.,Tau.,Es taut.,1\n',
        "#dew,#tau,#taut,1\n",
        "Dew.\tTau.\tEs taut.\t1\n",
        "Dew.,Tau.\n" * 6,
        "Dew.,Tau.,,\n" * 6 + "\n",
    ],
)
def test_data_above_a_header_stops_the_build(tmp_path, above, separator):
    with pytest.raises(ConfigError, match=r"line 1 above it looks like data.*--header"):
        read_file(tmp_path / "a.csv", (above + TABLE).replace(",", separator))


@pytest.mark.parametrize("content", ["a,b\nsrc,mt\n", "a,b\n\nsrc,mt\n", "a, b\nsrc, mt\n", "a, b\nsrc,mt\nc, d\n"])
def test_one_pair_above_a_header_of_two_columns_is_data(tmp_path, content):
    with pytest.raises(ConfigError, match="line 1 above it looks like data"):
        read_file(tmp_path / "a.csv", content)


@pytest.mark.parametrize(
    "above",
    [
        "Ratings\n",
        "Ratings,,,\n,,,\n",
        ",Ratings,,\n",
        "Ratings, round 2, May, 2024\n",
        '"Ratings,round,2",,,\n',
        "# made by hand\n# on a Monday\n" * 8,
        "Project,Weather\nDate,2024-05-01\n",
        "Project,Weather,,\nDate,2024-05-01,,\n,,,\n",
    ],
)
def test_titles_and_notes_are_skipped(tmp_path, above):
    assert read_file(tmp_path / "a.csv", above + TABLE).rows == [ROW]


def test_a_sorted_file_is_read_once_its_columns_are_named(tmp_path):
    result = read_file(tmp_path / "a.csv", "Dew.,Tau.,,\n" + TABLE, header=("src", "hyp", "ref", "score"))
    assert result.rows == [["Dew.", "Tau.", "", ""], None, ROW]


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("block", [None, 8])
@pytest.mark.parametrize(
    "header",
    [
        "mt,src,ref,score",
        "MT, Src ,REF,Score",
        "\ufefftarget,source,reference,score",
        '"mt","src","ref","score"',
        "score,ref,src,mt",
        "src,mt,ref,z_mean",
        "src,mt,score",
        "id,src,mt,ref,score",
        "mt,src",
        "src;mt;ref;score",
        "an index with a long name,a language pair with a long name,src,mt",
    ],
)
def test_a_second_header_with_other_columns_stops_the_build(tmp_path, header, separator, block):
    with pytest.raises(ConfigError, match="line 3 is a second header"):
        read_file(tmp_path / "a.csv", f"{TABLE}{header}\r\na,b,c,1\n".replace(",", separator), block=block)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("src,mt,ref\na,b,cmt,src,ref\nd,e,f\n", {}),
        ("src,mt,a,b\nid,lang,src,mt\n", {}),
        ("a,b\nmt,src\n", {"header": ("src", "hyp")}),
        ("Quelle,Übersetzung\nÜBERSETZUNG,quelle\n", {"columns": {"src": "Quelle", "hyp": "Übersetzung"}}),
        ("en,de\nmt,src\n", {"columns": {"src": "en", "hyp": "de"}}),
    ],
)
def test_a_second_header_is_found_wherever_its_names_are(tmp_path, content, options):
    with pytest.raises(ConfigError, match="line 2 is a second header"):
        read_file(tmp_path / "a.csv", content, **options)


@pytest.mark.parametrize(
    "header",
    ["SRC,Mt,Ref,SCORE", "source,target,reference,score", '\ufeff"src","mt","ref","score"', "src,mt,ref,score,"],
)
def test_the_same_header_in_another_spelling_is_a_reject(tmp_path, header):
    result = read_file(tmp_path / "a.csv", f"{TABLE}{header}\n{','.join(ROW)}\n")
    assert (result.rows, result.damage[1][1]) == ([ROW, None, ROW], "it repeats the header")


def test_rows_that_hold_column_names_are_rows(tmp_path):
    rows = [
        ["Rain.", "Regen.", "reference", "mt"],
        ["source", "Quelle", "a", "b"],
        ["the source", "the output", "", ""],
    ]
    content = "src,mt,system,kind\n" + "".join(",".join(row) + "\n" for row in rows)
    assert read_file(tmp_path / "a.csv", content).rows == rows
