"""Interrupt refresh, sync and delivery, and see that no file of the owner's is lost or invented.

Each point is one step, ended by a stop, `kill -9` or a full disk, at a moment that the seed
chooses. It all runs on a small disk of its own, in a mount namespace.
"""

import asyncio
import itertools
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from imbridge.ports.phrase import Problem
from imbridge.runner.workspace.files import delete
from tests.runner.shop import Shop, contents

STEPS = ("refresh", "sync", "deliver")
FAULTS = ("stop", "kill", "full disk")
FILES = 400
WORK = f"sed -i 2s/.*/task/ app.txt; rm old.txt; mkdir made; cd made; seq {FILES} | split -l1"


def switch_branches(shop):
    """Half of the files change and half go. More come, so that a disk can fill up."""
    shop.sh(f"""
        git checkout -qb other; git rm -qr gone; mkdir new; (cd new; seq {3 * FILES} | split -l2)
        sed -i s/$/!/ changed/*; git add new changed; git commit -qm other
        echo later >> notes.txt; echo A=22 > .env
    """)


def new_shop(folder):
    shop = Shop(folder)
    os.environ["HOME"] = shop.env["HOME"]
    shop.sh(f"""
        for n in changed gone; do mkdir $n; (cd $n; seq {FILES} | sed s/^/$n/ | split -l2); done
        git add -A; git commit -qm files; echo private > notes.txt; echo A=1 > .env
    """)
    return shop


async def lead_up(shop, step):
    task = await shop.task()
    if step != "refresh":
        await task.sh(WORK)
    switch_branches(shop)
    return task


async def moment(task, step, chance, seconds):
    """At any time, or just when git has reached one of the files that it writes."""
    if step == "deliver" or chance.random() < 0.5:
        await asyncio.sleep(chance.random() * seconds)
        return
    file = task.root / chance.choice(["gone", "changed", "new"]) / f"x{chance.choice('abcdefg')}a"

    def wait():
        seen = lambda: file.exists() and file.lstat().st_ino  # noqa: E731
        with suppress(OSError):
            before, deadline = seen(), time.monotonic() + 3 * seconds
            while seen() == before and time.monotonic() < deadline:
                time.sleep(0.0002)

    await asyncio.to_thread(wait)


async def interrupt(shop, step, fault, chance, seconds):
    """Exits with 0 if the step was cut short."""
    task = await lead_up(shop, step)
    filler = shop.account.parent / "filler"
    if fault == "full disk":
        room = int(chance.random() ** 2 * FILES * 4096 * (1 if step == "refresh" else 2))
        with filler.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(shop.account).free - room)
    running = asyncio.create_task(getattr(task, step)())
    if fault != "full disk":
        await moment(task, step, chance, seconds)
        if fault == "kill" and not running.done():
            os.kill(os.getpid(), signal.SIGKILL)
        running.cancel()
    await asyncio.wait([running])
    failure = running.cancelled() or running.exception()
    assert failure in (True, None) or isinstance(failure, Problem), repr(failure)
    await task.sandbox.end_programs()
    with suppress(Problem):  # as a turn does, however it has ended
        await task.deliver()
    await task.sandbox.close()
    filler.unlink(missing_ok=True)
    return not failure


async def recover(shop, step):
    before, state = contents(shop.project), shop.git_state()
    shutil.copytree(shop.project, wanted := shop.account / "wanted", ignore=lambda *_: [".git"])
    subprocess.run(["sh", "-ec", WORK], cwd=wanted, check=True)
    task = shop.open()
    with suppress(Problem):  # nothing may have been delivered
        await task.apply()
    assert contents(shop.project) in (before, contents(wanted))

    await task.prepare()
    if step == "refresh":
        await task.sh(WORK)
    await task.deliver()
    await task.apply()
    assert contents(shop.project) == contents(wanted)
    await task.sync()
    await task.deliver()
    assert await task.apply() == ()
    assert contents(task.root) == contents(shop.project) == contents(wanted)
    assert (shop.git_state(), shop.branches()) == (state, ["imbridge/t1"])
    shop.sh("git fsck --strict --no-dangling")
    await task.sandbox.close()


async def duration(shop, step):
    task = await lead_up(shop, step)
    began = time.monotonic()
    await getattr(task, step)()
    seconds = time.monotonic() - began
    await task.sandbox.close()
    return seconds


def point(folder, step, fault, chance, seconds):
    """True if the fault came before the step was over."""
    shop = new_shop(folder)
    if not (child := os.fork()):
        status = 2
        try:
            status = asyncio.run(interrupt(shop, step, fault, chance, seconds))
        except BaseException:
            sys.excepthook(*sys.exc_info())
        os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 1, -signal.SIGKILL)
    if status != 1:
        asyncio.run(recover(shop, step))
    return status != 1


def campaign(disk, points, seed):
    seconds = {step: asyncio.run(duration(new_shop(disk / step), step)) for step in STEPS}
    kinds, hit = itertools.cycle(itertools.product(STEPS, FAULTS)), Counter()
    for number, (step, fault) in enumerate(itertools.islice(kinds, points)):
        for attempt in itertools.count():  # a fault that comes too late is no point
            chance = random.Random(f"{seed} {number} {attempt}")
            try:
                interrupted = point(disk / "point", step, fault, chance, seconds[step])
            except BaseException as error:
                error.add_note(f"At point {number}: {step}, {fault}, attempt {attempt}")
                raise
            delete(disk / "point")
            if interrupted:
                hit[f"{step}, {fault}"] += 1
                break
    for kind, count in hit.items():
        click.echo(f"{kind}: {count}")
    click.echo(f"No file was lost or invented at {hit.total()} points.")


@click.command(help=__doc__)
@click.option("--points", default=200, type=click.IntRange(1))
@click.option("--seed", default=1)
@click.option("--disk", type=Path, hidden=True)
def main(points, seed, disk):
    if disk:
        campaign(disk, points, seed)
        return
    with TemporaryDirectory() as folder:
        script = 'mount -t tmpfs -o size=96m small "$0" && exec "$@" --disk "$0"'
        itself = (sys.executable, "-m", __spec__.name, f"--points={points}", f"--seed={seed}")
        command = ("unshare", "--map-root-user", "--mount", "sh", "-c", script, folder, *itself)
        sys.exit(subprocess.run(command, check=False).returncode)


if __name__ == "__main__":
    main()
