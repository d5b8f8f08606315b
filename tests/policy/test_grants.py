"""What `Allow for this task` may be offered for."""

import pytest

from imbridge.gate.verdict import judge
from imbridge.ports.calls import Change, Fetch, Other, Write


@pytest.mark.parametrize(
    ("command", "grants"),
    [
        ("pytest -x tests | tail -5", {"pytest"}),
        ("/bin/zsh -lc 'timeout 60 pytest'", {"pytest"}),
        ("npm test -- --watch=false", {"npm test"}),
        ("npm run lint && cargo test --all", {"npm run lint", "cargo test"}),
        ("make test", {"make test"}),
        ("python -m pytest -q", {"python -m pytest"}),
        ("python manage.py test shop", {"python manage.py test"}),
        ("uv run --frozen pytest", {"uv run pytest"}),
        ("PYTHONPATH=src pytest", {"PYTHONPATH=src", "pytest"}),
        ("git add -A && git commit -m x", {"git add", "git commit"}),
    ],
)
def test_the_prefix_is_narrow(world, command, grants):
    assert set(world.verdict(command).grants) == grants


@pytest.mark.parametrize(
    "action",
    [
        "bash",
        "bash run.sh",
        "./bash -c ls",
        "source .venv/bin/activate",
        "env",
        "sudo pytest",
        "nohup pytest",
        "echo tests | xargs pytest",
        "uv run bash run.sh",
        "python",
        "python -c 'print(1)'",
        ".venv/bin/python -c 'print(1)'",
        "node -e 1",
        "eval pytest",
        "git push",
        "git commit -m x && git push",
        "git commit --amend",
        "git branch -D old",
        "rm README.md",
        "pytest; rm -r src",
        "npm run deploy",
        "pip install x",
        "pytest $ARGS",
        "pytest .env",
        "pytest > ../log",
        "cd .. && pytest",
        "frobnicate",
        Write((Change(".mcp.json", content="{}"),)),
        Fetch("https://example.invalid"),
        Other(),
    ],
)
def test_nothing_broad_or_final_can_be_granted(world, action):
    verdict = world.verdict(action)
    assert (verdict.action, verdict.grants) == ("ask", ())


@pytest.mark.parametrize("rule", [{}, {"approvals": 2}, {"exclude_requester": True}])
def test_what_a_rule_asks_for_cannot_be_granted(world, rule):
    verdict = world.verdict("pytest", rules=[{"command": "pytest", **rule}])
    assert (verdict.action, verdict.grants) == ("ask", ())


@pytest.mark.parametrize(
    ("granted", "covered", "others"),
    [
        (
            "./a.sh",
            ["./a.sh", "./a.sh x", "./a.sh --fast x"],
            ["./a.sh deploy", "./a.sh --anything deploy", "./a.sh --publish", "./b.sh"],
        ),
        ("./a.sh x", ["./a.sh x", "./a.sh x y"], ["./a.sh", "./a.sh y", "./a.sh x deploy"]),
        ("uv run a.py", ["uv run a.py x"], ["python a.py x"]),
        ("make", ["make"], ["make clean"]),
    ],
)
def test_a_grant_covers_what_its_card_says(world, granted, covered, others):
    held = world.verdict(granted).grants
    commands = covered + others
    verdicts = [judge(world.assess(line), "standard", [], held).action for line in commands]
    assert verdicts == ["allow"] * len(covered) + ["ask"] * len(others)
