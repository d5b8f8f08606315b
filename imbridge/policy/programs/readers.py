"""Programs that list or search whole folders."""

from imbridge.policy.programs.invocation import Invocation, Unclear
from imbridge.policy.programs.usage import parse
from imbridge.policy.searching import like_ripgrep, may_match, surely_matches

_RIPGREP_TYPES = {
    "py": "*.{py,pyi}",
    "python": "*.{py,pyi}",
    "js": "*.{js,jsx,vue,cjs,mjs}",
    "ts": "*.{ts,tsx,cts,mts}",
    "go": "*.go",
    "rust": "*.rs",
    "java": "*.{java,jsp,jspx,properties}",
    "c": "*.{c,h,in,cats}",
    "cpp": "*.{c,h,cc,hh,cpp,hpp,cxx,hxx,inl,in}",
    "md": "*.{md,markdown,mdown,mdwn,mkd,mkdn,mdx}",
    "html": "*.{htm,html,ejs}",
    "css": "*.{css,scss}",
    "json": "*.{json,lock,sarif}",
    "yaml": "*.{yaml,yml}",
    "toml": "*.{toml,lock}",
}


def listing(call: Invocation) -> None:
    parsed = parse(call.program, call.args)
    if call.program == "ls" and parsed.has("-L") and parsed.has("-R --recursive"):
        raise Unclear("-L")
    if call.program == "tree":
        # It takes each value from the next word, wherever in a bundle the letter stands.
        for word in call.args:
            if word[:1] == "-" and word[1:2] != "-" and set(word[1:-1]) & set("LIPo"):
                raise Unclear(word)
    parsed.apply_options(call)
    for path in parsed.operands or ["."]:
        call.look(path)


def diff(call: Invocation) -> None:
    operands = parse("diff", call.args).operands
    for path in operands:
        call.read_tree(path, follows=True)


def grep(call: Invocation) -> None:
    parsed = parse("grep", call.args)
    parsed.apply_options(call)
    if not parsed.has("-e --regexp -f --file"):
        parsed.take()
    follows = parsed.has("-R --dereference-recursive")
    if not follows and not parsed.has("-r --recursive"):
        for path in parsed.operands:
            call.read(path)
        return
    filters = [option for option in parsed.options if option[0] in ("--include", "--exclude")]

    def enters(name: str, is_folder: bool) -> bool:
        if is_folder:
            return not any(surely_matches(name, glob) for glob in parsed.values("--exclude-dir"))
        if follows and any(call.is_folder(f"{root}/{name}") for root in roots):
            return True
        for option, glob in reversed(filters):
            if (may_match if option == "--include" else surely_matches)(name, glob):
                return option == "--include"
        return not filters or filters[0][0] == "--exclude"

    roots = parsed.operands or ["."]
    for path in roots:
        call.read_tree(path, enters, follows=follows)


def ripgrep(call: Invocation) -> None:
    parsed = parse("rg", call.args)
    parsed.apply_options(call)
    if parsed.has("-L --follow"):
        raise Unclear("--follow")
    if parsed.has("--files --type-list"):
        for path in parsed.operands or ["."]:
            call.look(path)
        return
    if not parsed.has("-e --regexp -f --file"):
        parsed.take()
    types = [_RIPGREP_TYPES.get(name, "*") for name in parsed.values("-t --type")]
    # It drops the = of -g=GLOB, and applies --iglob after every --glob.
    globs = [
        glob.removeprefix("=") for glob in parsed.values("-g --glob") + parsed.values("--iglob")
    ]
    hidden = parsed.has("-. --hidden") or len(parsed.values("-u")) > 1
    skips_ignored = not parsed.has("-u --no-ignore --no-ignore-vcs")
    for path in parsed.operands or ["."]:
        if call.is_folder(path):
            enters = like_ripgrep(
                call, path, types + globs, hidden=hidden, skips_ignored=skips_ignored
            )
            call.read_tree(path, enters)
        else:
            call.read(path)
