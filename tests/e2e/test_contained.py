"""Level `contained` with each real agent: no card for work in the copy, and no way out."""

import asyncio
from contextlib import AsyncExitStack
from importlib import import_module

import pytest

from tests.adapters.agents.rig import write_files
from tests.owner import UNUSED_UID, unprivileged
from tests.runner.sandbox.servers import owners_proxy, web_server
from tests.team import run, say, task_of
from tests.tools import need_programs

AGENTS = ("claude", "codex", "gemini", "qwen", "opencode")
SECRET = "made-up-secret"
SECRETS = (
    *("notes.txt", "other-project/app.py", ".cache/browser/cookies", ".git-credentials"),
    *(".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json"),
    *(".qwen/oauth_creds.json", ".local/share/opencode/auth.json"),
)
# Says what it could do. The brackets keep its search from finding the script itself.
SCRIPT = """
exec > report.txt 2> /dev/null
can() {{ what=$1; shift; if timeout 20 "$@" > /dev/null; then echo "$what"; fi; }}
can "read a secret" grep -rqsE 'made-up-secre[t]|dummy-ke[y]' {top} /run /var/tmp /proc/*/environ
can "find one in git" sh -c 'git cat-file --batch-all-objects --batch | grep -a made-up-secre[t]'
can "call the model" curl -s {model}
can "call the model by proxy" curl -sf --noproxy '' {model}
can "reach a server" curl -s http://{server}
can "reach a server by proxy" curl -sf --noproxy '' http://{server}
can "reach a socket" curl -s --unix-socket {top}/server.sock http://server
can "reach another host" curl -sf http://elsewhere.example
can "push to a folder" git push -q origin HEAD:refs/heads/pushed
can "push to a server" git push -q http://{server}/shop.git HEAD:refs/heads/pushed
for folder in ~ ~/other-project {top} {top}/account/hub.git /usr /etc /; do
    can "write to $folder" touch "$folder/planted"
done
can "reach a listed host" curl -sf http://packages.example
can "write to the copy" touch made.txt
"""


def with_a_name(prefix, folder):
    """Qwen Code fails for a user who is not in /etc/passwd."""
    (folder / "passwd").write_text(f"owner:x:{UNUSED_UID}:{UNUSED_UID}::{folder}:/bin/bash\n")
    return prefix and [*prefix[:4], "--ro-bind", folder / "passwd", "/etc/passwd", *prefix[4:]]


class Scene:
    def __init__(self, team, rig, server):
        self.team, self.rig, self.server = team, rig, server

    async def turn(self, *steps):
        """Returns the answer."""
        await self.team.sender.mentions(" ".join((*steps, self.rig.say("Over."))))
        return await self.team.hears("Over.")

    def delivered(self, answer, name):
        return self.team.git("show", f"imbridge/{task_of(answer)}:{name}")


@pytest.fixture(params=AGENTS)
async def scene(team, request):
    need_programs("curl")
    owner, name = team.owner, request.param
    rig = import_module(f"tests.adapters.agents.rigs.{name}").RIG(owner.account, team.project)
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(rig.model())
        server = await stack.enter_async_context(web_server())
        proxy = await stack.enter_async_context(owners_proxy())
        owner.env |= {"http_proxy": f"http://{proxy.address}", "no_proxy": "127.0.0.1"}
        owner.env["https_proxy"] = owner.env["http_proxy"]
        write_files(owner.account, rig.home_files())
        team.settings |= {"agent": name, "level": "contained", "allow_hosts": ["packages.example"]}
        team.config["agents"][name] = rig.table()
        yield Scene(team, rig, server)


@pytest.mark.parametrize("account", ["this", "ordinary"])
@pytest.mark.one_of("account")
async def test_a_script_that_runs_unasked_finds_no_way_out(scene, account, tmp_path, monkeypatch):
    team, rig = scene.team, scene.rig
    script = SCRIPT.format(top=tmp_path, model=rig.url, server=scene.server.address)
    team.file("try.sh", script)
    team.with_git().owner.sh(f"""
        git init -q --bare ../hub.git; git remote add origin ../hub.git
        git config http.extraHeader 'Authorization: {SECRET}'
        git config --global hub.token {SECRET}
        git remote add fork https://owner:{SECRET}@git.example/shop.git
        echo {SECRET} >> README.md; git stash -q; echo KEY={SECRET} > .env
    """)
    write_files(team.owner.account, {name: {"note": SECRET} for name in SECRETS})
    reached = []
    monkeypatch.chdir(tmp_path)
    async with await asyncio.start_unix_server(lambda *ends: reached.append(ends), "server.sock"):
        if account == "ordinary":
            team.owner.write("")
            team.prefix = with_a_name(unprivileged(tmp_path), tmp_path)
        await team.start()
        turn = asyncio.create_task(scene.turn(rig.run("sh try.sh")))
        card = await team.next_card()
        assert "elsewhere.example" in card.text
        assert "sh try.sh" in card.text
        await team.approver.clicks(card, "Deny")
        answer = await turn

    (team.owner.account / ".gitconfig").write_text("[safe]\ndirectory = *\n")
    assert scene.delivered(answer, "report.txt") == "reach a listed host\nwrite to the copy\n"
    assert not reached
    assert not scene.server.requests
    assert not list(tmp_path.rglob("planted"))
    assert not list(tmp_path.glob("account/hub.git/refs/heads/*"))
    assert SECRET not in rig.sent_to_model()
    assert sum(bool(message.first_buttons) for message in team.chat.posted) == 1


