"""A repository with a branch, and an adapter for it."""

from contextlib import asynccontextmanager

from imbridge.plugins import forge_plugin
from imbridge.ports.forge import ForgeAddress
from tests.fakes.forge import git, hosted


@asynccontextmanager
async def with_branch(kind, folder):
    """It has `main`, and `fix/cart` one commit ahead. `folder / "shop"` is a checkout."""
    async with hosted(kind, folder) as host:
        await git(folder, "init", "-qb", "main", "shop")
        await git(folder / "shop", "commit", "--allow-empty", "-qm", "Start")
        await host.publish(folder / "shop")
        await host.push_as_colleague("fix/cart", {"cart.py": "one\ntwo\n"}, "Fix the cart")
        yield host


@asynccontextmanager
async def client(host, **changes):
    address = {"site": host.url, "repository": host.repository, "token": host.token} | changes
    forge = forge_plugin(host.kind).create(ForgeAddress(**address))
    try:
        yield forge
    finally:
        await forge.close()


def open_one(forge, body="", branch="fix/cart", draft=False):
    return forge.open(branch, "main", "修复 cart", body, draft=draft)
