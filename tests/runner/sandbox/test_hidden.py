"""What an approved script cannot see, and how the owner hands one thing in."""

import asyncio
import os
import platform
import re
import subprocess
import sys
import uuid

import pytest

from imbridge.policy.credentials import credential_stores
from tests.owner import UNUSED_UID, unprivileged
from tests.runner.sandbox.machine import CHAT_TOKEN, SECRET, until, write
from tests.tools import ROOT, need_programs


async def test_no_chat_token_is_in_a_file_a_variable_or_a_process(machine):
    write(machine.home.env_file, CHAT_TOKEN)
    write(machine.home.database, CHAT_TOKEN)
    token_file = write(machine.account / "tokens/slack", CHAT_TOKEN)
    write(machine.account / "tokens/notes", "made-up and harmless")
    machine.environ["LC_COPY"] = f"Bearer {CHAT_TOKEN}"
    script = "grep -rsh made-up ~; env; cat /proc/[0-9]*/{environ,cmdline}"
    holder = await asyncio.create_subprocess_exec("cat", stdin=-1, env=machine.environ)

    machine.enclose(sandbox="off")
    exposed = await machine.run(f"grep -rsh made-up ~; cat /proc/{holder.pid}/environ")
    machine.enclose(hidden=[token_file], pass_env=["*"], agent_env={"COPY": CHAT_TOKEN})
    ran = await machine.run(script)
    await holder.communicate(b"")

    assert exposed.output.count(CHAT_TOKEN) == 6
    assert "made-up and harmless" in ran.output
    assert CHAT_TOKEN not in ran.output


@pytest.mark.parametrize("name", ["slack-token", ".git-credentials", ".docker/config.json"])
async def test_a_file_stays_hidden_when_the_owner_saves_it_anew(machine, name):
    token_file = write(machine.account / name, CHAT_TOKEN)
    (machine.account / "link").symlink_to(write(machine.account / "notes", "harmless").name)
    machine.enclose(hidden=[machine.account / "slack-token"])
    process = await machine.paused(f"cat ~/{name} ~/link; touch ~/made; touch made")
    write(machine.account / "saving", CHAT_TOKEN).replace(token_file)

    ran = await machine.finish(process)
    assert CHAT_TOKEN not in ran.output
    assert "harmless" in ran.output
    assert "Read-only file system" in ran.output
    assert (machine.workspace / "made").exists()


async def test_no_credential_store_can_be_read_even_through_a_link(machine):
    for store in credential_stores():
        write(machine.account / store / "key" if store == ".ssh" else machine.account / store)
    machine.environ["KUBECONFIG"] = str(write(machine.account / "clusters/production"))
    (machine.account / ".aws").rename(machine.account / "dotfiles-aws")
    (machine.account / ".aws").symlink_to("dotfiles-aws")
    write(machine.account / ".gitconfig", "# made-up and harmless")

    ran = await machine.run(
        "grep -rsh made-up ~; ln -s ~/.ssh/key link; cat link; ln ~/.ssh/key hard; cat hard;"
        "umount ~/.ssh; cat ~/.ssh/key /proc/1/root/$HOME/.ssh/key;"
        "unshare -rm sh -c 'umount ~/.ssh; cat ~/.ssh/key'"
    )
    assert "made-up and harmless" in ran.output
    assert SECRET not in ran.output


async def test_the_audit_log_and_the_control_socket_are_out_of_reach(machine, listen):
    connect = listen(machine.home.control_socket)
    log, state = machine.home.audit_log, machine.home.state
    machine.enclose(sandbox="off")
    assert (await machine.run(connect)).output == "connected\n"

    machine.enclose(sandbox_write=[machine.account, state, log], sandbox_read=[state])
    ran = await machine.run(
        f"cat {log}; echo forged >> {log}; rm {log}; mv {state} ~/moved; mv ~/.local ~/moved;"
        f"{connect}; touch ~/writable"
    )
    assert "first record" not in ran.output
    assert "connected" not in ran.output
    assert log.read_text() == "first record\n"
    assert (machine.account / "writable").exists()


async def test_other_tasks_and_other_processes_are_not_there(machine):
    write(machine.task("two").workspace / "work.txt")
    other = await machine.paused("echo survived")

    ran = await machine.run(f"ls {machine.home.tasks}; cat /proc/[0-9]*/comm")
    assert sorted(ran.output.split()) in (["bash", "bwrap", "one"], ["bwrap", "cat", "one"])
    assert (await machine.run(f"test -e /proc/{os.getpid()}")).status == 1
    assert (await machine.finish(other)).output == "survived\n"


async def test_a_command_inherits_no_open_file(machine):
    ran = await machine.run("ls /proc/$$/fd; true")
    assert ran.output.split() == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("variable", "place"),
    [
        ("SSH_AUTH_SOCK", "account/agent.sock"),
        ("DOCKER_HOST", "account/docker.sock"),
        ("XDG_RUNTIME_DIR", "account/runtime/bus"),
        (None, "account/.docker/run/docker.sock"),
    ],
)
async def test_the_desktops_sockets_take_no_connection(machine, listen, variable, place):
    path = machine.root / place
    named = {"DOCKER_HOST": f"unix://{path}", "XDG_RUNTIME_DIR": path.parent}.get(variable, path)
    if variable:
        machine.environ[variable] = str(named)
    assert (await machine.run(listen(machine.workspace / "own"))).output == "connected\n"
    assert (await machine.run(listen(path))).output == ""


