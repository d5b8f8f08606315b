"""A failure that the sandbox caused names its setting, and no other failure does."""

import sys

import pytest

from tests.runner.sandbox.machine import write

PYTHON = f"{sys.executable} -Bc"


@pytest.fixture(autouse=True)
def furnished(machine):
    for name in (".ssh/id_ed25519", ".ssh/my key", ".netrc", "notes/todo"):
        write(machine.account / name)
    write(machine.task("two").workspace / "work.txt")
    machine.environ |= {"DATABASE_URL": "postgres://db", "API_KEY": "key", "PWD": "/"}


@pytest.mark.parametrize(
    ("script", "subject", "setting"),
    [
        ("cat ~/.ssh/id_ed25519", "~/.ssh/id_ed25519", "`sandbox_read`"),
        ("cat ~/.ssh/'my key'", "~/.ssh/my key", "`sandbox_read`"),
        ("source ~/.ssh/'my key'", "~/.ssh/my key", "`sandbox_read`"),
        ("cat ~/.netrc", "~/.netrc", "`sandbox_read`"),
        (f"""{PYTHON} "open('$HOME/.netrc')" """, "~/.netrc", "`sandbox_read`"),
        ("touch ~/notes/new", "~/notes/new", "`sandbox_write`"),
        ("mkdir -p ~/.cache/tool", "~/.cache", "`sandbox_write`"),
        ("/bin/sh -c 'echo > ~/notes/todo'", "~/notes/todo", "`sandbox_write`"),
        (f"""{PYTHON} "open('$HOME/my notes', 'w')" """, "~/my notes", "`sandbox_write`"),
        ("git config --global a.b c", "~/.gitconfig", "`sandbox_write`"),
        ("git config a.b c", ".git/config", "No setting"),
        ("touch .git/hooks/pre-commit", ".git/hooks/pre-commit", "No setting"),
        ("cat ~/.config/imbridge/config.toml", "imbridge/config.toml", "No setting"),
        ("cat ../../two/workspace/work.txt", "two/workspace/work.txt", "No setting"),
        ("set -u; echo $DATABASE_URL", "DATABASE_URL", "`pass_env`"),
        ("echo ${DATABASE_URL:?}", "DATABASE_URL", "`pass_env`"),
        (f"""{PYTHON} "import os; os.environ['API_KEY']" """, "API_KEY", "`pass_env`"),
        ("echo 401 Unauthorized $API_KEY; false", "API_KEY", "`pass_env`"),
    ],
)
async def test_the_cause_and_its_setting_are_named(machine, script, subject, setting):
    ran = await machine.run(script)
    assert ran.status != 0
    assert f"{subject.replace('~', str(machine.account))}`" in str(ran.explanation), ran
    assert setting in ran.explanation


@pytest.mark.parametrize(
    "script",
    [
        "false",
        "no-such-tool",
        "cat missing.txt ~/missing.txt /tmp/missing.txt",
        "cat ~/.ssh/never-existed ~/.aws/credentials",
        "cat ~/notes/todo/below",
        "echo see ~/.ssh/id_ed25519 and DATABASE_URL; false",
        "touch own; chmod 0 own; cat own",
        "echo 'FAILED test_handles_a_read-only file system'; false",
        "echo 'cannot find a free name in /tmp'; false",
        'echo "config not found in $HOME or $(dirname $PWD)"; false',
        "set -u; echo $NEVER_SET",
        "set -u; echo $SLACK_BOT_TOKEN",
        "echo PWD is missing from LANG; false",
        "echo $API_KEY; false",
        "echo Could not resolve host: a.test; false",
        "echo 'To get started with GitHub CLI, please run:  gh auth login'; false",
        "printf 'No such file: \\0 \\xff %05000d'; false",
    ],
)
async def test_another_failure_is_not_blamed_on_the_sandbox(machine, script):
    ran = await machine.run(script)
    assert ran.status != 0
    assert ran.explanation is None


@pytest.mark.parametrize(
    ("complaint", "store"),
    [
        ("To get started with GitHub CLI, please run:  gh auth login", ".config/gh"),
        ('Unable to locate credentials. You can configure credentials by running "aws', ".aws"),
        ("The connection to the server localhost:8080 was refused - did you specify", ".kube"),
        ("git@example.org: Permission denied (publickey).", ".ssh"),
        ("error: gpg failed to sign the data", ".gnupg"),
    ],
)
async def test_a_tool_that_seems_logged_out_is_explained_until_its_login_is_handed_in(
    machine, complaint, store
):
    login = write(machine.account / store / "login")
    ran = await machine.run(f"echo '{complaint}'; false")
    assert f"`{login.parent}`" in ran.explanation
    assert "`sandbox_read`" in ran.explanation

    machine.enclose(sandbox_read=[login])
    assert (await machine.run(f"echo '{complaint}'; false")).explanation is None


async def test_without_a_sandbox_only_variables_are_kept_back(machine):
    machine.environ["GH_TOKEN"] = "token"
    machine.enclose(sandbox="off")
    assert "`GH_TOKEN`" in (await machine.run("echo run gh auth login; false")).explanation
    assert (await machine.run("echo ~/.netrc: Permission denied; false")).explanation is None


async def test_a_program_that_ignores_the_proxy_is_explained(machine):
    machine.enclose(allow_hosts=[])
    ran = await machine.run("echo ssh: Could not resolve hostname a.test; false")
    assert "`allow_hosts`" in ran.explanation
    assert (await machine.run("curl -sS localhost:1")).explanation is None