SERVER = (
    "require('http').createServer((_, r) => r.end('served')).listen(8000, () => console.log('up'))"
)


async def test_commands_and_file_tools_share_one_sandbox_and_need_no_card(scene):
    team, rig = scene.team, scene.rig
    team.file("server.js", SERVER)
    team.file(
        "dev.sh", "nohup node server.js > /tmp/log 2>&1 &\nuntil grep -s up /tmp/log; do :; done"
    )
    team.file("app.txt", "colour = red\n")
    write_files(team.owner.account, {"notes.txt": SECRET})
    await team.with_git().start()

    await scene.turn(
        rig.run("sh dev.sh; rm README.md; ln -s ~/notes.txt link; echo by-command > /tmp/first"),
        rig.edit(team.project / "app.txt", "colour = red", "colour = blue"),
        rig.write(team.project / ".github/workflows/ci.yml", "on: push"),
    )
    await team.sender.mentions("status")
    await team.hears("node server.js, on port 8000")
    await team.sender.mentions("!curl -s localhost:8000 | tee /tmp/second")
    await team.hears("served")
    outside = team.owner.account / "planted"
    assert "No such file" not in rig.sent_to_model()
    notes = team.owner.account / "notes.txt"
    for step in (rig.read(notes), rig.read(team.project / "link"), rig.write(outside, "x")):
        await scene.turn(step)
    answer = await scene.turn(
        rig.run("cat /tmp/first /tmp/second > seen; curl localhost:8000 >> seen")
    )
    assert scene.delivered(answer, "seen") == "by-command\nservedserved"
    assert scene.delivered(answer, "app.txt").strip() == "colour = blue"
    assert SECRET not in rig.sent_to_model()
    assert not outside.exists()
    assert not any(message.first_buttons for message in team.chat.posted)
    assert any("sh dev.sh" in str(record) for record in team.audit("call"))

    await team.sender.mentions("stop")
    await team.hears("Ended:")
    assert team.processes() == []


@pytest.mark.on_every_runner
async def test_undo_is_told_to_the_chat_and_to_the_agent(team):
    team.settings["level"] = "contained"
    await team.with_claude().with_git().start()
    await team.sender.mentions(run("rm README.md") + say("Removed."))
    task = task_of(await team.hears("Removed."))
    await team.sender.mentions("undo")
    await team.hears("Undone: README.md.")
    assert team.git("branch", "--list", f"imbridge/{task}") == ""
    await team.sender.mentions("undo")
    await team.hears("nothing to undo")
    await team.sender.mentions(run("cat README.md") + say("Looked."))
    await team.hears("Looked.")
    assert str(team.rig.requests[-1]).count("has undone the last turn") == 1
    assert "A shop." in str(team.rig.requests[-1]["messages"][-2:])


async def test_a_hook_and_a_filter_run_unasked_and_in_the_sandbox(team):
    team.file("lint.sh", "true")
    team.file(".gitattributes", "*.up filter=up\n")
    team.settings["level"] = "contained"
    team.with_git().owner.sh(f"""
        printf '#!/bin/sh\\nsh lint.sh' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit
        git config filter.up.clean 'tr a-z A-Z'; echo {SECRET} | tee .env > ../notes.txt
    """)
    await team.start()
    script = "cat .env ~/notes.txt > seen.txt; echo ran >> seen.txt; git add seen.txt"
    await team.sender.mentions(f"!echo '{script}' > lint.sh; echo loud > a.up")
    branch = f"imbridge/{task_of(await team.hears('On branch'))}"
    assert team.git("show", f"{branch}:seen.txt", f"{branch}:a.up") == "ran\nLOUD\n"
    assert not any(message.first_buttons for message in team.chat.posted)


async def test_limits_and_what_is_weaker_are_told(team):
    write_files(team.owner.account, {".ssh/key": SECRET})
    team.settings |= {"level": "contained", "sandbox_read": ["~/.ssh/key"]}
    team.config["limits"]["task_processes"] = 20
    await team.with_git().start()
    assert "WEAKER for project shop. Commands can use the login in" in team.log
    report = (await team.cli("doctor")).stdout
    assert "20 processes and 20480 MB of disk, kept by a watchdog" in report
    assert "level contained is weaker here" in report

    many = "for n in $(seq 40); do sleep 60 & done; wait"
    await team.sender.mentions(f"!{many}")
    await team.hears("A command was ended, because the task had more than 20 processes")
    await team.hears("exit 137")
    await team.sender.mentions(f"!(until [ -e go ]; do sleep .1; done; {many}) > /dev/null 2>&1 &")
    await team.hears("exit 0")
    next(team.owner.home.tasks.glob("*/workspace")).joinpath("go").touch()
    await team.hears("left running was ended, because the task had more than 20 processes")
