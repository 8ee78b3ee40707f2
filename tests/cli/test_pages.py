"""Users' text stays whole, and stays text."""

import html
import re

import pytest
from markdown_it import MarkdownIt

from resalg._cli.pages import MarkdownPage, Page

LONG = "-".join(["a-very-long-name"] * 8)


@pytest.mark.parametrize(
    "text",
    [
        "*a* __b__ `c` ~~d~~",
        "[a](http://b) ![c](d) <img src=x> &amp;",
        "a | b \\| c\\",
        "# a #",
        "1. a",
        "- a",
        "---",
        "> a",
    ],
)
def test_markdown_shows_text_as_it_is(text, capsys):
    page = MarkdownPage()
    page.heading(text)
    page.line(text)
    page.table(["name", "n"], [[text, "1"]])
    page.line(text)
    rendered = MarkdownIt().enable(["table", "strikethrough"]).render(capsys.readouterr().out)
    shown = re.findall(r"<(?:h3|li|td)>(.*)</", rendered)
    assert shown == [html.escape(text, quote=False)] * 4


def test_markdown_mentions_nobody_and_links_nothing(capsys):
    MarkdownPage().line("@team #12 :tada: http://a www.b $x$\nnext")
    assert capsys.readouterr().out == (
        r"- \@team \#12 \:tada: http\://a www\.b \$x\$\\nnext" + "\n"
    )


def test_a_page_splits_no_name_and_no_amount(capsys):
    page = Page()
    page.heading(f"about {LONG}")
    page.line(f"{'x' * 74} 1.5 GiB {LONG}")
    page.table(["name", "mem", "note"], [[LONG, "1.5 GiB", ""], ["b", "1 GiB", "x"]])
    out = capsys.readouterr().out
    assert (out.count(LONG), out.count("1.5 GiB")) == (3, 2) and " \n" not in out
