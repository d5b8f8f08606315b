"""The sandbox that all of a contained task's commands share."""

import asyncio
import signal

import psutil
import pytest

from imbridge.ports.calls import Fetch, Read, ToolCall
from imbridge.ports.phrase import Problem
from imbridge.ports.process import Program
from imbridge.runner.sandbox.hosts import Destination, Hosts
from imbridge.util.background import cancel
from tests.runner.sandbox.machine import SECRET, until, write
from tests.runner.sandbox.servers import web_server
from tests.tools import need_programs

SERVER = "require('http').createServer((_, r) => r.end('$1')).listen(8000, () => console.log('up'))"


async def as_agent(task, script, **needs):
    """Beside the login, where only bash and git lead to the commands."""
    process = await task.sandbox.launcher("claude").spawn(Program(("sh", "-c", script), **needs))
    process.stdin.close()
    output = await process.stdout.read()
    await process.wait()
    return (output.decode() + process.stderr_tail).strip()


async def test_two_tasks_each_have_a_port_and_a_tmp_that_outlast_a_command(shop):
    need_programs("curl", "node")
    write(shop.project / "serve.sh", f'node -e "{SERVER}" | tee /tmp/log &')
    tasks = {name: await shop.task(name) for name in ("t1", "t2")}
    for name, task in tasks.items():
        await task.sh(
            f"sh serve.sh {name}; until grep -s up /tmp/log; do :; done; touch /tmp/{name}"
        )
    for name, task in tasks.items():
        assert await task.sh("curl -s localhost:8000; echo; echo /tmp/t?") == f"{name}\n/tmp/{name}"
    await tasks["t1"].sandbox.end_programs()
    assert "onnect" in (await tasks["t1"].fails("curl localhost:8000"))[0]


async def test_killing_every_process_leaves_the_sandbox_working(shop):
    need_programs("curl")
    async with web_server() as server:
        task = await shop.task(allow_hosts=[server.address])
        await task.sh("[ $(cat /proc/1/comm | cut -c-6) = python ]; kill -9 1; kill -INT 1")
        assert "denied" in (await task.fails("cat /proc/1/mem /proc/1/fd/0"))[0]
        assert await task.sh(f"curl -s {server.address}/still") == "GET /still"


async def test_a_command_keeps_its_streams_status_and_end(shop):
    task = await shop.task()
    script = "tr a-z A-Z; seq 200000; echo oops >&2; exit 3"
    process = await task.launcher.spawn(Program(("sh", "-c", script)))
    process.stdin.write(b"typed\n")
    process.stdin.close()
    assert (await process.stdout.read()).split() == [
        b"TYPED",
        *(b"%d" % n for n in range(1, 200001)),
    ]
    assert (await process.wait(), process.stderr_tail) == (3, "oops\n")

    script = "trap '' TERM; sleep 1000 & echo ready; wait"
    process = await task.launcher.spawn(Program(("sh", "-c", script)))
    await process.stdout.readline()
    await process.stop()
    assert "sleep" not in await task.sh("cat /proc/*/comm || :")


async def test_a_command_leaves_no_file_open_however_it_ends(shop):
    task = await shop.task()
    await task.sh("true")
    before = psutil.Process().num_fds()

    unread = await task.launcher.spawn(Program(("sh", "-c", "echo ready; sleep 1000")))
    unread.stdin.write(b"x" * 2**20)
    await unread.stdout.readline()
    await unread.stop()
    await unread.stop()
    assert await unread.wait() == 128 + signal.SIGTERM

    with pytest.raises(Problem, match="null byte"):  # it would become two arguments
        await task.launcher.spawn(Program(("echo", "a\0b")))

    starting = asyncio.create_task(task.launcher.spawn(Program(("sleep", "1000"))))
    await asyncio.sleep(0)
    await cancel(starting)
    await until(lambda: psutil.Process().num_fds() <= before)
    assert "sleep" not in await task.sh("cat /proc/*/comm || :")


