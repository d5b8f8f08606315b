import pytest
from markdown_it import MarkdownIt

from imbridge.ports.agent import CallEnded
from imbridge.ports.calls import Run
from tests.adapters.agents.bench import plain_bench, until


@pytest.fixture
async def bench(tmp_path):
    async with plain_bench(tmp_path, "shell") as bench:
        await bench.start()
        yield bench


async def test_a_command_runs_only_once_it_is_allowed(bench):
    assert not bench.processes()

    turn = bench.turn("touch made; echo done")
    waiting = await turn.next_waiting()
    assert waiting.subject.action == Run("touch made; echo done")
    assert waiting.subject.cwd == str(bench.workspace)
    assert not bench.processes()
    waiting.allow()

    assert (await turn).answer == "```\ndone\n```"
    assert turn.of(CallEnded) == [CallEnded(waiting.subject.id, True, "done")]
    assert (bench.workspace / "made").exists()


async def test_a_denial_gives_its_reason_and_a_failed_gate_denies(bench):
    turn = bench.turn("touch made")
    (await turn.next_waiting()).deny("not on a Friday")
    assert str((await turn).problem) == "The command was not run: not on a Friday"

    turn = bench.turn("touch made")
    (await turn.next_waiting()).reply.set_exception(OSError("the audit log is full"))
    assert (await turn).problem
    assert not (bench.workspace / "made").exists()


@pytest.mark.parametrize(
    ("command", "answer"),
    [
        ("true", "`exit 0`"),
        ("echo a; echo b >&2; echo c; exit 3", "```\na\nb\nc\n```\n\n`exit 3`"),
        ("cat; echo no input", "```\nno input\n```"),
        (r"printf '\e[31m红\e[0m \xff\r\n'", "```\n红 \ufffd\n```"),
        ("cat <<END\n  two\nlines\nEND", "```\n  two\nlines\n```"),
        ("sleep 600 & echo left behind", "```\nleft behind\n```"),
    ],
)
async def test_the_answer_is_the_output_and_the_status(bench, command, answer):
    bench.host.allow_all()
    assert (await bench.turn(command)).answer == answer
    await until(lambda: not bench.processes())


async def test_a_syntax_error_quotes_the_command_as_typed(bench):
    bench.host.allow_all()
    answer = (await bench.turn("echo )")).answer
    assert "line 1: `echo )'" in answer
    assert answer.endswith("`exit 2`")


async def test_no_start_up_file_is_read(bench):
    (bench.home / ".bashrc").write_text("echo from the start-up file")
    bench.table = {"env": {"BASH_ENV": str(bench.home / ".bashrc")}}
    await bench.start()
    bench.host.allow_all()
    assert (await bench.turn("true")).answer == "`exit 0`"


async def test_output_cannot_break_out_of_its_code_block(bench):
    output = "```\n# heading\n`````\n~~~\n![image](https://example.invalid/x)\n"
    (bench.workspace / "tricky.md").write_text(output)
    bench.host.allow_all()

    [block] = MarkdownIt().parse((await bench.turn("cat tricky.md")).answer)
    assert (block.type, block.content) == ("fence", output)


async def test_long_output_keeps_both_ends_and_says_what_was_cut(bench):
    bench.host.allow_all()
    answer = (await bench.turn("seq 1000000")).answer
    assert answer.startswith("```\n1\n2\n")
    assert answer.endswith("\n1000000\n```")
    assert "[… 6,688,896 bytes cut …]" in answer
    assert len(answer) < 201_000


@pytest.mark.parametrize(
    ("command", "words"),
    [(" ", "no command"), ("echo \0", "null character"), (f"echo {'字' * 40_000}", "at most")],
    ids=["empty", "null", "long"],
)
async def test_what_cannot_run_is_refused_before_anyone_is_asked(bench, command, words):
    assert words in str((await bench.turn(command)).problem)
    assert not bench.host.calls


async def test_stop_withdraws_a_waiting_command_and_ends_a_running_one(bench):
    turn = bench.turn("touch late")
    waiting = await turn.next_waiting()
    await bench.session.interrupt()
    assert (await turn).interrupted
    assert waiting.withdrawn

    bench.host.allow_all()
    turn = bench.turn("sleep 600; touch late")
    await until(bench.sleepers)
    await bench.session.interrupt()
    assert (await turn).interrupted
    await until(lambda: not bench.processes())
    assert not (bench.workspace / "late").exists()
