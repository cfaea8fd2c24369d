"""Made-up ratings, and files of them in each of the published formats."""

import csv
import json
from pathlib import Path

from pipeline import build
from tests.support import read_split

SOURCES = ["The ferry is late.", "She repairs old clocks.", "Snow covers the square.", "We sold the piano."]
OUTPUTS = {
    "alpha": [
        "Die Fähre ist spät.",
        "Sie repariert alte Uhren.",
        "Schnee deckt den Platz.",
        "Wir kauften das Klavier.",
    ],
    "beta": ["Das Fähre ist spät.", "Er repariert Uhren.", "Schnee 🌨 bedeckt das Quadrat.", "Wir verkauften es."],
}
REFERENCES = ["Die Fähre verspätet sich.", "Sie setzt alte Uhren instand.", "Der Platz ist verschneit.", "Verkauft."]
DOCUMENTS = ["harbour", "harbour", "winter", "winter"]


def error(system, segment, rater, target, category="No-error", severity="No-error", **others):
    """A record of an MQM file."""
    keys = {"system": system, "doc": f"doc{segment // 2}", "seg_id": segment, "rater": rater}
    return (
        keys | {"source": f"Source {segment}.", "target": target, "category": category, "severity": severity} | others
    )


def write_tsv(path, records):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [records[0].keys(), *(record.values() for record in records)]
    path.write_text("".join("\t".join(map(str, line)) + "\n" for line in lines))
    return path


def write_lines(path, lines):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def write_wmt_folder(folder="txt", pair="en-de"):
    write_lines(f"{folder}/sources/{pair}.txt", SOURCES)
    write_lines(f"{folder}/references/{pair}.refA.txt", REFERENCES)
    write_lines(f"{folder}/documents/{pair}.docs", [f"news\t{name}" for name in DOCUMENTS])
    for system, lines in OUTPUTS.items():
        write_lines(f"{folder}/system-outputs/{pair}/{system}.txt", lines)
    return folder


def esa(rater, system, line, score, errors=(), kind="TGT", doc=None, ended=2.0):
    """A record of Appraise's export. An error is its first position, its last and its severity."""
    spans = [{"start_i": first, "end_i": last, "severity": how, "error_type": None} for first, last, how in errors]
    return [
        rater,
        system,
        line,
        kind,
        "eng",
        "deu",
        score,
        doc or DOCUMENTS[line],
        False,
        json.dumps(spans),
        1.0,
        ended,
    ]


def write_esa(path, records):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows(records)
    return path


def built(inputs, **options):
    """The summary, and the rows by their system and segment."""
    summary = build(inputs, "out", **{"mode": "train", "input_format": "src", "keep_text": True, **options})
    rows = [row for split in summary["splits"] for row in read_split("out", split).to_pylist()]
    by_key = {(row["system"], int(row["segment_id"])): row for row in rows}
    assert len(by_key) == len(rows)
    counts = dict(summary["counts"])
    assert counts.pop("read") == sum(counts.values()) - counts["truncated"]
    ratings = dict(summary["ratings"])
    assert ratings.pop("read") == sum(ratings.values())
    return summary, by_key


def scores(rows, name="raw_score"):
    return {key: row[name] for key, row in rows.items()}


def marked(row):
    """The text and the severity of each of a row's spans."""
    return [(row["hyp"][span["start"] : span["end"]], span["severity"]) for span in row["spans"]]


def nonzero(counts):
    return {name: number for name, number in counts.items() if number}
