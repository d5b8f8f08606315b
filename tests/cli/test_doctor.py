import asyncio
import subprocess
from contextlib import closing

import pytest
import tomlkit

from imbridge.common.values import Member
from imbridge.doctor.agents import started
from imbridge.ports.agent import Traits
from imbridge.store import Store
from tests.fakes.anthropic_mock import serve
from tests.fakes.platforms import PLATFORMS, fake_chat
from tests.owner import Owner
from tests.tools import agent_cli, need_bubblewrap

every_platform = pytest.mark.parametrize("chat", PLATFORMS, indirect=True)


@pytest.fixture
def owner(tmp_path):
    return Owner(tmp_path)


@pytest.fixture
async def chat(request):
    async with fake_chat(getattr(request, "param", "telegram")) as fake:
        yield fake


def configure(owner, chat=None, *, table=None, agents=None, **project):
    config = {"projects": {"shop": {"path": "~/shop", "agent": "shell", **project}}}
    if chat:
        config["chats"] = {chat.name: chat.settings() | (table or {})}
    owner.write(tomlkit.dumps(config | {"agents": agents or {}}))


async def doctor(owner, *flags):
    return await asyncio.to_thread(owner.run, "doctor", *flags)


def credentials(chat):
    return {k: v for k, v in chat.settings().items() if k.endswith(("token", "secret"))}


