"""report.html as a page: its figures, its bounds, and how a browser lays it out."""

import json
import re
from datetime import UTC, datetime

import pytest

from pipeline import build
from pipeline.display import percent
from pipeline.publishing.report.page import render_report
from tests.publishing.pages import NOON, in_a_browser, needs_chromium, text_of
from tests.support import triples, write_parquet
from transforms import GateError

HOSTILE = "<img src=x onerror=alert(1)>\"'<script>alert(2)<\\script>{{7*7}}"
OPTIONS = {"mode": "train", "split": "train=0.7,test=0.3", "max_len": 64, "quiet": True}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("report"), triples(80)
    for row in rows[:30]:
        row["lp"] = row["system"] = HOSTILE
    rows[3] |= {"hyp": f"</pre>{HOSTILE}{'w' * 200}", "src": " "}
    rows[5]["score"] = None
    write_parquet(folder / f"in/{HOSTILE}\x1b\u202e.parquet", rows)
    build(folder / "in", folder / "out", **OPTIONS)
    return folder / "out"


@pytest.fixture(scope="module")
def manifest(out):
    return json.loads((out / "manifest.json").read_text())


def test_it_tells_the_manifests_figures(out, manifest):
    assert "Published 78 of 80 rows written" in text_of(out)
    assert f"test {manifest['splits']['test']['rows']} " in text_of(out, "splits")
    assert "en-de 50 " in text_of(out, "pairs")
    assert "\\x1b\\u202e.parquet 80 78 2 2.5%" in text_of(out, "inputs")
    cut = manifest["stats"]["segments"]["src"]
    assert f"src 78 {cut['truncated']} {percent(cut['truncated'], 78)} {cut['removed']:,}" in text_of(out, "truncation")
    assert "Rejects blank_text 1, missing_label 1" in text_of(out, "rejects")
    assert "no dataset here before" in text_of(out, "changes")
    assert sum(map(int, re.findall(r'<div title="[^"]*: (\d+) rows"', (out / "report.html").read_text()))) == 2 * 78


def test_it_names_its_dataset_and_its_time_and_the_manifest_has_no_time(tmp_path):
    def when(page):
        found = re.search(f"{re.escape(str(out))} · (built|failed) (.{{19}}) UTC", text_of(page))
        return found[1], datetime.fromisoformat(found[2]).replace(tzinfo=UTC)

    source, out = write_parquet(tmp_path / "in.parquet", triples(6)), tmp_path / "out"
    started = datetime.now(UTC).replace(microsecond=0)
    build(source, out)
    verb, time = when(out)
    assert verb == "built" and started <= time <= datetime.now(UTC)
    assert f"{time:%Y-%m-%d}" not in (out / "manifest.json").read_text()
    with pytest.raises(GateError):
        build(source, out, min_rows=7)
    assert when(out) == (verb, time) and ".tercet/failed/report.html" in text_of(out)
    assert when(out / ".tercet/failed")[0] == "failed"


@pytest.mark.parametrize("rows", [{"hyp": ["a"], "src": [" "]}, {"hyp": [], "src": []}])
def test_a_failed_gate_comes_first_even_with_no_rows(tmp_path, rows):
    with pytest.raises(GateError):
        build(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out", input_format="src", quiet=True)
    told = text_of(tmp_path / "out/.tercet/failed")
    assert told.index("Not published") < told.index("no valid row was found") < told.index("Rejected")


def test_its_size_has_a_bound(manifest):
    names = [f"{'folder/' * 20}{number}\udcff" for number in range(10_000)]
    (one,) = manifest["inputs"]
    inputs = [
        one | {"name": name, "counts": one["counts"] | {"rejected": 77 * (name == names[9000])}} for name in names
    ]
    pairs = dict.fromkeys(names, manifest["stats"]["pairs"]["en-de"])
    skipped = [{"name": name, "message": name} for name in names]
    huge = manifest | {"inputs": inputs, "warnings": names, "skipped": skipped, "notes": ["n" * 10**6]}
    huge["stats"] = manifest["stats"] | {"pairs": pairs, "systems": {"en-de": pairs}}
    page = render_report(huge, manifest, [], "out", NOON)
    assert len(page.encode()) < 300_000
    assert "/9000\\udcff" in text_of(page, "inputs") and "And 9,960 more inputs" in text_of(page, "inputs")


def test_a_rate_is_never_rounded_to_none_or_all():
    assert [percent(part, 10**6) for part in (0, 1, 10**6 - 1, 10**6)] == ["0%", "<0.01%", "99.9%", "100%"]


PROBE = """(page, view) => {
  const all = selector => [...page.querySelectorAll(selector)]
  all("summary").forEach(summary => summary.click())
  return {
    tags: [...new Set(all("*").map(element => element.localName))],
    attributes: [...new Set(all("*").flatMap(element => element.getAttributeNames()))],
    text: page.body.innerText,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    background: view.getComputedStyle(page.body).backgroundColor,
    tallest: Math.max(...all(".chart i").map(bar => bar.offsetHeight)),
    pathWidth: page.querySelector("#inputs td").offsetWidth,
    scrolling: all(".scroll").filter(table => table.scrollWidth > table.clientWidth).length,
    barValues: all(".bars dd").filter(value => value.checkVisibility()).map(value => Number(value.innerText)),
  }
}"""


@needs_chromium
def test_in_a_browser_text_stays_text_and_the_page_fits_a_phone(manifest, tmp_path):
    everywhere = {"warnings": [HOSTILE], "notes": [HOSTILE], "tokenizer": manifest["tokenizer"] | {"name": HOSTILE}}
    page = render_report(manifest | everywhere, manifest | {"inputs": []}, [HOSTILE], HOSTILE, NOON)
    styles = ["width:1100px;color-scheme:light", "width:340px;color-scheme:dark"]
    desk, phone = in_a_browser(page, styles, PROBE, tmp_path)
    for seen in (desk, phone):
        assert not {"script", "img", "link", "iframe"} & set(seen["tags"])
        assert not {"src", "href", "onerror"} & set(seen["attributes"])
        assert seen["text"].count(HOSTILE) >= 10
        assert seen["overflow"] == 0 and seen["tallest"] > 100
        assert sum(seen["barValues"]) == 2 * 78
    assert phone["pathWidth"] > 270 and not phone["scrolling"]
    assert desk["background"] != phone["background"]
