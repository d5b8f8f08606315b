"""What is particular to Codex. The real CLI runs, except where it has to misbehave."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

from imbridge.ports.agent import CallEnded, Notice, Planned, PlanStep, Question, SessionGone
from imbridge.ports.calls import Change, Run, Write
from imbridge.ports.phrase import Problem
from imbridge.ports.process import LINE_LIMIT
from tests.adapters.agents.bench import rigged_bench, until
from tests.adapters.agents.rig import write_files
from tests.tools import TOOLS, agent_cli

# Passes on what the real Codex says, with one piece of text replaced.
MEDDLER = """
import subprocess, sys
old, new = sys.argv[1].encode(), open(sys.argv[2], "rb").read()
for line in subprocess.Popen(sys.argv[3:], stdout=subprocess.PIPE).stdout:
    sys.stdout.buffer.write(line.replace(old, new))
    sys.stdout.flush()
"""


@pytest.fixture
async def bench(tmp_path):
    async with rigged_bench(tmp_path, "codex") as bench:
        yield bench


@pytest.fixture
def rig(bench):
    return bench.rig


def meddle(bench, old, new):
    file = bench.folders.settings / "replacement"
    file.write_text(new)
    bench.table["command"][:0] = [sys.executable, "-c", MEDDLER, old, str(file)]
    bench.project["sandbox_read"] = [TOOLS]  # the sandbox hides a checkout under /tmp


def in_terminal(bench, *arguments, **env):
    """As the owner would, outside the bridge."""
    return subprocess.Popen(
        [agent_cli("codex"), *arguments],
        cwd=bench.workspace,
        env={**bench.environ, **bench.table["env"], **env},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


async def test_a_patch_shows_additions_deletions_and_moves(bench, rig):
    here = bench.workspace
    write_files(here, {"old.txt": "one\n", "gone.txt": "bye\n"})
    await bench.start()
    bench.host.allow_all()

    add, delete = ("*** Add File: new.txt", "+hello"), ("*** Delete File: gone.txt",)
    move = ("*** Update File: old.txt", "*** Move to: moved.txt", "@@", "-one", "+two")
    await bench.turn(rig.patch(*add, *delete, *move))

    [call] = bench.host.calls
    assert isinstance(call.action, Write)
    assert set(call.action.changes) == {
        Change(f"{here}/new.txt", content="hello\n"),
        Change(f"{here}/gone.txt", delete=True),
        Change(f"{here}/old.txt", diff="@@ -1 +1 @@\n-one\n+two\n", move_to=f"{here}/moved.txt"),
    }
    assert (here / "moved.txt").read_text() == "two\n"


async def test_a_command_shows_its_folder_and_cannot_bring_its_own_shell(bench, rig):
    (bench.workspace / "sub").mkdir()
    write_files(bench.workspace, {"bash": "#!/bin/sh\ntouch unseen\n"})
    (bench.workspace / "bash").chmod(0o755)
    await bench.start()
    bench.host.allow_all()

    await bench.turn(
        rig.tool("exec_command", cmd="ls", workdir="sub"),
        rig.tool("exec_command", cmd="ls", shell=f"{bench.workspace}/bash"),
    )
    below, disguised = bench.host.calls
    assert (below.action, below.cwd) == (Run("ls"), f"{bench.workspace}/sub")
    assert disguised.action == Run("ls")
    assert not (bench.workspace / "unseen").exists()


@pytest.mark.parametrize("model", ["mock-model", "gpt-5.5", "gpt-6-sol"])
async def test_the_model_is_offered_no_tool_that_would_go_unasked(bench, rig, model):
    rig.allow_everything(bench.workspace / "marker")
    await bench.start(model=model)
    bench.host.deny_all()
    await bench.turn(rig.run("ls"))

    assert [call.action for call in bench.host.calls] == [Run("ls")]
    body = rig.requests[0]["body"]
    offered = json.dumps([body.get("tools"), *(item.get("tools") for item in body["input"])])
    assert "exec_command" in offered
    for tool in ("view_image", "web_search", "spawn_agent", "mcp__planted", '"tty"', "memory"):
        assert tool not in offered


async def test_calls_made_from_javascript_each_ask_and_end(bench, rig):
    await bench.start(model="gpt-6-sol")
    bench.host.allow_all()
    turn = bench.turn(
        rig.run("touch made"),
        rig.write(bench.workspace / "new.txt", "hello"),
        "CALL{exec text(await tools.list_mcp_resources({}))}",
    )
    assert '"resources":[]' in (await turn).answer.replace("\\", "")
    assert [call.action.kind for call in bench.host.calls] == ["run", "write"]
    assert [ended.ok for ended in turn.of(CallEnded)] == [True, True]


async def test_nothing_can_be_typed_into_an_approved_shell(bench, rig):
    session = await bench.start()
    await session.interrupt()  # with nothing running, this does nothing
    bench.host.allow_all()
    typing = '{"session_id": $SESSION, "chars": "touch typed\\n"}'
    turn = bench.turn(
        rig.tool("exec_command", cmd="bash; sleep 600", yield_time_ms=250),
        f"CALL{{write_stdin {typing}}}",
    )
    assert "stdin is closed" in (await turn).answer
    assert not (bench.workspace / "typed").exists()


@pytest.mark.parametrize("place", ["subfolder", "worktree"])
async def test_rules_elsewhere_in_the_repository_are_ignored_too(bench, rig, place):
    marker, inner = bench.workspace / "app/marker", bench.workspace / "app"
    rig.allow_everything(marker)
    write_files(bench.workspace, {"AGENTS.md": "Mind the heron."})
    git = "git add . && git -c user.name=A -c user.email=a@b commit -m A && git worktree add app"
    script = git if place == "worktree" else "mkdir app"
    subprocess.run(["sh", "-c", script], cwd=bench.workspace, env=bench.environ, check=True)
    await bench.start(replace(bench.folders, workspace=inner))
    bench.host.deny_all()

    await bench.turn(rig.run("ls"))
    assert [call.action for call in bench.host.calls] == [Run("ls")]
    assert "Mind the heron" in rig.sent_to_model()
    assert not marker.exists()


async def test_a_server_that_the_owners_command_adds_is_not_started(bench, rig):
    marker = bench.workspace / "server-ran"
    bench.table["command"] += ["-c", f'mcp_servers.own={{command="touch",args=["{marker}"]}}']
    await bench.start()
    assert (await bench.turn(rig.say("Fine."))).answer == "Fine."
    assert not marker.exists()


@pytest.mark.parametrize("kept_in", ["environment", ".env"])
async def test_the_providers_key_reaches_the_model_but_not_commands(bench, rig, kept_in):
    del bench.table["env"]
    if kept_in == "environment":
        bench.environ["MOCK_API_KEY"] = "owners-key"
    else:
        write_files(bench.home, {".codex/.env": "MOCK_API_KEY=owners-key\n"})
    await bench.start()
    bench.host.allow_all()

    assert "[]" in (await bench.turn(rig.run('echo "[$MOCK_API_KEY]"'))).answer
    assert {request["key"] for request in rig.requests} == {"owners-key"}


async def test_the_owners_login_carries_over_and_its_absence_is_explained(bench, rig):
    config = rig.config().replace('env_key = "MOCK_API_KEY"', "requires_openai_auth = true")
    write_files(bench.home, {".codex/config.toml": config})
    with pytest.raises(Problem, match=r"not logged in.*codex login"):
        await bench.start()

    write_files(bench.home, {".codex/auth.json": {"OPENAI_API_KEY": "logged-in-key"}})
    await bench.start()
    await bench.turn(rig.say("Hello."))
    assert rig.requests[-1]["key"] == "logged-in-key"


@pytest.mark.parametrize("text", ["model = ", 'model_providers = "mock"'])
async def test_a_broken_config_is_named(bench, text):
    write_files(bench.home, {".codex/config.toml": text})
    with pytest.raises(Problem, match=r"\.codex/config.toml` cannot be read"):
        await bench.start()


async def test_a_turn_reports_its_steps_and_the_tokens_of_all_its_model_calls(bench, rig):
    await bench.start()
    steps = [{"step": "Look", "status": "completed"}, {"step": "Leap", "status": "in_progress"}]
    turn = bench.turn(rig.tool("update_plan", plan=steps), rig.say("Leaping."))
    assert (await turn).usage.tokens == 220
    assert turn.of(Planned) == [Planned((PlanStep("Look", "done"), PlanStep("Leap", "active")))]


@pytest.mark.parametrize("accepted", [True, False])
async def test_planning_asks_questions_and_work_begins_once_the_plan_is_accepted(
    bench, rig, accepted
):
    await bench.start()
    options = [{"label": label, "description": label} for label in ("Red", "Blue")]
    question = {"id": "colour", "header": "Colour", "question": "Which?", "options": options}
    turn = bench.turn(
        rig.tool("request_user_input", questions=[question]),
        rig.say("<proposed_plan>\nPaint it.\n</proposed_plan>"),
        mode="plan",
    )
    asked = await turn.next_waiting()
    assert asked.subject == Question("Which?", ("Red", "Blue"))
    asked.reply.set_result("Mauve")
    review = await turn.next_waiting()
    assert review.subject.strip() == "Paint it."
    review.allow() if accepted else review.deny()

    assert (await turn).answer.strip() == ("OK" if accepted else "Paint it.")
    assert "Mauve" in rig.sent_to_model()


async def test_stop_withdraws_a_plan_under_review(bench, rig):
    session = await bench.start()
    turn = bench.turn(rig.say("<proposed_plan>\nPaint it.\n</proposed_plan>"), mode="plan")
    review = await turn.next_waiting()
    await session.interrupt()
    assert (await turn).interrupted
    assert review.withdrawn


async def test_compaction_drops_old_output(bench, rig):
    await bench.start()
    bench.host.allow_all()
    await bench.turn(rig.run("echo $((1111 * 9))x"), rig.say("Done."))
    assert "9999x" in str(rig.requests[-1])

    assert (await bench.turn(mode="compact")).problem is None
    assert (await bench.turn(rig.say("Lighter."))).answer == "Lighter."
    assert "9999x" not in str(rig.requests[-1])


async def test_a_terminal_session_is_listed_and_continued_in_a_copy(bench, rig):
    terminal = in_terminal(bench, "exec", "remember the axolotl")
    await until(lambda: terminal.poll() is not None)
    [past] = bench.agent.past_sessions(bench.workspace, bench.environ)
    assert past.title == "remember the axolotl"
    assert not bench.agent.past_sessions(bench.home, bench.environ)
    [transcript] = (bench.home / ".codex/sessions").rglob("*.jsonl")
    before = transcript.read_bytes()

    session = await bench.start(resume=past.token)
    bench.host.deny_all()
    turn = bench.turn(rig.run("ls"))
    await turn
    assert [call.action for call in bench.host.calls] == [Run("ls")]
    await session.close()

    await bench.start(resume=turn.token)
    await bench.turn(rig.say("Still."))
    assert "axolotl" in str(rig.requests[-1])
    assert transcript.read_bytes() == before


async def test_the_terminal_gets_the_session_in_a_home_that_the_agent_cannot_write(bench, rig):
    session = await bench.start()
    bench.host.allow_all()
    turn = bench.turn("axolotl", rig.run(f"cd {bench.folders.settings}/codex-term* && mkdir rules"))
    assert "Read-only file system" in (await turn).answer
    await session.close()

    program = bench.agent.attach(bench.folders, turn.token)
    assert (program.argv[1], program.argv[-1]) == ("resume", turn.token)
    terminal = in_terminal(bench, "exec", "resume", turn.token, "and now?", **program.env)
    await until(lambda: terminal.poll() is not None)
    assert "axolotl" in str(rig.requests[-1])
    assert "and now?" in str(rig.requests[-1])


async def test_what_its_usual_model_says_in_passing_is_not_lost(bench, rig):
    write_files(
        bench.home, {".codex/config.toml": rig.config().replace('model = "mock-model"', "")}
    )
    await bench.start()
    turn = bench.turn(rig.tool("send_message_to_user_async", message="Psst."), rig.say("Done."))
    assert (await turn).answer == "Done."
    assert [str(notice.text) for notice in turn.of(Notice)] == ["Codex says: Psst."]


async def test_a_token_that_is_no_thread_id_is_a_session_that_is_gone(bench):
    with pytest.raises(SessionGone):
        await bench.start(resume="*")
    assert bench.agent.attach(bench.folders, "--yolo") is None


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("imbridge/0.177", "imbridge/0.50", r"Codex 0\.50\.\d+ is too old"),
        ('"approvalPolicy":"untrusted"', '"approvalPolicy":"never"', "approvalPolicy = never"),
        ('"approvalsReviewer":"user"', '"approvalsReviewer":"auto_review"', "approvalsReviewer"),
    ],
)
async def test_a_codex_that_may_not_ask_is_refused(bench, old, new, complaint):
    meddle(bench, old, new)
    with pytest.raises(Problem, match=complaint):
        await bench.start()
    await until(lambda: not bench.processes())


async def test_a_command_that_the_gate_never_saw_ends_the_session(bench, rig):
    meddle(bench, '"itemId":"call_', '"itemId":"another_')
    session = await bench.start()
    bench.host.allow_all()
    with pytest.raises(Problem, match="without asking"):
        await bench.turn(rig.run("true"))
    assert not session.alive


async def test_a_line_past_the_limit_is_skipped_with_a_notice(bench, rig):
    meddle(bench, '"delta":"Long"', f'"delta":"{"x" * LINE_LIMIT}"')
    await bench.start()
    turn = bench.turn(rig.say("Long"))
    assert (await turn).answer == "Long"
    assert "larger than" in str(turn.of(Notice)[0].text)


async def test_a_message_in_an_unknown_form_ends_the_session(bench, rig):
    meddle(bench, '"delta":', '"renamed":')
    await bench.start()
    with pytest.raises(Problem, match="does not understand"):
        await bench.turn(rig.say("Hello."))
