"""GitLab, hosted or self-managed."""

from imbridge.ports.forge import Forge, ForgeAddress, ForgePlugin


def _create(address: ForgeAddress) -> Forge:
    from adapters.forges.gitlab.forge import GitLab

    return GitLab(address)


plugin = ForgePlugin(_create, ("gitlab.com",), "oauth2", "-/merge_requests", sign="!")