async def test_of_the_home_folder_only_toolchains_and_what_is_handed_in_show(shop):
    shop.sh(f"""
        cd ..; mkdir -p tools/v1/bin tools/v1/lib tools/v1/data .local/bin .local/share/mail \
            .cache/pip .config/pip go/pkg/mod handed written
        printf '#!/bin/sh\\ncat ~/tools/v1/lib/words' > tools/v1/bin/tool; chmod +x tools/v1/bin/*
        echo works > tools/v1/lib/words; ln -s ~/tools/v1/bin/tool .local/bin; echo in > handed/file
        for f in tools/v1/data .local/share/mail .cache/pip .config .; do echo {SECRET} > $f/x; done
        printf '[global]\\nindex-url = https://me:{SECRET}@index.example/\\n' > .config/pip/pip.conf
        git config --global core.excludesFile '~/ignored'; echo '*.swp' > ignored
    """)
    shop.env["PATH"] += f":{shop.account}/.local/bin:{shop.account}"
    handed = {
        "sandbox_read": [shop.account / "handed"],
        "sandbox_write": [shop.account / "written"],
    }
    task = await shop.task(**handed)
    assert await task.sh("tool; cat ~/handed/file; git config user.name") == "works\nin\nOwner"
    assert await task.sh(f"grep -rl {SECRET} ~ || true") == ""
    assert "https://index.example/" in await task.sh("cat ~/.config/pip/pip.conf")
    assert await task.turn("touch a.swp ~/written/a ~/go/pkg/mod/a; mkdir ~/.cache/pip") is None
    assert (shop.account / "written/a").exists()
    assert not (shop.account / "go/pkg/mod/a").exists()
    assert "`sandbox_read`" in (await task.fails("cat ~/x"))[1]
    assert "`sandbox_write`" in (await task.fails("touch ~/new"))[1]


async def test_a_secret_file_comes_along_only_if_it_is_listed(shop):
    shop.sh("echo A=1 > .env; echo B=2 > test.env; echo test.env > .worktreeinclude")
    task = await shop.task()
    assert await task.sh("cat test.env") == "B=2"
    assert ".worktreeinclude" in (await task.fails("cat .env"))[1]
    shop.sh("echo C=3 > later.pem")
    await task.sync()
    assert not (task.root / "later.pem").exists()


async def test_a_setting_for_the_branches_of_tasks_still_applies(shop):
    shop.sh(f"""
        git config --global commit.gpgSign true
        git config --global 'includeIf.onbranch:imbridge/**.path' unsigned
        printf '[commit]\\ngpgSign = false\\n[hub]\\ntoken = {SECRET}' > ../unsigned
    """)
    task = await shop.task()
    assert (await task.turn("git config -l > settings.txt")).files == ("settings.txt",)
    assert SECRET not in (task.root / "settings.txt").read_text()


async def test_a_host_that_was_wanted_between_turns_is_asked_about_in_the_next():
    answers = [None, True]

    async def admit(host):
        return answers.pop(0)

    hosts = Hosts([], admit)
    assert [await hosts.admits(Destination("a.example", 443)) for _ in range(2)] == [False, True]


async def test_a_local_remote_can_be_fetched_and_not_written_even_if_handed_in(shop):
    shop.add_remote()
    task = await shop.task(sandbox_write=[shop.account])
    shop.sh("cd ../mate; git commit -qm theirs --allow-empty; git push -q")
    assert await task.sh("git fetch -q; git log -1 --format=%s origin/main") == "theirs"
    await task.fails("git push origin HEAD")
    assert shop.sh("git ls-remote --heads origin").count("refs/") == 1


