"""Files in a project that hold secrets, known by their names."""

import fnmatch
import re


def any_of(globs: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs.split())))


_SECRET = any_of("""
    .env .env.* .env-* .env_* .env~ *.env .envrc .envrc.* .dev.vars .flaskenv
    *.pem *.key *.p8 *.p12 *.pfx *.jks *.keystore *.ppk *.kdbx *.ovpn *.keytab
    id_rsa* id_dsa* id_ecdsa* id_ed25519* *_rsa *_ed25519
    .netrc _netrc .npmrc .pypirc .pgpass .my.cnf .htpasswd .git-credentials .vault-token
    .dockercfg .s3cfg .boto kubeconfig *.kubeconfig
    *.tfvars *.tfvars.json *.tfstate *.tfstate.backup
    .credentials* credentials.json credentials.y*ml credentials.toml credentials.ini
    credentials.csv credentials.txt *-credentials.json *_credentials.json client_secret*.json
    service-account*.json service_account*.json serviceaccount*.json token.json
    .secret .secrets *.secret *.secrets secret*.json secret*.y*ml secret*.toml secret*.ini
    secret*.txt secret*.properties
""")
_PUBLIC = any_of("""
    *.example *.sample *.template *.tmpl *.dist *.pub example.* sample.* template.*
    *.example.json *.example.y*ml *.example.toml *.example.env *.example.tfvars
    cacert.pem ca.pem cert.pem chain.pem fullchain.pem
""")
_SECRET_FOLDERS = frozenset({".ssh", ".gnupg", ".aws", ".azure", ".kube", ".secrets"})
_SOURCE = any_of("*.py *.pyc *.js *.ts *.tsx *.go *.rs *.java *.rb *.md *.rst .git*")

LARGEST_HARMLESS = 10_000  # bytes
_HARMLESS_LINE = re.compile(
    r"""
    | [#;] (?>(?: [ ,.'`()!?/#;-]++ | [A-Za-z]{1,20}+(?![A-Za-z]) )*)  # a comment in plain words
    | [^\s=]++ \s*=\s* "?\$\{\w+\??\}"?  # the value is in the environment
    | [a-z-]++ \s*=\s* (?: true | false )
    | (?: @[\w.-]+: )? (?: registry | disturl | [a-z_-]+mirror ) \s*=\s*
      "? https?://[\w.-]++ (?: :\d+ )? (?>(?: /[a-z_.-]{0,20}+\d? )*) "?
    | (?: save-prefix | tag-version-prefix | node-linker | loglevel | access | tag | resolution-mode
        | (?: public- )? hoist-pattern \[\] | (?: use- )? node-version | lockfile-version
        | min(?:imum)?-release-age | fetch-[a-z-]+ | install-strategy | link-workspace-packages
        | audit-level | package-import-method | node-options | script-shell | store-dir | cache
      ) \s*=\s* [\w\ "'*@/.^~!=-]{0,60}
    """,
    re.VERBOSE | re.ASCII,
)


def is_secret_file(relative_path: str) -> bool:
    *folders, name = relative_path.casefold().split("/")
    if _PUBLIC.match(name):
        return False
    if _SECRET.match(name) or not _SECRET_FOLDERS.isdisjoint((*folders, name)):
        return True
    # As often the name of a package that handles secrets as of a folder that holds them.
    return folders[-1:] == ["secrets"] and not _SOURCE.match(name)


def may_be_harmless(path: str) -> bool:
    """Most projects' `.npmrc` holds settings only, so its content decides."""
    return path.rpartition("/")[2] == ".npmrc" and not is_secret_file(path.removesuffix("rc"))


def is_harmless(npmrc: str) -> bool:
    return all(_HARMLESS_LINE.fullmatch(line.strip()) for line in npmrc.splitlines())
