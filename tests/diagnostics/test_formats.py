import re
from html import unescape

import pytest
from diagnostics.cubes import HOSTILE, make_cube
from markdown_it import MarkdownIt

import sirenscale as ss

LABELS = [*HOSTILE, "a|b", "*x* _y_ `z`", "[l](u)", "&amp;", "~~s~~", "50% {#1} ^2", "a\\", "--"]


@pytest.fixture(scope="module")
def table():
    return ss.summary(make_cube(los=LABELS, models={"far_off": (-3, 1)}, posteriors=False))


def test_markdown_shows_each_label_as_it_is(table):
    markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    page = markdown.render(ss.format_table(table, "markdown"))
    assert [unescape(cell) for cell in re.findall("<tr>\n<td>([^<]*)</td>", page)] == LABELS
    assert "| far_off |" in ss.format_table(table, "markdown")


def test_latex_has_no_command_or_special_character_from_a_label(table):
    lines = ss.format_table(table, "latex").splitlines()
    assert (lines[0], lines[-1]) == (r"\begin{tabular}{lrrlrrrrrrrrl}", r"\end{tabular}")
    for line in lines[4:-2]:
        label, *others = line.split(" & ")
        assert len(others) == len(table.columns) - 1
        bare = re.sub(r"\\[&%$#_{}]|\\text[a-z]+\{\}|\{[^{}\\]\}", "", label)
        assert re.fullmatch(r"[A-Za-z0-9 =+;()]*", bare), label
    assert r"$<1\times 10^{-9}$ & biased low" in lines[4]


def test_a_p_value_that_underflows_is_shown_as_a_bound(table):
    assert "<1e-09" in ss.format_table(table.assign(p_value=0.0))


def test_an_unknown_format_is_named(table):
    with pytest.raises(ss.InputError, match="Did you mean 'latex'"):
        ss.format_table(table, "LaTeX")