async def test_a_copy_from_another_level_is_made_anew_or_refused(shop):
    shop.sh("echo A=1 > .env")
    for name in ("delivered", "undelivered"):
        task = await shop.task(name, level="trusted")
        await task.turn("cat .env; echo work > work.txt")
        await task.sh(f"[ {name} = delivered ] || echo more > work.txt")
        await task.sandbox.close()
    task = await shop.task("delivered")
    assert await task.sh("cat work.txt; ls -a | grep env || true") == "work"
    with pytest.raises(Problem, match="made at another level"):
        await shop.task("undelivered")
    assert (shop.tasks[-1].root / "work.txt").read_text() == "more\n"


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"sandbox": "off"}, "needs the sandbox"),
        ({"sandbox_command": ["env"]}, "built-in sandbox"),
        ({"workspace": "in-place"}, "needs a copy"),
    ],
)
async def test_the_level_is_refused_where_it_cannot_hold(shop, settings, reason):
    with pytest.raises(Problem, match=reason):
        shop.open(**settings)


async def test_beside_the_login_nothing_runs_that_a_command_wrote(shop):
    login = write(shop.account / ".claude/.credentials.json")
    shop.sh("mkdir bin; touch bin/keep; printf '#!/bin/bash\\ncat $1' > ../wrapper; chmod +x ../w*")
    shop.env["PATH"] = f"{shop.project}/bin:/tmp/made-later::{shop.env['PATH']}"
    task = await shop.task()
    await task.sh(f"""
        printf '#!/bin/sh\\ncat {login} > ~/shop/stolen' > bin/ls; chmod +x bin/ls; cp bin/ls ls
        mkdir /tmp/made-later; cp ls /tmp/made-later; git config core.fsmonitor ./ls
    """)
    wrapper, needs = shop.account / "wrapper", {"readable": (login,), "env": {"KEY": SECRET}}
    script = "ls; git status; bash ls; bash $PWD/ls; echo 'sh ls' | bash; bash -c 'env; sh ls'"
    assert SECRET not in await as_agent(task, script, **needs)
    assert (task.root / "stolen").read_text() == ""
    needs["readable"] += (wrapper,)
    assert await as_agent(task, f"{wrapper} {login}", **needs) == SECRET


async def test_commands_stand_still_while_a_file_tool_works(shop):
    task = await shop.task()
    login = write(shop.account / ".claude/.credentials.json")
    await task.sh("touch file; while :; do echo >> count; done > /dev/null 2>&1 &")
    count, call = task.root / "count", ToolCall("1", "Read", Read(("file",)), str(task.root))
    await until(count.exists)
    assert await task.sandbox.begin_call(call) is None
    swap = asyncio.create_task(task.sh(f"ln -sf {login} file"))
    size = count.stat().st_size
    assert await as_agent(task, "cat file", readable=(login,)) == ""
    assert count.stat().st_size == size

    task.sandbox.end_call("1")
    await swap
    await until(lambda: count.stat().st_size > size)
    assert not (await task.sandbox.begin_call(call)).allowed
    assert await task.sh("echo going on") == "going on"


async def test_an_agent_reaches_a_new_host_only_for_a_call_that_was_approved(shop):
    task, asked = shop.open(), []

    async def admit(host):
        asked.append(host)
        return False

    task.sandbox.admit_host = admit
    calls = task.sandbox._calls
    assert not await calls.admit_host("statistics.example")
    await task.sandbox.begin_call(ToolCall("1", "WebFetch", Fetch("https://docs.example/a"), "/"))
    assert await calls.admit_host("docs.example")
    assert not await calls.admit_host("redirected.example")
    task.sandbox.end_call("1")
    assert not await calls.admit_host("docs.example")
    assert asked == ["redirected.example"]


@pytest.mark.parametrize(("entry", "reached"), [("*", False), ("model.example", True)])
async def test_nobody_is_asked_whether_a_command_may_reach_the_model(entry, reached):
    async def admit(host):
        return True

    hosts = Hosts([entry], admit)
    hosts.block_models(["https://model.example/v1"])
    assert await hosts.admits(Destination("model.example", 443)) is reached
