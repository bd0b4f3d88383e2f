"""The manual's commands and examples run, and it agrees with the code."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import sirenscale as ss
from sirenscale.study.load import bundled_studies

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("deploy/*.md")]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def shrink_bundled_studies(folder):
    """A file of a bundled study's name is taken before it, so the large ones run in a moment."""
    for name, path in bundled_studies().items():
        if name != "quickstart":
            text = re.sub(r"(?m)^realizations = \d+", "realizations = 8", path.read_text("utf-8"))
            (folder / name).write_text(re.sub(r"(?m)^count = \d+", "count = 2", text), "utf-8")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))],
    ids=lambda page: page.stem,
)
def test_a_page_runs_from_top_to_bottom(page, tmp_path):
    """A block whose first line is a comment with a file name is saved as that file."""
    shrink_bundled_studies(tmp_path)
    script = ["import subprocess, sirenscale"]
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if name := re.fullmatch(r"# ([\w-]+\.(?:toml|py|yaml|csv))", code.partition("\n")[0]):
            script.append(f"__import__('pathlib').Path({name[1]!r}).write_text({code!r}, 'utf-8')")
        elif language == "python":
            script.append(code)
        elif language == "sh":
            script.append(f"subprocess.run(['bash', '-euc', {code!r}], check=True)")
        elif language == "toml" and "[[los]]" in code:
            script.append(f"sirenscale.load_study(__import__('tomllib').loads({code!r}))")
    (tmp_path / "page.py").write_text("\n".join(script), "utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    result = subprocess.run(
        [sys.executable, "page.py"],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "PYTHONWARNINGS": "error"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr[-3000:]
    assert "Warning" not in result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text("utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", own).replace(" ", "-") for own in headings]


def keys(schema):
    tables = [schema, *schema["$defs"].values()]
    return {key: own for table in tables for key, own in table.get("properties", {}).items()}


def test_every_key_of_a_study_is_in_the_reference():
    reference = (ROOT / "docs" / "study-file.md").read_text("utf-8")
    assert not [
        key
        for key in keys(ss.Study.model_json_schema())
        if not re.search(rf"[`\[]{key}\b", reference)
    ]


def test_the_published_schema_is_current():
    """Renew it with: sirenscale schema > docs/study.schema.json"""

    def facts(schema):
        bounds = r'"(?:minimum|maximum|description|enum)": (?:"[^"]*"|\[[^]]*]|[-+.\de]+)'
        return {key: set(re.findall(bounds, json.dumps(own))) for key, own in keys(schema).items()}

    published = json.loads((ROOT / "docs" / "study.schema.json").read_text("utf-8"))
    assert facts(published) == facts(ss.Study.model_json_schema())
    assert '"maximum": 10000000' in facts(published)["realizations"]
