"""GitHub, with Enterprise Cloud and Enterprise Server."""

from imbridge.ports.forge import Forge, ForgeAddress, ForgePlugin


def _create(address: ForgeAddress) -> Forge:
    from adapters.forges.github.forge import GitHub

    return GitHub(address)


plugin = ForgePlugin(_create, ("github.com", "*.ghe.com"), "x-access-token", "pull")
