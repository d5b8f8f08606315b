"""`imbridge init` in scripts. `e2e/test_owner_first_run.py` takes it through a terminal."""

import asyncio
import re
import shutil
import stat
import sys
import tomllib

import pytest

from imbridge.config.load import load_config
from tests.adapters.agents.rig import write_files
from tests.fakes.telegram import TOKEN, FakeTelegram
from tests.owner import Owner
from tests.tools import need_bubblewrap, need_programs

VARIABLE = "IMBRIDGE_CHATS__TELEGRAM__TOKEN"


@pytest.fixture
def owner(tmp_path):
    owner = Owner(tmp_path)
    owner.env[VARIABLE] = TOKEN
    return owner


@pytest.fixture
async def telegram():
    async with FakeTelegram() as fake:
        yield fake


@pytest.fixture
def init(owner, telegram):
    async def init(*flags):
        usual = ["--yes", "--chat", "Telegram", "--set", f"api_url={telegram.url}"]
        done = await asyncio.to_thread(owner.run, "init", *usual, *flags)
        assert TOKEN not in done.stdout + done.stderr
        return done

    return init


async def test_it_proposes_contained_and_the_hosts_of_the_projects_own_tools(owner, init):
    need_bubblewrap()
    need_programs("npm", "go")
    owner.link(shutil.which("npm"), shutil.which("go"))
    owner.install("python3", f'exec {sys.executable} "$@"')
    owner.env |= {"GOPROXY": "https://go.example,direct", "GOSUMDB": "off"}
    owner.env["PIP_INDEX_URL"] = "https://me:made-up@pip.example:8443/simple"
    files = {
        ".npmrc": "registry=https://npm.example/\n@acme:registry=http://localhost:4873/",
        "package.json": '{"homepage": "https://docs.example"}',
        "package-lock.json": '"resolved": "git+https://git.example/a",\n"url": "https://no.example"',
        "uv.lock": '\ufeffsdist = { url = "https://files.example/a.tgz" }\r\n',
        "pyproject.toml": '[project.urls]\nhome = "https://home.example"',
        "go.mod": "module shop",
    }
    write_files(owner.project, files)
    owner.sh("git init -q")
    await init()
    project = load_config(owner.home, {}).projects["shop"]
    assert project.level == "contained"
    hosts = {"files.example", "go.example", "localhost:4873", "npm.example", "pip.example:8443"}
    assert {host for host in project.allow_hosts if re.search("example|local", host)} == hosts


@pytest.mark.parametrize(
    ("git", "flags", "level", "said"),
    [
        ("true", (), "standard", "needs a copy"),
        ("true", ("--level", "contained"), None, "needs a copy"),
        ("git init -q", ("--level", "Trusted"), "trusted", ""),
        ("git init -q", ("--hosts", "a.example, b.example"), "contained", ""),
        ("git init -q", ("--hosts", "localhost"), None, "needs a port"),
    ],
)
async def test_the_level_can_be_chosen_and_is_refused_where_it_cannot_work(
    owner, init, git, flags, level, said
):
    need_bubblewrap()
    owner.sh(git)
    done = await init(*flags)
    assert said in done.stdout + done.stderr
    written = owner.home.config_file.exists() and load_config(owner.home, {}).projects["shop"]
    assert (written.level if written else None) == level


async def test_a_script_gets_a_private_commented_configuration(owner, init):
    owner.install("codex", "")
    done = await init("--set", "approvers=1002, 1003")
    assert done.returncode == 0, done.stderr
    assert "signed in as @demo_bot" in done.stdout
    assert "imbridge connect" in done.stdout

    config = load_config(owner.home, {})
    assert config.chat_secrets == (TOKEN,)
    assert config.chats["telegram"].approvers == ("1002", "1003")
    assert config.chats["telegram"].senders == ()
    assert (config.projects["shop"].path, config.projects["shop"].agent) == (owner.project, "codex")
    assert stat.S_IMODE(owner.home.config_file.stat().st_mode) == 0o600
    assert "senders = [] # may give the agent work" in owner.home.config_file.read_text()


@pytest.mark.parametrize(
    ("files", "setup", "check"),
    [
        (
            {"pyproject.toml": "[tool.pytest]", "uv.lock": ""},
            "uv sync --inexact",
            "uv run pytest -q",
        ),
        ({"pyproject.toml": "[tool.poetry]\npytest"}, "poetry install", "poetry run pytest -q"),
        ({"setup.py": "", "uv.lock": "pytest", ".venv/pyvenv.cfg": ""}, "", ".venv/bin/pytest -q"),
        ({"setup.py": "", "uv.lock": "", ".venv/pyvenv.cfg": "uv = 0.9"}, "uv sync --inexact", ""),
        (
            {"package.json": '\ufeff{"scripts": {"test": "tape"}}\r\n', "pnpm-lock.yaml": ""},
            "pnpm install --frozen-lockfile",
            "pnpm test",
        ),
        ({"package.json": "{}"}, "npm install --no-save", ""),
        ({"package.json": "[", "go.mod": ""}, "", "go test ./..."),
        ({}, "", ""),
    ],
)
async def test_it_proposes_setup_and_check_from_the_projects_files(
    owner, init, files, setup, check
):
    owner.sh("git init -q")
    write_files(owner.project, files)
    await init()
    project = load_config(owner.home, {}).projects["shop"]
    assert (project.setup, project.check) == (setup, check)


