import pytest

from imbridge.publish.description import Description, quoted, summary_from

PARTS = Description("SUMMARY", "CHECK", "ORIGIN")


@pytest.mark.parametrize(
    ("template", "filled"),
    [
        ("", "SUMMARY|CHECK"),
        ("Thanks!", "SUMMARY|Thanks!|CHECK"),
        ("# Summary\r\n\r\n# Test plan\r\n", "# Summary|SUMMARY|# Test plan|CHECK"),
        ("---\nname: x\n---\n## 改动说明", "## 改动说明|SUMMARY|CHECK"),
        (
            "## Type of change\n- [ ] Fix\n## Why",
            "SUMMARY|## Type of change\n- [ ] Fix|## Why|CHECK",
        ),
    ],
)
def test_each_part_goes_under_its_heading(template, filled):
    assert PARTS.filled_into(template).split("\n\n") == [*filled.split("|"), "---", "ORIGIN"]


def test_a_template_that_the_agent_has_filled_in_is_not_repeated():
    body = Description("## What\nA fix.", "CHECK", "ORIGIN").filled_into("## What\n## Notes")
    assert body == "## What\nA fix.\n\nCHECK\n\n---\n\nORIGIN"


def test_an_agents_words_ping_hide_and_load_nothing_and_its_code_is_kept():
    code = "`@cache` and\n```py\n@cache\nif a <b: pass\n```"
    text = summary_from(f"@team <!-- x --> ![a](https://example.org/a) a@example.org {code}")
    assert (
        text
        == f"@&#8288;team &lt;!-- x --> !&#8288;[a](https://example.org/a) a@example.org {code}"
    )


def test_a_request_cannot_end_its_quote():
    assert quoted("a\n```\n@team") == "````text\na\n```\n@team\n````"
