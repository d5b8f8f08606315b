"""Programs that list or search whole folders."""

import posixpath

from imbridge.policy.effects import Enters, everything
from imbridge.policy.programs.invocation import Invocation, Unclear
from imbridge.policy.programs.usage import Arguments, parse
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
    "txt": "*.txt",
    "rst": "*.rst",
    "sql": "*.{sql,psql}",
    "php": "*.{php*,pht*}",
    "ruby": "*{.rb,.rbw,.rake,.ru,.gemspec,.irbrc,file}",
    "kotlin": "*.{kt,kts}",
    "swift": "*.swift",
    "cs": "*.cs",
}
_GREP_LISTING = {"-l", "-r", "-e", "-i", "-w", "-E", "-F", "-I", "--include", "--exclude-dir"}
_RIPGREP_LISTING = {"-l", "--files", "-0", "-e", "-i", "-w", "-F", "-g", "--glob", "-t", "--type"}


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
    follows = call.program != "du" and not (call.program == "ls" and parsed.has("-d"))
    for path in parsed.operands or ["."]:
        call.look(path, follows=follows or parsed.has("-H -L"))


def lines(call: Invocation) -> None:
    parsed = parse(call.program, call.args)
    parsed.apply(call)
    _pass_names_on(call, parsed, "-n -r -u")


def _pass_names_on(call: Invocation, parsed: Arguments, options: str) -> None:
    """With no more than these options, a filter prints only whole lines of its input."""
    if not parsed.operands and all(name in options.split() for name, _ in parsed.options):
        call.stdout.files = call.stdin.files


def _names(call: Invocation, searches: list[tuple[str, Enters]]) -> list[str]:
    """What a search that lists files may print."""
    found = []
    for root, enters in searches:
        if not call.is_folder(root):
            found.append(root)
            continue
        for name, is_folder, is_link in call.below(call.resolve(root), enters):
            if not is_folder and not is_link:
                found.append(name if root == "." else posixpath.join(root, name))
    return found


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
        _pass_names_on(call, parsed, "-v -i -w -x -e -E -F")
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
    if parsed.has("-l") and {name for name, _ in parsed.options} <= _GREP_LISTING:
        call.stdout.files = lambda: _names(call, [(root, enters) for root in roots])


def ripgrep(call: Invocation) -> None:
    parsed = parse("rg", call.args)
    parsed.apply_options(call)
    if parsed.has("-L --follow"):
        raise Unclear("--follow")
    opens = not parsed.has("--files --type-list")
    if opens and not parsed.has("-e --regexp -f --file"):
        parsed.take()
    types = [_RIPGREP_TYPES.get(name, "*") for name in parsed.values("-t --type")]
    # It drops the = of -g=GLOB, and applies --iglob after every --glob.
    globs = [
        glob.removeprefix("=") for glob in parsed.values("-g --glob") + parsed.values("--iglob")
    ]
    hidden = parsed.has("-. --hidden") or len(parsed.values("-u --unrestricted")) > 1
    skips_ignored = not parsed.has("-u --unrestricted --no-ignore --no-ignore-vcs")
    searches = [
        (path, like_ripgrep(call, path, types + globs, hidden=hidden, skips_ignored=skips_ignored))
        if call.is_folder(path)
        else (path, everything)
        for path in parsed.operands or ["."]
    ]
    for path, enters in searches:
        if opens:
            call.read_tree(path, enters)
        else:
            call.look(path)
    if parsed.has("-l --files") and {name for name, _ in parsed.options} <= _RIPGREP_LISTING:
        call.stdout.files = lambda: _names(call, searches)
