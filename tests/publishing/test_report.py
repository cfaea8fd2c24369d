"""report.html, as text and as a real browser lays it out."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import build
from pipeline.display import percent
from pipeline.publishing.report.histograms import length_histogram, score_histogram
from pipeline.publishing.report.page import render_report
from tests.support import triples, write_parquet
from transforms import GateError

HOSTILE = "<img src=x onerror=alert(1)>\"'<script>alert(2)<\\script>{{7*7}}"
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
OPTIONS = {"mode": "train", "split": "train=0.7,test=0.3", "max_len": 64, "quiet": True}


def text_of(page, section=None):
    page = re.search(f'<section id="{section}">.*?</section>' if section else "<body>.*", page, re.DOTALL)[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("report"), triples(80)
    for row in rows[:30]:
        row["lp"] = HOSTILE
    rows[3] |= {"hyp": f"</pre>{HOSTILE}{'w' * 200}", "src": " "}
    rows[5]["score"] = None
    write_parquet(folder / f"in/{HOSTILE}\x1b\u202e.parquet", rows)
    build(folder / "in", folder / "out", **OPTIONS)
    return folder / "out"


@pytest.fixture(scope="module")
def manifest(out):
    return json.loads((out / "manifest.json").read_text())


def test_it_tells_the_manifests_figures(out, manifest):
    page = (out / "report.html").read_text()
    assert "Published 78 of 80 rows written" in text_of(page)
    assert f"test {manifest['splits']['test']['rows']} " in text_of(page, "splits")
    assert "en-de 50 64.1%" in text_of(page, "pairs")
    assert "\\x1b\\u202e.parquet 80 78 2 2.5%" in text_of(page, "inputs")
    cut = manifest["stats"]["segments"]["src"]
    assert f"src 78 {cut['truncated']} {percent(cut['truncated'], 78)} {cut['removed']:,}" in text_of(
        page, "truncation"
    )
    assert "blank_text 1 of 80 rows" in text_of(page, "rejects")
    assert "no dataset here before" in text_of(page, "changes")
    assert sum(map(int, re.findall(r'<div title="[^"]*: (\d+) rows"', page))) == 2 * 78


def test_it_tells_what_changed(tmp_path):
    def changes(**options):
        build(tmp_path / "in", tmp_path / "out", **OPTIONS | options)
        return text_of((tmp_path / "out/report.html").read_text(), "changes")

    for seed, name in enumerate(["kept", "edited", "gone"]):
        write_parquet(tmp_path / f"in/{name}.parquet", triples(10, seed))
    changes()
    assert "Nothing changed" in changes()
    (tmp_path / "in/gone.parquet").rename(tmp_path / "in/new.parquet")
    write_parquet(tmp_path / "in/edited.parquet", triples(6, 7))
    told = changes(max_len=99).replace(f"{tmp_path}/in/", "")
    assert "read 30 26 −4" in told and "--max-len 64 99" in told
    assert "Inputs added 1 new.parquet Inputs changed 1 edited.parquet Inputs removed 1 gone.parquet" in told


@pytest.mark.parametrize("rows", [{"hyp": ["a"], "src": [" "]}, {"hyp": [], "src": []}])
def test_a_failed_gate_comes_first_even_with_no_rows(tmp_path, rows):
    with pytest.raises(GateError):
        build(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out", input_format="src", quiet=True)
    told = text_of((tmp_path / "out/.tercet/failed/report.html").read_text())
    assert told.index("Not published") < told.index("no valid row was found") < told.index("Rejected")


def test_its_size_has_a_bound(manifest):
    names = [f"{'folder/' * 20}{number}\udcff" for number in range(10_000)]
    counts = manifest["counts"]
    inputs = [{"name": name, "counts": counts | {"rejected": 77 * (name == names[9000])}} for name in names]
    pairs = dict.fromkeys(names, manifest["stats"]["pairs"]["en-de"])
    skipped = [{"name": name, "message": name} for name in names]
    huge = manifest | {"inputs": inputs, "warnings": names, "skipped": skipped, "notes": ["n" * 10**6]}
    page = render_report(huge | {"stats": manifest["stats"] | {"pairs": pairs}}, manifest, [])
    assert len(page.encode()) < 100_000
    assert "/9000\\udcff" in text_of(page, "inputs") and "And 9,960 more inputs" in text_of(page, "inputs")


@given(
    st.dictionaries(
        st.floats(allow_nan=False, allow_infinity=False).filter(lambda s: not 0 < abs(s) < 1e-3), st.integers(1, 99)
    )
)
def test_any_scores_fit_a_few_bars(scores):
    bars = score_histogram({repr(score): count for score, count in scores.items()})
    assert len(bars) <= 66 and sum(bar.rows for bar in bars) == sum(scores.values())


@given(st.dictionaries(st.integers(0, 5000), st.integers(1, 99)))
def test_any_lengths_fit_a_few_bars(lengths):
    bars = length_histogram({str(length * 8): count for length, count in lengths.items()}, 512)
    assert len(bars) <= 65 and sum(bar.rows for bar in bars) == sum(lengths.values())


def test_a_rate_is_never_rounded_to_none_or_all():
    assert [percent(part, 10**6) for part in (0, 1, 10**6 - 1, 10**6)] == ["0%", "<0.01%", "99.9%", "100%"]


# The report allows no script, so a page around it does the looking.
PROBE = """<script>
onload = () => document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(
  ({contentDocument: page, contentWindow: view}) => ({
    tags: [...new Set([...page.querySelectorAll("*")].map(element => element.localName))],
    attributes: [...new Set([...page.querySelectorAll("*")].flatMap(element => element.getAttributeNames()))],
    text: page.body.innerText,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    background: view.getComputedStyle(page.body).backgroundColor,
    tallest: Math.max(...[...page.querySelectorAll(".chart i")].map(bar => bar.offsetHeight)),
  })))</script>"""


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
def test_in_a_browser_text_stays_text_and_the_page_fits_a_phone(manifest, tmp_path):
    everywhere = {"warnings": [HOSTILE], "notes": [HOSTILE], "tokenizer": manifest["tokenizer"] | {"name": HOSTILE}}
    page = html.escape(render_report(manifest | everywhere, manifest | {"inputs": []}, [HOSTILE]))
    styles = ["width:1100px;color-scheme:light", "width:340px;color-scheme:dark"]
    frames = "".join(f'<iframe style="{style}" srcdoc="{page}"></iframe>' for style in styles)
    (tmp_path / "probe.html").write_text(f"<!doctype html><meta charset=utf-8>{PROBE}{frames}", encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0), "--dump-dom"]
    dom = subprocess.check_output([CHROMIUM, *flags, (tmp_path / "probe.html").as_uri()], text=True, timeout=120)
    desk, phone = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))
    for seen in (desk, phone):
        assert not {"script", "img", "link", "iframe"} & set(seen["tags"])
        assert not {"src", "href", "onerror"} & set(seen["attributes"])
        assert seen["text"].count(HOSTILE) >= 7
        assert seen["overflow"] == 0 and seen["tallest"] > 100
    assert desk["background"] != phone["background"]
