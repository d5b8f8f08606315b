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


def is_secret_file(relative_path: str) -> bool:
    *folders, name = relative_path.casefold().split("/")
    if _PUBLIC.match(name):
        return False
    if _SECRET.match(name) or not _SECRET_FOLDERS.isdisjoint((*folders, name)):
        return True
    # As often the name of a package that handles secrets as of a folder that holds them.
    return folders[-1:] == ["secrets"] and not _SOURCE.match(name)
