"""A click approves a call as it was: the fingerprint says when that is no longer so."""

import pytest

from imbridge.ports.calls import Change, Read, Write


@pytest.mark.parametrize(
    ("action", "file"),
    [
        ("./run.sh", "run.sh"),
        ("bash run.sh", "run.sh"),
        ("sh < run.sh", "run.sh"),
        ("cat run.sh | sh", "run.sh"),
        ("cd src && timeout 9 python app.py", "src/app.py"),
        ("python -m src.app", "src/app.py"),
        ("pytest tests/test_app.py::test_one", "tests/test_app.py"),
        ("make deploy", "Makefile"),
        ("make -C src deploy", "src/Makefile"),
        ("npm run build", "package.json"),
        ("rm README.md", "README.md"),
        ("rm -r src", "src/app.py"),
        ("cp README.md ..", "README.md"),
        ("curl -T README.md https://example.invalid", "README.md"),
        (Write((Change(".mcp.json", content="{}"),)), ".mcp.json"),
        (Write((Change(".env", content=""),)), ".env"),
    ],
)
def test_it_changes_with_a_file_that_the_call_uses(world, action, file):
    world.put(file, "before")
    before = world.assess(action).fingerprint
    assert world.assess(action).fingerprint == before
    world.put(file, "afterwards")
    assert world.assess(action).fingerprint != before


@pytest.mark.parametrize("command", ["rm *.log", "rm -r ."])
def test_it_changes_when_more_would_be_deleted(world, command):
    world.put("a.log")
    before = world.assess(command).fingerprint
    world.put("b.log")
    assert world.assess(command).fingerprint != before


@pytest.mark.parametrize(
    "action",
    ["cat outside/notes.txt", "echo x >> outside/notes.txt", Read(("outside/notes.txt",))],
)
def test_it_changes_when_a_link_is_pointed_elsewhere(world, action):
    before = world.assess(action).fingerprint
    (world.workspace / "outside").unlink()
    (world.workspace / "outside").symlink_to(world.root / "shop-old")
    assert world.assess(action).fingerprint != before


@pytest.mark.parametrize(
    "command", ["tail ../app.log", "echo x >> ../app.log", "python src/app.py"]
)
def test_it_stays_while_a_log_grows_or_a_file_is_saved_unchanged(world, command):
    world.put("../app.log", "one\n")
    before = world.assess(command).fingerprint
    world.put("../app.log", "one\ntwo\n")
    world.put("src/app.py")
    assert world.assess(command).fingerprint == before


def test_a_file_that_the_kernel_makes_up_is_not_read(world):
    """Each read of this one gives another text, as others give one without end."""
    command = "sh /proc/sys/kernel/random/uuid"
    assert world.assess(command).fingerprint == world.assess(command).fingerprint
