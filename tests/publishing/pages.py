"""Reads a report as text, and as a real browser lays it out."""

import html
import json
import os
import re
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
NOON = datetime(2030, 5, 6, 12, tzinfo=UTC)


def plain_text(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", re.sub("</?bdi[^>]*>", "", markup))).split())


def markup_of(page, section=None):
    """`page` is its text, or the folder that holds it."""
    page = (page / "report.html").read_text() if isinstance(page, Path) else page
    return re.search(f'<section id="{section}".*?</section>' if section else "<body>.*", page, re.DOTALL)[0]


def text_of(page, section=None):
    return plain_text(markup_of(page, section))


def table_of(page, section):
    """By each row's first cell, its others by their titles. A marked figure starts with "!"."""
    rows = {}
    for first, rest in re.findall("<tr><td>(.*?)</td>(.*?)</tr>", markup_of(page, section), re.DOTALL):
        cells = re.findall('<td data-title="(.*?)" class="(.*?)">(.*?)</td>', rest, re.DOTALL)
        rows[plain_text(first)] = {title: "!" * (tone == "far") + plain_text(cell) for title, tone, cell in cells}
    return rows


def in_a_browser(page, styles, probe, folder):
    """What the function `probe` gives for the page's document and window, in a frame of each style.

    The report allows no script, so a page around it does the looking.
    """
    script = f"""<script>onload = () => document.body.textContent = JSON.stringify(
      [...document.querySelectorAll("iframe")].map(frame => ({probe})(frame.contentDocument, frame.contentWindow)))
    </script>"""
    frames = "".join(f'<iframe style="{style}" srcdoc="{html.escape(page)}"></iframe>' for style in styles)
    (folder / "probe.html").write_text(f"<!doctype html><meta charset=utf-8>{script}{frames}", encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += [f"--user-data-dir={folder / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0), "--dump-dom"]
    dom = subprocess.check_output([CHROMIUM, *flags, (folder / "probe.html").as_uri()], text=True, timeout=120)
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))
