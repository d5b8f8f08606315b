"""`allow_hosts`. Every name here leads to a server of the test's own, and none is looked up."""

import asyncio
import base64
import os
import socket
import sys

import pytest

from imbridge.common.paths import socket_address
from imbridge.ports.phrase import Problem
from imbridge.runner.sandbox import hosts
from imbridge.runner.sandbox.hosts import Destination, Hosts
from tests.runner.sandbox.machine import until, write
from tests.runner.sandbox.servers import owners_proxy, web_server
from tests.tools import need_programs

CURL = "curl -sS --max-time 20"
THROUGH_PROXY = f"{CURL} --noproxy ''"
TO_PROXY = "exec 3<>/dev/tcp/127.0.0.1/${HTTP_PROXY##*:};"


@pytest.fixture(autouse=True)
def looked_up(monkeypatch):
    names, real = [], socket.getaddrinfo

    def resolve(host, *arguments, **options):
        names.append(host)
        return real("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return names


@pytest.fixture
async def server():
    async with web_server() as server:
        yield server


@pytest.fixture
async def upstream(machine):
    async with owners_proxy() as proxy:
        machine.environ |= dict.fromkeys(("HTTP_PROXY", "https_proxy"), proxy.address)
        yield proxy
        await machine.close()


class Approver:
    def __init__(self, answer=None):
        self.asked = []
        self.answer = asyncio.Future()
        if answer is not None:
            self.answer.set_result(answer)

    async def __call__(self, host):
        self.asked.append(host)
        return await self.answer


async def test_the_network_is_open_without_allow_hosts(machine, server):
    assert (await machine.run(f"{CURL} {server.address}/a")).output == "GET /a\n"


@pytest.mark.parametrize("how", [CURL, THROUGH_PROXY, f"{THROUGH_PROXY} --proxytunnel"])
async def test_only_listed_servers_and_the_model_are_reached_on_loopback(machine, server, how):
    approver = Approver(True)
    async with web_server() as model, web_server() as unlisted:
        machine.enclose(allow_hosts=[f"localhost:{server.port}", "*"], admit_host=approver)
        ran = await machine.run(
            f"{how} {server.address}/listed localhost:{model.port}/model",
            model_urls=(f"http://{model.address}/v1", "https://{region}.unused.test"),
        )
        refused = await machine.run(f"{how} -f {unlisted.address}")

    assert ran.output == "GET /listed\nGET /model\n"
    assert refused.status != 0
    assert f":{unlisted.port}`" in refused.explanation
    assert "`allow_hosts`" in refused.explanation
    assert (unlisted.requests, approver.asked) == ([], [])


async def test_no_other_spelling_or_port_line_reaches_an_unlisted_server(machine, server):
    machine.enclose(allow_hosts=["*"], admit_host=Approver(True))
    spellings = ["127.1", "2130706433", "0x7f.1", "0.0.0.0", "[::ffff:127.0.0.1]", "LOCALHOST."]
    for host in (*spellings, "a.localhost", "leads-here.test"):
        request = f"CONNECT {host}:{server.port} HTTP/1.0\\r\\n\\r\\n"
        ran = await machine.run(f"{TO_PROXY} printf '{request}' >&3; head -1 <&3")
        assert ran.output.startswith(("HTTP/1.1 400", "HTTP/1.1 403")), host

    [proxy] = machine.folders.settings.glob("*.sock")
    with socket_address(proxy) as address:
        reader, writer = await asyncio.open_unix_connection(address)
    writer.write(b"%d\nGET / HTTP/1.0\r\n\r\n" % server.port)
    assert (await reader.read()).startswith(b"HTTP/1.1 400")
    writer.close()
    assert server.requests == []


async def test_the_sandbox_has_only_a_loopback_of_its_own(machine):
    machine.enclose(allow_hosts=[])
    write(machine.workspace / "page", "own server\n")
    ran = await machine.run(
        f"{sys.executable} -m http.server -b 127.0.0.1 8000 >/dev/null 2>&1 &"
        "until curl -s localhost:8000/page; do sleep 0.02; done; tail -n +2 /proc/net/route"
    )
    assert ran.output == "own server\n"


@pytest.mark.parametrize("how", ["", "-H 'Transfer-Encoding: chunked'", "--proxytunnel"])
async def test_megabytes_pass_unchanged_to_a_name_listed_with_its_port(machine, server, how):
    machine.enclose(allow_hosts=[f"Build.Test:{server.port}"])
    (machine.workspace / "sent").write_bytes(os.urandom(5_000_000))
    url = f"http://build.test:{server.port}/a%2Fb/../c?d=%20&e"
    ran = await machine.run(f"{CURL} {how} --path-as-is --data-binary @sent '{url}' | cmp - sent")
    assert (ran.status, ran.output) == (0, "")
    [request] = server.requests
    assert (request.host, request.raw_path) == (f"build.test:{server.port}", "/a%2Fb/../c?d=%20&e")


async def test_an_unlisted_host_is_neither_reached_nor_looked_up(machine, upstream, looked_up):
    machine.enclose(allow_hosts=["*.shop.test"])
    assert (await machine.run(f"{CURL} -p http://api.shop.test")).output == "proxied\n"
    for command in (
        f"{CURL} https://other.test",
        f"{CURL} -f http://other.test",
        "git ls-remote https://other.test/shop.git",
        "wget -O- https://other.test",
    ):
        ran = await machine.run(command)
        assert "reach `other.test`" in ran.explanation, ran.output
    assert "other.test" not in str([upstream.requests, looked_up])
    assert (await machine.run("echo other.test is misspelt; false")).explanation is None


FETCH = """
public class Fetch {
    public static void main(String[] urls) throws Exception {
        for (String url : urls) {
            try {
                java.net.URI.create(url).toURL().openStream().transferTo(System.out);
            } catch (java.io.IOException error) {
                System.out.println(error);
            }
        }
    }
}
"""


async def test_java_reaches_a_listed_host_and_no_other(machine, server):
    need_programs("javac")
    machine.enclose(allow_hosts=[host := f"repo.test:{server.port}"])
    write(machine.workspace / "Fetch.java", FETCH)
    ran = await machine.run(f"java Fetch.java http://{host}/a.jar https://other.test")
    *_, fetched, refused = ran.output.splitlines()
    assert fetched == "GET /a.jar"
    assert "other.test:443 is not in allow_hosts" in refused


async def test_a_new_host_is_asked_about_once_and_a_yes_is_remembered(machine, upstream):
    approver = Approver()
    machine.enclose(allow_hosts=["listed.test"], admit_host=approver)
    waiting = await machine.start(f"for n in 1 2 3 4; do {CURL} -p new.test:8$n & done; wait")
    await until(lambda: approver.asked)
    assert (await machine.run(f"{CURL} listed.test")).output == "proxied\n"
    assert "new.test" not in str(upstream.requests)

    approver.answer.set_result(True)
    assert (await machine.finish(waiting)).output == "proxied\n" * 4
    assert (await machine.run(f"{CURL} NEW.test.")).output == "proxied\n"
    assert approver.asked == ["new.test"]


async def test_a_yes_counts_after_the_command_has_given_up(machine, upstream):
    approver = Approver()
    machine.enclose(allow_hosts=[], admit_host=approver)
    impatient = await machine.run("curl -sS --max-time 0.5 new.test")
    assert "`new.test`" in impatient.explanation
    approver.answer.set_result(True)
    assert (await machine.run(f"{CURL} new.test")).output == "proxied\n"
    assert approver.asked == ["new.test"]


@pytest.mark.parametrize("fails", [False, True])
async def test_after_a_no_retries_raise_no_card(machine, upstream, fails):
    approver = Approver(None if fails else False)
    if fails:
        approver.answer.set_exception(OSError("the card was not delivered"))
    machine.enclose(allow_hosts=[], admit_host=approver)
    ran = await machine.run(f"{CURL} new.test new.test new.test")
    assert ran.output == "imbridge's sandbox: new.test:80 is not in allow_hosts\n" * 3
    assert (approver.asked, upstream.requests) == (["new.test"], [])


async def test_a_refused_host_is_asked_about_again_later(monkeypatch):
    monkeypatch.setattr(hosts, "_QUIET_SECONDS", 0)
    approver = Approver(False)
    allowed = Hosts([], approver)
    assert [await allowed.admits(Destination("new.test", 443)) for _ in range(2)] == [False] * 2
    assert approver.asked == ["new.test"] * 2


async def test_a_flood_of_hosts_raises_few_cards_and_closing_withdraws_them(machine, upstream):
    approver = Approver()
    launcher = machine.enclose(allow_hosts=[], admit_host=approver)
    process = await machine.start(f"for n in $(seq 12); do {CURL} h$n.test & done; wait")
    for _ in range(4):
        assert b"not in allow_hosts" in await process.stdout.readline()
    assert len(approver.asked) == 8

    await launcher.close()
    assert approver.answer.cancelled()
    assert list(machine.folders.settings.iterdir()) == []


async def test_the_owners_proxy_gets_its_login_which_the_sandbox_never_sees(
    machine, upstream, server
):
    address = f"http://owner:p%40ss@{upstream.address}"
    machine.environ |= {"HTTP_PROXY": address, "https_proxy": address, "NO_PROXY": "a, .near.test"}
    near = f"build.near.test:{server.port}"
    machine.enclose(allow_hosts=["far.test", near, server.address])
    ran = await machine.run(
        f"{CURL} far.test/plain; {CURL} -p far.test:443; {CURL} {near}/near;"
        f"{THROUGH_PROXY} {server.address}/loopback; grep -s owner: /proc/[0-9]*/environ"
    )
    assert ran.output == "proxied\nproxied\nGET /near\nGET /loopback\n"
    plain, tunnel, inside = upstream.requests
    assert plain.startswith("GET http://far.test/plain ")
    assert tunnel.startswith("CONNECT far.test:443 ")
    login = base64.b64encode(b"owner:p@ss").decode()
    assert [login in head for head in (plain, tunnel, inside)] == [True, True, False]


@pytest.mark.parametrize("first", ["GET http://listed.test/", "CONNECT blocked.test:443"])
async def test_a_second_request_cannot_ride_on_the_first(machine, upstream, first):
    machine.enclose(allow_hosts=["listed.test", "blocked.test"])
    rest = " HTTP/1.1\\r\\nHost: other.test\\r\\n\\r\\n"
    second = f"printf 'GET http://other.test/{rest}' >&3"
    await machine.run(
        f"{TO_PROXY} printf '{first}{rest}GET http://other.test/{rest}' >&3;"
        f"read <&3; {second}; cat <&3"
    )
    [request] = upstream.requests
    assert "other.test" not in request


async def test_a_failure_beyond_the_sandbox_is_told_as_it_is(machine):
    async with web_server() as gone:
        pass
    machine.environ["https_proxy"] = "socks5://owner:password@127.0.0.1"
    machine.enclose(allow_hosts=[f"down.test:{gone.port}"])
    down = await machine.run(f"{CURL} down.test:{gone.port}")
    assert down.output.startswith(f"imbridge could not reach down.test:{gone.port}")
    socks = await machine.run(f"{CURL} -vp down.test:{gone.port}")
    assert "HTTPS_PROXY must name an HTTP proxy" in socks.output
    assert "password" not in socks.output
    assert (down.explanation, socks.explanation) == (None, None)


@pytest.mark.parametrize(
    "sent",
    [
        "nonsense\\r\\n\\r\\n",
        "GET /no-host HTTP/1.0\\r\\n\\r\\n",
        "CONNECT a.test HTTP/1.0\\r\\n\\r\\n",
        "CONNECT a.test:99999 HTTP/1.0\\r\\n\\r\\n",
        "CONNECT *.test:443 HTTP/1.0\\r\\n\\r\\n",
        "CONNECT <@everyone>:443 HTTP/1.0\\r\\n\\r\\n",
        "GET https://a.test/ HTTP/1.0\\r\\n\\r\\n",
        "GET http://a.test/%020000d",
    ],
)
async def test_a_request_that_is_not_understood_is_refused_unasked(machine, sent):
    approver = Approver(True)
    machine.enclose(allow_hosts=[], admit_host=approver)
    ran = await machine.run(f"{TO_PROXY} printf '{sent}' >&3; head -1 <&3")
    assert ran.output.startswith("HTTP/1.1 400")
    assert approver.asked == []


@pytest.mark.parametrize(
    ("entry", "wanted", "allowed"),
    [
        ("example.org", "example.org:22", True),
        (" Example.ORG. ", "example.org:443", True),
        ("example.org", "api.example.org:443", False),
        ("example.org", "example.org.other.test:443", False),
        ("*.example.org", "a.b.example.org:443", True),
        ("*.example.org", "badexample.org:443", False),
        ("example.org:8443", "example.org:443", False),
        ("https://example.org/simple/", "example.org:443", True),
        ("https://example.org", "example.org:22", False),
        ("bücher.example", "xn--bcher-kva.example:443", True),
        ("[2001:db8:0::1]", "[2001:db8::1]:443", True),
        ("localhost:5432", "[::1]:5432", True),
        ("127.0.0.1:5432", "127.0.0.2:5432", False),
        ("*", "[fe80::1]:80", False),
        ("*", "localhost:5432", False),
    ],
)
def test_what_an_entry_allows(entry, wanted, allowed):
    assert Hosts([entry], None).allows(Destination.parse(wanted)) == allowed


@pytest.mark.parametrize(
    ("entry", "advice"),
    [
        ("localhost", "needs a port"),
        ("127.0.0.1:80", "needs a port"),
        ("a.test, b.test", "Write a host as"),
        ("10.0.0.0/8", "Write a host as"),
        ("", "Write a host as"),
    ],
)
async def test_an_entry_that_cannot_work_is_refused(machine, entry, advice):
    with pytest.raises(Problem, match=f"cannot admit `{entry}`.*{advice}"):
        machine.enclose(allow_hosts=[entry])