def claude(url, **env):
    env |= {"ANTHROPIC_BASE_URL": url, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    return {"claude": {"command": str(agent_cli("claude")), "env": env}}


@every_platform
async def test_a_working_setup_passes_and_shows_no_secret(owner, chat):
    configure(owner, chat)
    done = await doctor(owner)
    assert done.returncode == 0, done.stdout
    assert "signed in as" in done.stdout
    assert not chat.posted
    for secret in credentials(chat).values():
        assert secret not in done.stdout + done.stderr


@every_platform
@pytest.mark.one_of("chat")
async def test_wrong_credentials_fail_with_a_fix(owner, chat):
    wrong = {key: f"{value}x" for key, value in credentials(chat).items()}
    configure(owner, chat, table=wrong)
    done = await doctor(owner)
    assert done.returncode == 1
    assert f"imbridge init --chat {chat.name}" in done.stdout
    for secret in wrong.values():
        assert secret not in done.stdout + done.stderr


@pytest.mark.parametrize("chat", ["slack"], indirect=True)
async def test_a_missing_scope_is_named(owner, chat):
    chat.scopes.remove("chat:write")
    configure(owner, chat)
    done = await doctor(owner)
    assert done.returncode == 1
    assert "without the scope chat:write" in done.stdout


async def test_cards_that_nobody_could_decide_are_warnings(owner, chat):
    configure(owner, chat, table={"approvers": []})
    assert "nobody can approve" in (await doctor(owner)).stdout

    with closing(Store(owner.home)) as store:
        store.people.redeem(store.people.offer_code("approver", 60), Member("telegram", "7"))
    rules = [
        {"command": "make", "approvers": ["7"]},
        {"command": "git push", "approvers": [chat.sender]},
        {"command": "rm", "approvals": 2},
    ]
    configure(owner, chat, table={"approvers": [], "approvals_user": chat.sender}, rules=rules)
    done = await doctor(owner)
    assert done.returncode == 0
    assert "approvers: 0 listed, 1 paired" in done.stdout
    assert f"cards go to {chat.sender}, who is not an approver" in done.stdout
    assert "rule 1" not in done.stdout
    assert f"rule 2 names telegram:{chat.sender}, who is not" in done.stdout
    assert "rule 3 needs 2 approvals, but only 1" in done.stdout
    assert "`users`" not in done.stdout

    configure(owner, chat, users=[chat.sender])
    assert "no approver is among its `users`" in (await doctor(owner)).stdout


async def test_a_platform_that_cannot_be_reached(owner):
    async with fake_chat("telegram") as chat:
        configure(owner, chat)
    done = await doctor(owner)
    assert done.returncode == 1
    assert "Check the network" in done.stdout


async def test_open_files_and_an_account_with_keys_are_warnings(owner):
    configure(owner, sandbox="off")
    owner.home.config_file.chmod(0o644)
    for file in (".aws/credentials", ".ssh/authorized_keys", ".codex/auth.json"):
        (owner.account / file).parent.mkdir()
        (owner.account / file).touch()
    done = await doctor(owner)
    assert done.returncode == 0
    assert f"chmod 600 {owner.home.config_file}" in done.stdout
    assert "approved code: ~/.aws\n" in done.stdout
    assert "no sandbox" in done.stdout

    owner.home.config_file.chmod(0o666)
    assert (await doctor(owner)).returncode == 1


async def test_a_required_sandbox_that_cannot_start_fails(owner):
    configure(owner, sandbox="required")
    owner.install("bwrap", "echo 'No permissions to create a namespace' >&2; exit 1")
    done = await doctor(owner)
    assert done.returncode == 1
    assert "unprivileged user namespaces" in done.stdout


async def test_worktrees_need_a_repository(owner):
    configure(owner, workspace="worktree")
    assert "git init" in (await doctor(owner)).stdout
    subprocess.run(["git", "init", "-q"], cwd=owner.project, env=owner.env, check=True)
    assert "each task gets a git copy" in (await doctor(owner)).stdout


async def test_with_no_configuration_it_checks_the_terminal_chat(owner):
    done = await doctor(owner)
    assert done.returncode == 0
    assert "imbridge init" in done.stdout
    assert not owner.home.state.exists()


async def test_an_agent_that_is_not_installed(owner):
    configure(owner, agent="claude", agents={"claude": {"command": "no-such-claude"}})
    done = await doctor(owner)
    assert done.returncode == 1
    assert "`no-such-claude` is not installed" in done.stdout


async def test_an_ungated_agent_needs_the_opt_in(owner):
    configure(owner, agent="mine", agents={"mine": {"adapter": "acp", "command": "true"}})
    done = await doctor(owner)
    assert done.returncode == 1
    assert "allow_ungated = true" in done.stdout


async def test_the_real_claude_code_is_started_and_its_login_tried(owner):
    requests = []
    async with serve(on_request=requests.append) as url:
        configure(owner, agent="claude", agents=claude(url, ANTHROPIC_API_KEY="dummy-key"))
        done = await doctor(owner)
        assert done.returncode == 0, done.stdout
        assert "starts with the gate in force" in done.stdout
        assert "claude is logged in" in done.stdout
        assert requests

        configure(owner, agent="claude", agents=claude(url))
        done = await doctor(owner)
        assert done.returncode == 1
        assert "not logged in" in done.stdout.lower()


@pytest.mark.parametrize(
    ("version", "tested"), [("2.9.0", True), ("2.10.1", True), ("2.10.2", False), ("2.8.9", False)]
)
def test_a_version_outside_the_tested_range_is_a_warning(version, tested):
    finding = started("claude", version, Traits(True, tested_versions=("2.9.0", "2.10.1")))
    assert (finding.ok, finding.fatal) == (tested, tested)


@pytest.mark.parametrize(
    ("project", "line", "code"),
    [
        ({"setup": "echo ok > made", "check": "cat made"}, "ok    `cat made` passes in a copy", 0),
        ({"setup": "echo no index; false"}, "FAIL  `setup` fails in a copy:\n        no index", 1),
        ({"check": "pytest-none -q"}, "FAIL  the tests cannot run in a copy", 1),
        ({"check": "cat data.log"}, "Fix: `data.log` is not in the task's copy", 0),
        ({}, "warn  the tests cannot run in a copy", 0),
        ({"sandbox": "off"}, "may import the owner's code", 0),
    ],
)
async def test_it_tries_a_copy_and_says_when_the_tests_could_not_run(owner, project, line, code):
    need_bubblewrap()
    owner.sh("""
        git init -q; echo '*.log' > .gitignore; touch data.log setup.py conftest.py; git add -A
        git -c user.name=a -c user.email=a@b commit -qm a; mkdir .venv; touch .venv/pyvenv.cfg
    """)
    configure(owner, **project)
    done = await doctor(owner)
    assert line in done.stdout
    assert done.returncode == code
    assert not list(owner.home.tasks.iterdir())


async def test_an_mcp_server_that_exits_at_once_is_named(owner):
    need_bubblewrap()
    (owner.account / ".claude.json").write_text('{"mcpServers": {"tracker": {"command": "false"}}}')
    async with serve() as url:
        agents = claude(url, ANTHROPIC_API_KEY="dummy-key")
        agents["claude"]["mcp_servers"] = ["tracker"]
        configure(owner, agents=agents, agent="claude")
        said = (await doctor(owner)).stdout
    assert said.count("The MCP server `tracker` is not working") == 1
    assert "its model answers" in said