async def test_a_folder_of_a_monorepo_gets_copies_and_a_proposal_can_be_declined(owner, init):
    owner.sh("git init -q; mkdir cart; echo {} > cart/package.json")
    await init("--project", "cart", "--setup", "none", "--check", "make test")
    project = load_config(owner.home, {}).projects["cart"]
    assert (project.workspace, project.setup, project.check) == ("worktree", "", "make test")


async def test_with_no_agent_installed_it_says_how_to_add_one(owner, init):
    assert "No coding agent is on PATH" in (await init()).stdout
    assert load_config(owner.home, {}).projects["shop"].agent == "shell"


@pytest.mark.parametrize("place", ["dotenv", "file"])
async def test_secrets_can_stay_out_of_the_configuration(owner, init, place):
    assert (await init("--secrets", place)).returncode == 0
    assert TOKEN not in owner.home.config_file.read_text()
    config = load_config(owner.home, {})
    assert config.chat_secrets == (TOKEN,)
    assert [stat.S_IMODE(file.stat().st_mode) for file in config.secret_files] == [0o600]


async def test_secrets_can_stay_in_the_environment(owner, init):
    assert (await init("--secrets", "env")).returncode == 0
    assert f'token = {{env = "{VARIABLE}"}}' in owner.home.config_file.read_text()


async def test_running_it_again_replaces_the_token_and_keeps_the_rest(owner, init):
    owner.write(
        '\ufeff# Ours\r\n[chats.Telegram]\r\ntoken = "1:old"\r\napprovers = 7 # Ada\r\n\r\n'
        '[projects.web]\r\npath = "../shop"\r\nlevel = "read-only"\r\n'
    )
    assert (await init()).returncode == 0
    text = owner.home.config_file.read_text()
    assert "# Ours" in text
    assert "approvers = 7 # Ada" in text
    assert tomllib.loads(text)["projects"] == {"web": {"path": "../shop", "level": "read-only"}}
    assert load_config(owner.home, {}).chat_secrets == (TOKEN,)


async def test_a_second_chat_joins_the_first(owner, init):
    owner.write(
        '[chats.dingtalk]\nclient_id = "ding"\nclient_secret = "secret"\n'
        '[projects.web]\npath = "../shop"'
    )
    assert (await init()).returncode == 0
    assert list(load_config(owner.home, {}).chats) == ["dingtalk", "telegram"]


async def test_a_further_project_joins_the_first_and_leaves_the_bot_alone(owner, init):
    await init()
    before = owner.home.config_file.read_text()
    (other := owner.account / "other/Shop").mkdir(parents=True)
    (other / "go.mod").touch()
    done = owner.run("init", "--yes", "--project", other)
    assert "project Shop-2: TEXT" in done.stdout, done.stderr
    assert "Keeping shop, Shop-2." in (await init("--project", other)).stdout
    assert owner.home.config_file.read_text().startswith(before)
    added = load_config(owner.home, {}).projects["Shop-2"]
    assert (added.path, added.check) == (other, "go test ./...")


@pytest.mark.parametrize(("flags", "base"), [((), "origin/trunk"), (("--base", "None"), "")])
async def test_it_proposes_the_remotes_default_branch_as_the_base(owner, init, flags, base):
    owner.sh("""
        git init -qb trunk ../hub; cd ../hub
        git -c user.name=A -c user.email=a@example.org commit -qm first --allow-empty
        git branch main; git clone -q . ../shop
    """)
    await init("--level", "standard", *flags)
    assert load_config(owner.home, {}).projects["shop"].base == base


async def test_a_folder_of_any_name_is_a_project(owner, init):
    folder = owner.account / 'my "shop" v1.2 商店'
    folder.mkdir()
    assert (await init("--project", folder)).returncode == 0
    assert load_config(owner.home, {}).projects[folder.name].path == folder


@pytest.mark.parametrize(
    ("token", "flags", "code", "message"),
    [
        ("7000001:wrong", [], 78, "token"),
        ("", [], 2, VARIABLE),
        (TOKEN, ["--project", "~/gone"], 78, "gone does not exist"),
        (TOKEN, ["--project", "~"], 78, "cannot be a project"),
        (TOKEN, ["--agent", "pty"], 78, "claude"),
        (TOKEN, ["--set", "aprovers=1"], 2, "Did you mean `approvers`?"),
        (TOKEN, ["--set", "approvers=@ada"], 78, "user name"),
        (TOKEN, ["--secrets", "keyring"], 78, "keyring is locked or missing"),
    ],
)
async def test_a_failure_is_explained_and_writes_nothing(owner, init, token, flags, code, message):
    owner.env[VARIABLE] = token
    done = await init(*flags)
    assert done.returncode == code
    assert message in done.stderr
    assert not owner.home.config_file.exists()
