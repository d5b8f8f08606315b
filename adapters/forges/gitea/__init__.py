"""Gitea."""

from imbridge.ports.forge import Forge, ForgeAddress, ForgePlugin


def _create(address: ForgeAddress) -> Forge:
    from adapters.forges.gitea.forge import Gitea

    return Gitea(address)


plugin = ForgePlugin(_create, ("gitea.com",), "oauth2", "pulls")
