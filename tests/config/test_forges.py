"""`[projects.NAME.forge]`, and where its token may go."""

import os

import pytest

from adapters.forges.github.forge import api_root
from imbridge.config.forges import git_settings, repository_at
from imbridge.runner.variables import without

TOKEN = "short-one"


def table(owner, *remotes, keys=f'token = "{TOKEN}"'):
    added = (f"git remote add r{number} {url}" for number, url in enumerate(remotes))
    owner.sh("; ".join(("git init -q", *added)))
    return f'[projects.shop]\npath = "{owner.project}"\n[projects.shop.forge]\n{keys}\n'


@pytest.mark.parametrize(
    ("remote", "keys", "kind", "site"),
    [
        ("git@github.com:acme/shop.git", "", "github", "https://github.com"),
        ("https://me:pw@GitLab.com/acme/shop", "", "gitlab", "https://gitlab.com"),
        ("ssh://git@git.example:2222/acme/shop", 'kind = "Gitea"', "gitea", "https://git.example"),
        (
            "https://git.example:8443/acme/shop/",
            'kind="github"',
            "github",
            "https://git.example:8443",
        ),
        ("work:acme/shop", 'api_url = "https://api.github.com/"', "github", "https://github.com"),
        (
            "a@a.ghe.com:acme/shop",
            'api_url = "https://api.a.ghe.com"',
            "github",
            "https://a.ghe.com",
        ),
        (
            "https://example.org/git/acme/shop.git",
            'kind = "gitlab"\napi_url = " https://example.org:443/git/api/v4/ "',
            "gitlab",
            "https://example.org/git",
        ),
    ],
)
def test_the_forge_and_the_repository_are_found(owner, load, remote, keys, kind, site):
    forge = load(table(owner, remote, keys=f'token = "t"\n{keys}')).projects["shop"].forge
    assert (forge.kind, forge.api_url, repository_at(forge, remote)) == (kind, site, "acme/shop")


def test_each_edition_of_github_has_its_api_elsewhere():
    assert api_root("https://github.com") == "https://api.github.com"
    assert api_root("https://a.ghe.com") == "https://api.a.ghe.com"
    assert api_root("https://git.example") == "https://git.example/api/v3"


@pytest.mark.parametrize(
    ("remotes", "keys", "said"),
    [
        ([], 'token = "t"', "api_url: is missing, and"),
        (["git@github.com:a/b", "git@gitlab.com:a/b"], 'token = "t"', "github.com and gitlab.com"),
        (["git@git.example:a/b"], 'token = "t"', "kind: is missing, and git.example could be"),
        (["http://git.example/a/b"], 'token = "t"\nkind = "gitea"', "not encrypted"),
        (["git@github.com:a/b"], 'token = "t"\nkind = "svn"', "gitea, github, gitlab"),
        (["git@github.com:a/b"], 'kind = "github"', "token: is missing"),
        (["git@github.com:a/b"], 'token = " "', "token: is empty"),
        (["git@github.com:a/b"], 'token = "a\\nb"', "token: has a space"),
        (["git@github.com:a/b"], 'token = { env = "NONE" }', "token: NONE is set neither"),
        ([], 'token = "t"\napi_url = "git.example"', "starts with https://"),
        ([], 'token = "t"\napi_url = "https://me:pw@git.example"', "address alone"),
    ],
)
def test_a_mistake_names_its_key(owner, refusal, remotes, keys, said):
    assert said in refusal(table(owner, *remotes, keys=keys))


def test_git_gets_the_token_only_for_the_forges_own_address(owner, load):
    project = load(table(owner, "https://github.com/acme/shop")).projects["shop"]
    assert git_settings(project, "https://github.com:443/acme/shop.git")
    for other in (
        "git@github.com:acme/shop.git",
        "http://github.com/acme/shop",
        "https://github.com:8443/acme/shop",
        "https://github.com.example.org/acme/shop",
        "https://github.com@example.org/acme/shop",
        "https://example.org\\@github.com/acme/shop",
        "https://example.org/github.com/acme/shop",
        "https://github.com/acme/../shop",
        "ext::https://github.com/acme/shop",
        "/srv/acme/shop",
    ):
        assert git_settings(project, other) is None, other
    assert repository_at(project.forge, "git@gitlab.com:acme/shop.git") is None


def test_a_token_from_a_variable_is_masked_and_withheld_from_agents(owner, load, monkeypatch):
    monkeypatch.setenv("FORGE", TOKEN)
    config = load(table(owner, "git@github.com:a/b", keys='token = { env = "FORGE" }'))
    assert TOKEN in config.secrets
    assert TOKEN not in repr(config)
    assert "FORGE" not in without(config.chat_secrets, os.environ)
