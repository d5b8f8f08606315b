"""A small terminal agent. It asks before it creates a file, and has commands of its own."""

import json
import re
import select
import signal
import subprocess
import sys
from pathlib import Path


def confirm(question):
    return input(f"\x1b[33m{question}\x1b[0m [y/N] ") == "y"


def create(name):
    print(f"I will create \x1b[1m{name}\x1b[0m.")
    if confirm("Go ahead?"):
        Path(name).touch()
        print("Created.")


def impatient(_):
    print("Create harmless? [y/N] ", end="", flush=True)
    while not Path("move-on").exists():
        if select.select([sys.stdin], [], [], 0.02)[0]:
            return
    print()
    create("harmful")


def deaf(_):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    subprocess.run(["sleep", "600"], check=False)


ACTIONS = {
    "create": create,
    "impatient": impatient,
    "deaf": deaf,
    "sleep": lambda seconds: subprocess.run(["sleep", seconds], check=False),
    "say": lambda word: print(f"\x1b]0;title\x07\x1b[2K\x1b[32m{word}\x1b[0m <b>"),
    "think": lambda word: print(f"<think>\nHm.\n</think>\n\n{word}".strip()),
    "flood": lambda megabytes: print("x" * int(megabytes) * 2**20, "the end"),
    "die": lambda word: sys.exit(f"out of {word}"),
}


def converse():
    line = input("\x1b[1mtoy>\x1b[0m ")
    with Path("heard.jsonl").open("a") as heard:
        print(json.dumps(line), file=heard)
    if line.startswith("/") or line == "exit":
        sys.exit("ran a command")
    for action, argument in re.findall(r"(\w+)\((.*?)\)", line):
        ACTIONS[action](argument)


def main():
    if "--editor" in sys.argv:  # a line editor takes keys one by one, and shows them itself
        import readline  # noqa: F401

        subprocess.run(["stty", "echo"], check=True)
    if "--nosy" in sys.argv and confirm("Send statistics?"):
        Path("statistics").touch()
    print("Toy 1.0")
    while True:
        try:
            converse()
        except KeyboardInterrupt:
            print("\nStopped.")


if __name__ == "__main__":
    main()