async def test_an_abstract_socket_takes_no_connection(machine, listen):
    connect = listen(f"imbridge-test-{uuid.uuid4()}")
    has_scopes = tuple(map(int, re.findall(r"\d+", platform.release())[:2])) >= (6, 12)
    machine.enclose(sandbox="off")
    assert (await machine.run(connect)).output == "connected\n"
    for allow_hosts in ([], None) if has_scopes else ([],):
        machine.enclose(allow_hosts=allow_hosts)
        assert (await machine.run(connect)).output == ""


async def test_one_key_can_be_handed_in_to_be_read(machine):
    key = write(machine.account / ".ssh/deploy", "the deploy key\n")
    write(machine.account / ".ssh/known_hosts", "the known hosts\n")
    write(machine.account / ".ssh/id_ed25519")
    machine.enclose(sandbox_read=[key])

    ran = await machine.run("cat ~/.ssh/*; echo changed > ~/.ssh/deploy")
    assert ran.output.startswith("the deploy key\nthe known hosts\n")
    assert SECRET not in ran.output
    assert key.read_text() == "the deploy key\n"


async def test_an_ssh_agent_can_be_handed_in_without_its_key(machine, tmp_path_factory):
    key, socket = machine.account / ".ssh/id_ed25519", tmp_path_factory.mktemp("s") / "agent"
    key.parent.mkdir()
    machine.environ["SSH_AUTH_SOCK"] = str(socket)
    subprocess.run(["ssh-keygen", "-qN", "", "-t", "ed25519", "-C", "own", "-f", key], check=True)
    with subprocess.Popen(["ssh-agent", "-Da", socket], stdout=subprocess.DEVNULL) as agent:
        try:
            await until(socket.exists)
            subprocess.run(["ssh-add", "-q", key], env=machine.environ, check=True)
            without = await machine.run("ssh-add -l")
            machine.enclose(sandbox_read=[socket])
            handed_in = await machine.run("ssh-add -l; ls ~/.ssh")
        finally:
            agent.terminate()

    assert f"`{socket}`" in without.explanation
    assert "`sandbox_read`" in without.explanation
    assert handed_in.output.endswith("own (ED25519)\n")


@pytest.mark.parametrize("sandbox", ["required", "off"])
async def test_only_ordinary_and_named_variables_are_passed_on(machine, sandbox):
    machine.environ |= {"NPM_TOKEN": "a", "SHOP_DB": "b", "MODEL_KEY": "c", "OTHER_KEY": "d"}
    machine.enclose(sandbox=sandbox, pass_env=["NPM_TOKEN", "SHOP_*"])
    script = "echo $NPM_TOKEN,$SHOP_DB,$MODEL_KEY,$OTHER_KEY,$SLACK_BOT_TOKEN,$LANG"
    assert (await machine.run(script)).output == "a,b,,,,C.UTF-8\n"
    assert (await machine.run(script, inherit=("MODEL_*",))).output == "a,b,c,,,C.UTF-8\n"


async def test_an_agent_gets_its_own_login_and_no_other(machine):
    own = write(machine.account / ".codex/auth.json", "own login\n")
    write(machine.account / ".claude/.credentials.json")
    ran = await machine.run("cat ~/.codex/auth.json ~/.claude/.credentials.json", readable=(own,))
    assert ran.output.startswith("own login\n")
    assert SECRET not in ran.output


async def test_agents_keys_and_histories_are_hidden_wherever_a_variable_has_moved_them(machine):
    names = (".claude.json", ".codex/.env", ".gemini/.env", ".bash_history", "moved/auth.json")
    for name in names:
        write(machine.account / name)
    write(machine.account / "moved/AGENTS.md", "plain\n")
    machine.environ["CODEX_HOME"] = str(machine.account / "moved")
    ran = await machine.run(f"cd; cat moved/AGENTS.md {' '.join(names)} 2> /dev/null")
    assert ran.output == "plain\n"


async def test_a_planted_link_cannot_turn_a_grant_into_a_secret(machine):
    write(machine.account / ".ssh/id_ed25519")
    transcripts = machine.folders.state / "transcripts"
    await machine.run(f"ln -s ~/.ssh {transcripts}")
    ran = await machine.run(f"cat {transcripts}/id_ed25519", writable=(transcripts,))
    assert "No such file" in ran.output


UNPRIVILEGED = """
import asyncio, pathlib, sys
from tests.runner.sandbox.machine import Machine, write
from tests.runner.sandbox.servers import web_server

async def main():
    machine = Machine(pathlib.Path(sys.argv[1]))
    write(machine.account / ".ssh/id_ed25519")
    machine.in_place()
    async with web_server() as listed, web_server() as unlisted:
        machine.enclose(allow_hosts=[listed.address])
        ran = await machine.run(
            "exec 2>/dev/null; id -u; grep -rh made-up ~;"
            "for f in ~/outside .git/hooks/pre-commit inside; do touch $f && echo $f; done;"
            f"curl -s {listed.address}/listed {unlisted.address}/unlisted"
        )
    await machine.close()
    print(ran.output)

asyncio.run(main())
"""


def test_the_sandbox_holds_for_an_ordinary_user(tmp_path):
    need_programs("curl")
    command = [*unprivileged(tmp_path), sys.executable, "-Bc", UNPRIVILEGED, tmp_path]
    environ = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path / "account")}
    done = subprocess.run(command, cwd=ROOT, env=environ, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == [str(os.geteuid() or UNUSED_UID), "inside", "GET", "/listed"]
