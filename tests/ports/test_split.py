import random

from imbridge.ports.split import plain, split
from imbridge.ports.text import Code, Document, Paragraph, Span


def text_of(document):
    return "".join(map(plain, document.blocks))


def at_most(characters):
    return lambda document: len(text_of(document)) <= characters


def characters(document):
    """Each character with its style."""
    return [
        (character, isinstance(block, Code) or span.bold)
        for block in document.blocks
        for span in (block.spans if isinstance(block, Paragraph) else [block])
        for character in span.text
    ]


def test_blocks_stay_whole_where_they_fit():
    a, b, c = Code("aaaa"), Paragraph((Span("bbbb"),)), Code("cccc")
    assert split(Document((a, b, c)), at_most(9)) == [Document((a, b)), Document((c,))]


def test_empty_blocks_are_left_out():
    assert split(Document((Code(""), Paragraph(()))), at_most(9)) == []
    assert split(Document((Paragraph(()), Code("a"))), at_most(9)) == [Document((Code("a"),))]


def test_code_is_cut_at_a_line_and_keeps_its_syntax():
    parts = split(Document((Code("one two\nthree four\nfive", "py"),)), at_most(12))
    assert [part.blocks for part in parts] == [
        (Code(text, "py"),) for text in ("one two\n", "three four\n", "five")
    ]


def test_only_the_start_of_an_item_has_its_marker():
    item = Paragraph((Span("先备份数据。再继续运行"),), depth=1, marker="3.")
    parts = split(Document((item,)), at_most(8))
    assert [(text_of(part), part.blocks[0].marker) for part in parts] == [
        ("先备份数据。", "3."),
        ("再继续运行", ""),
    ]


def test_every_character_keeps_its_place_and_style():
    chance = random.Random(1)

    def text():
        return "".join(chance.choices("ab \n中", k=chance.choice([0, 1, 5, 80])))

    def block():
        spans = tuple(Span(text(), bold=chance.random() < 0.5) for _ in range(chance.randint(0, 5)))
        return chance.choice([Code(text()), Paragraph(spans)])

    for _ in range(300):
        document = Document(tuple(block() for _ in range(chance.randint(0, 8))))
        fits = at_most(chance.randint(1, 100))
        parts = split(document, fits)
        assert all(map(fits, parts))
        assert [c for part in parts for c in characters(part)] == characters(document)


def test_the_work_grows_in_step_with_the_text():
    def work(document):
        measured = []

        def fits(part):
            measured.append(len(text_of(part)))
            return measured[-1] <= 1000

        split(document, fits)
        return sum(measured) / len(text_of(document))

    word = Span("word ")
    assert work(Document((Code("x" * 1_000_000),))) < 20
    assert work(Document((Paragraph((word,) * 20_000),))) < 20
    assert work(Document((Paragraph((word,)),) * 20_000)) < 20
