"""The report as Chromium shows and prints it."""

import html
import json
import os
import re
import shutil
import subprocess
import unicodedata

import pytest
import xarray as xr
from diagnostics.cubes import HOSTILE, make_cube, pixels
from pypdf import PdfReader

from sirenscale.report.page import render

# Appended to the page: uses it as a reader would, and leaves what it saw in the title.
PROBE = """<script>
addEventListener("load", () => {
  for (const part of document.querySelectorAll("details")) part.open = true;
  const table = document.querySelector("table");
  const rows = () => [...table.tBodies[0].rows].filter((row) => row.offsetHeight);
  const sort = (name) => {
    const heading = [...table.tHead.rows[0].cells].find((cell) => cell.textContent === name);
    heading.querySelector("button").click();
    return rows().map((row) => row.cells[heading.cellIndex].textContent);
  };
  const filter = (text) => {
    const input = document.querySelector("input");
    input.value = text;
    input.dispatchEvent(new Event("input"));
    return rows().length;
  };
  table.parentElement.scrollLeft = 10000;
  const label = [...rows()[0].cells].find((cell) => cell.offsetWidth);
  document.title = JSON.stringify({
    up: sort("bias").map(Number),
    down: sort("bias").map(Number),
    mixed: [...new Set(sort("z_max"))],
    filtered: ["100", "n_gw=1000 z_max=none", "_hidden 0.3 overconf", "nothing", ""].map(filter),
    width: innerWidth,
    overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    label: [label.getBoundingClientRect().left, label.textContent],
    images: [...document.images].map((image) => image.naturalWidth > 0),
    saved: [...document.querySelectorAll("a.save")].map((link) => link.href.split(";")[0]),
    cells: [...table.querySelectorAll("td")].map((cell) => cell.textContent),
    findings: document.querySelector("#findings").innerText,
  });
});
</script>"""


@pytest.fixture(scope="module")
def page():
    models = dict(zip(HOSTILE, [(0, 1), (-3, 1), (1, 1), (0, 2)], strict=True))
    cube = make_cube(
        los=pixels(2, "</script><b>"), n_gw=(100, 1000), models=models, posteriors=False
    )
    z_max = xr.DataArray(["0.3", "0.25", "none", "0.45", "0.125"], dims="z_max", name="z_max")
    return render(xr.concat([cube] * 5, z_max, data_vars="all"))


def browse(page, folder, *flags):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("chromium is not on PATH")
    (path := folder / "page.html").write_text(page, encoding="utf-8")
    quiet = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync"
    quiet += " --disable-background-networking --disable-component-update"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        quiet += " --no-sandbox"
    profile = f"--user-data-dir={folder / 'profile'}"
    command = [chromium, *quiet.split(), profile, *flags, path.as_uri()]
    return subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()


@pytest.mark.parametrize("width", [1400, 500])
def test_a_reader_can_sort_filter_scroll_and_save(page, width, tmp_path):
    probed = page.replace("</body>", f"{PROBE}</body>")
    dom = browse(probed, tmp_path, "--dump-dom", f"--window-size={width},900")
    seen = json.loads(html.unescape(re.search("<title>(.*?)</title>", dom)[1]))

    assert (seen["width"], seen["overflow"]) == (width, 0)
    assert seen["images"] == [True] * 5
    assert seen["saved"] == ["data:image/svg+xml"] * 5 + ["data:application/toml"]
    assert seen["up"] == sorted(seen["up"]) == seen["down"][::-1]
    assert seen["mixed"] == ["0.125", "0.25", "0.3", "0.45", "none"]
    assert seen["filtered"] == [20, 4, 2, 0, 40]
    assert all(label in seen["cells"] and label in seen["findings"] for label in HOSTILE)
    left, text = seen["label"]
    assert left >= 0
    assert len(text.split(", ")) == (3 if width == 500 else 1)


def test_every_column_is_on_every_printed_page_of_a_table(page, tmp_path):
    browse(page, tmp_path, f"--print-to-pdf={tmp_path / 'page.pdf'}", "--no-pdf-header-footer")
    sheets = PdfReader(tmp_path / "page.pdf").pages
    assert round(sheets[0].mediabox.width) == 595  # A4, in points
    texts = [
        re.sub(r"\s", "", unicodedata.normalize("NFKC", sheet.extract_text())) for sheet in sheets
    ]
    with_rows = [text for text in texts if "</script><b>/00" in text and "<1e-09" in text]
    assert len(with_rows) > 1
    header = "los n_gw f_rate z_max verdict n bias error in % in widths width rank 68% 90% p"
    assert all(header.replace(" ", "") in text for text in with_rows)
    assert sum(text.count("<1e-09") for text in texts) == page.count(">&lt;1e-09<")
