"""The subjects of the bridge's own commits, and the names of tasks' branches."""

import subprocess

import pytest

from imbridge.common.branch_names import branch_name, is_branch_name, template_mistakes
from imbridge.common.values import Member
from imbridge.runner.workspace.subjects import StagedFile, describe, in_style
from imbridge.turn.commits import requested_by, split_proposal, without_proposal


def files(listing):
    return [StagedFile(*each.split(":")) for each in listing.split()]


@pytest.mark.parametrize(
    ("listing", "subject"),
    [
        ("M:src/cart.py", "Update cart.py"),
        ("A:a.py A:b.py A:c.py", "Add a.py, b.py and c.py"),
        ("D:a.py M:b.py", "Update a.py and b.py"),
        ("R:new.py:old.py", "Rename old.py to new.py"),
        ("R:lib/a.py:a.py", "Move a.py"),
        ("D:src/ui/a/index.js D:src/ui/b/index.js", "Remove 2 files in ui"),
        (f"M:{'x' * 80}", "Update 1 file"),
    ],
)
def test_a_change_is_described_by_its_files(listing, subject):
    assert describe(files(listing)) == subject


@pytest.mark.parametrize(
    ("usual", "subject", "path", "styled"),
    [
        ("Add a cart", "round prices.", "a.py", "Round prices"),
        ("add a cart.", "Round prices", "a.py", "round prices."),
        ("add a cart", "API keys expire", "a.py", "API keys expire"),
        ("feat(ui): add a cart", "Add coupons", "a.py", "feat: add coupons"),
        ("fix: Round down", "Update a.md", "docs/a.md", "docs: Update a.md"),
        ("fix: round down", "perf(db)!: drop it", "a.py", "perf(db)!: drop it"),
        ("net/http: add a cart", "Round prices", "src/cart/a.go", "cart: round prices"),
        ("[PROJ-1] Add a cart", "Round prices", "a.py", "[PROJ-7] Round prices"),
        ("OPS-1: Add a cart", "Round prices", "a.py", "Round prices"),
    ],
)
def test_a_subject_follows_most_of_the_log(usual, subject, path, styled):
    log = [usual, usual, "WIP"]
    assert in_style(subject, log, files(f"M:{path}"), "UTF-8, see proj-7") == styled
    assert in_style(subject, log[:2], files(f"M:{path}"), "") == subject.removesuffix(".")


def test_a_name_gives_no_orders_in_a_trailer():
    member = Member("slack", "U1", "Ada [skip ci] #1 @all")
    assert requested_by(member) == "Requested-by: Ada skip ci 1 all (slack:U1)"


def test_only_the_end_of_an_answer_proposes_a_message():
    assert split_proposal("Done.\n`<commit>Round\n\nWhy.</commit>`\n") == ("Done.", "Round\n\nWhy.")
    prose = "Run git show <commit>, or write <commit>x</commit> there."
    assert split_proposal(prose) == (prose, "")
    assert without_proposal("Done. <commit>Round</co") == "Done. "


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("Fix the café's menu: https://example.org/a?b=1", "ada-l/fix-the-cafes-menu"),
        ("../.. -rf @{1} a.lock", "ada-l/rf-1-a-lock"),
        ("修复购物车", "ada-l/5tx5c"),
        ("elephant " * 9, "ada-l/elephant-elephant-elephant-elephant"),
    ],
)
def test_any_title_gives_a_branch_name(title, name):
    fields = {"task": "5tx5c", "title": title, "user": "Ada L.", "project": "shop"}
    assert branch_name("{user}/{slug}", **fields) == name


@pytest.mark.parametrize(
    "template", ["", "main", "{user}", "{title}", "{task", "{task.x}", "{task!r}", "a b/{task}"]
)
def test_a_template_that_cannot_work_is_a_mistake(template):
    assert list(template_mistakes(template))


def test_branch_names_are_those_that_git_accepts(tmp_path):
    names = "a/b 修复 v1.2 a@b -a a..b a/.b a.lock a.lock/b a/ /a a//b a. a~ a:b a* a@{b HEAD a\\b"
    for name in (*names.split(), "a b", "a\nb"):
        asked = ["git", "check-ref-format", "--branch", name]
        refused = subprocess.run(asked, cwd=tmp_path, capture_output=True, check=False).returncode
        assert is_branch_name(name) == (not refused), name
