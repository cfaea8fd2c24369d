"""report.html: one self-contained page about a build."""

import html
import json
from collections.abc import Mapping, Sequence
from typing import Any


def render_report(manifest: Mapping[str, Any], previous: Mapping[str, Any] | None, failed_gates: Sequence[str]) -> str:
    return f"<!doctype html><title>tercet</title><pre>{html.escape(json.dumps(manifest['counts'], indent=1))}</pre>"
