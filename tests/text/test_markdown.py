import pytest

from imbridge.ports.split import plain
from imbridge.ports.text import Code, Paragraph, Span
from imbridge.text.markdown import parse


def spans(markdown):
    [paragraph] = parse(markdown).blocks
    return list(paragraph.spans)


def text_of(markdown):
    return "\n".join(map(plain, parse(markdown).blocks))


def test_inline_styles_nest():
    assert spans("a **b *c*** ~~d~~ `e*`\n[f](https://x.org)") == [
        Span("a "),
        Span("b ", bold=True),
        Span("c", bold=True, italic=True),
        Span(" "),
        Span("d", strike=True),
        Span(" "),
        Span("e*", code=True),
        Span("\n"),
        Span("f", link="https://x.org"),
    ]


def test_blocks_are_flat_and_know_where_they_stood():
    assert parse("# T\n> q\n\n3. a\n   - b\n\n     c\n3. ```py\n   x\n   ```\n9. z").blocks == (
        Paragraph((Span("T"),), heading=True),
        Paragraph((Span("q"),), quoted=True),
        Paragraph((Span("a"),), depth=1, marker="3."),
        Paragraph((Span("b"),), depth=2, marker="•"),
        Paragraph((Span("c"),), depth=2),
        Paragraph((Span("4."),), depth=1),
        Code("x", "py"),
        Paragraph((Span("z"),), depth=1, marker="9."),
    )


@pytest.mark.parametrize(
    ("markdown", "bold"),
    [
        ("请先**备份**再继续", ["备份"]),
        ("**备份。**再", ["备份。"]),
        ("请**“备份”**再", ["“备份”"]),
        ("**注意：**run it，**再**：**看**", ["注意：", "再", "看"]),
        ("见**`a.py`**文件", ["a.py"]),
    ],
)
def test_bold_needs_no_spaces_in_chinese(markdown, bold):
    assert [span.text for span in spans(markdown) if span.bold] == bold
    assert "*" not in text_of(markdown)


@pytest.mark.parametrize(
    "text",
    [
        "my_file.py and pkg/__init__.py",
        "中文_名_字 and 2 * 3 * 4 和 *.py",
        "<script>alert(1)</script> <!-- note -->",
        "[error]: timeout",
        "[x](javascript:alert(1))",
    ],
)
def test_what_only_looks_like_markup_stays_as_written(text):
    assert spans(text) == [Span(text)]


@pytest.mark.parametrize(
    ("markdown", "text", "links"),
    [
        ("![chart](https://x.org/a.png)", "chart", ["https://x.org/a.png"]),
        ("[](https://x.org)", "https://x.org", ["https://x.org"]),
        ('[a](https://x.org "more")', "a (more)", ["https://x.org"]),
        ("[tap](tg://user?id=1)", "tap (tg://user?id=1)", []),
        ("[notes](docs/笔记.md)", "notes (docs/笔记.md)", []),
        ("<me@x.org>", "me@x.org", []),
    ],
)
def test_only_web_addresses_become_links(markdown, text, links):
    assert text_of(markdown) == text
    assert [span.link for span in spans(markdown) if span.link] == links


def test_a_table_is_aligned_by_the_width_of_its_characters():
    assert parse("| k | v |\n|-|-|\n| 中文 | [a](https://x.org) |").blocks == (
        Code("k    | v\n---- | -----------------\n中文 | a (https://x.org)"),
    )


@pytest.mark.parametrize(
    "markdown",
    [
        "| a | b |\n|-|-|\n| c | `ls | kept` |",
        "> | a |\n> |-|\n> | c | kept |",
        "```py title=kept\nx\n```",
        "- " * 50 + "kept",
        "> " * 5000 + "kept",
        "*" * 20_000 + "kept" + "*" * 20_000,
        "[" * 5000 + "kept" + "](x)" * 5000,
        "![" * 500 + "kept" + "](x)" * 500,
        "word **b** " * 100_000 + "kept",
        "\ud83d kept",
    ],
    ids=lambda markdown: ascii(markdown[:12]),
)
def test_no_word_is_dropped(markdown):
    assert b"kept" in text_of(markdown).encode()


def test_one_long_cell_does_not_stretch_every_row():
    markdown = f"| {'x' * 20_000} | b |\n|-|-|\n" + "| a | b |\n" * 2000
    assert len(text_of(markdown)) < 5 * len(markdown)
