import os
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from subprocess import PIPE

import httpx
import pytest
from chat_server import completion, serving
from consults import SCREENED

import treatwise
from treatwise.cli import main
from treatwise.errors import InputError
from treatwise.web import server
from treatwise.web.guards import MAX_BYTES

TOKEN = "an-invented-token-for-tests"
UNUSUAL = {"question": "My neighbour wonders about all this"}  # which only a chat model could read
posix = pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv(server.TOKEN_VARIABLE, raising=False)


@pytest.fixture
def refused(monkeypatch, capsys):
    def run(*words):
        monkeypatch.setattr(sys, "argv", ["treatwise", "serve", *words])
        with pytest.raises(SystemExit) as stopped:
            main()
        assert stopped.value.code == 2
        return capsys.readouterr().err

    return run


@contextmanager
def started(folder, chat):
    """The real command on loopback, and a client that has given it the token as a browser would."""
    start = "import signal, treatwise.cli; signal.signal(2, signal.default_int_handler); treatwise.cli.main()"
    command = [sys.executable, "-c", start, "serve", "--port", "0", "--chat", chat]
    environment = os.environ | {server.TOKEN_VARIABLE: TOKEN}
    with subprocess.Popen(command, stdout=PIPE, stderr=PIPE, text=True, cwd=folder, env=environment) as process:
        try:
            address = re.fullmatch(r"Open (http://127\.0\.0\.1:\d+)/\n", process.stdout.readline())[1]
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                assert client.get("/api/model").status_code == 401
                assert client.get("/", params={"token": TOKEN}).status_code == 303
                yield process, client
        finally:
            process.kill()


def interrupted(process):
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 0
    return process.stdout.read(), process.stderr.read()


@posix
def test_ctrl_c_does_not_wait_for_a_chat_model(tmp_path):
    asked, released = threading.Event(), threading.Event()

    def slow(_):
        asked.set()
        released.wait(60)
        return completion({})

    with serving(slow) as chat, ThreadPoolExecutor(1) as pool, started(tmp_path, chat.address) as (process, client):
        waiting = pool.submit(client.post, "/api/ask", json={"patient": SCREENED} | UNUSUAL)
        assert asked.wait(30)
        _, errors = interrupted(process)
        released.set()
        assert waiting.result().status_code == 503 and "Traceback" not in errors


@posix
def test_twenty_at_once_get_their_own_answers_and_leave_no_trace(tmp_path, private_cache):
    consults = [
        {
            "patient": SCREENED | {"age": 41 + 2 * k, "sbp": 110.777 + 3 * k, "smoker": k % 3 == 0},
            "preferences": {"pill_burden": 0.001 * (1 + k % 7)},
        }
        for k in range(20)
    ]
    together = threading.Barrier(len(consults), timeout=60)

    def ask(consult):
        together.wait()
        return client.post("/api/decide", json=consult).json()["answer"]

    with serving(lambda _: completion({})) as chat, started(tmp_path, chat.address) as (process, client):
        with ThreadPoolExecutor(len(consults)) as pool:
            answers = list(pool.map(ask, consults))
        assert client.post("/api/ask", json=consults[0] | UNUSUAL).status_code == 200
        assert client.post("/api/note", content=iter([b" " * MAX_BYTES, b" "])).status_code == 413
        output, errors = interrupted(process)
    assert answers == [treatwise.decide("statin", **consult).to_dict() for consult in consults]
    assert {answer["recommended"] for answer in answers} == {"statin", "no_statin"}
    assert errors == ""
    assert output.endswith("Press Ctrl-C to stop.\n") and TOKEN not in output
    assert chat.requests
    assert not [path for folder in (tmp_path, private_cache) for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "clinic", "127.0.0.1.other.test"])
def test_any_address_but_loopback_has_a_token_and_a_warning(host, monkeypatch):
    access = server.access_for(host)
    assert len(access.token) >= 32 and access.token != server.access_for(host).token
    assert access.token not in repr(access)
    assert all(part in server.announcement(host, 8000, access) for part in (access.token, "unencrypted"))
    monkeypatch.setenv(server.TOKEN_VARIABLE, TOKEN)
    access = server.access_for(host)
    assert access.admits(TOKEN) and TOKEN not in server.announcement(host, 8000, access)


def test_the_command_enforces_the_token_that_it_generates(monkeypatch, capsys):
    from starlette.testclient import TestClient

    apps, listening = [], server.listening
    monkeypatch.setattr(server, "listening", lambda host, port: listening("127.0.0.1", 0))
    monkeypatch.setattr(server, "run", lambda app, bound: apps.append(app))
    monkeypatch.setattr(sys, "argv", ["treatwise", "serve", "--host", "0.0.0.0"])
    with pytest.raises(SystemExit):
        main()
    address, token = re.search(r"Open (\S+)\n.* (\S+)\n", capsys.readouterr().out).groups()
    client = TestClient(apps[0], base_url=address)
    assert client.get("/api/model").status_code == 401
    assert client.get("/api/model", headers={"Authorization": f"Bearer {token}"}).status_code == 200


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "localhost"])
def test_loopback_needs_no_token(host):
    assert server.access_for(host).token is None


def test_a_weak_token_is_refused_and_not_repeated(monkeypatch):
    monkeypatch.setenv(server.TOKEN_VARIABLE, "qwerty")
    with pytest.raises(InputError, match="16 to 512") as raised:
        server.access_for("0.0.0.0")
    assert "qwerty" not in str(raised.value)


def test_a_busy_port_is_named(refused):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port} is in use" in refused("--port", str(port))


def test_what_is_missing_is_named_before_anything_is_served(refused, monkeypatch, tmp_path):
    assert "no such folder" in refused("--library", str(tmp_path / "absent"))
    assert "Did you mean 'statin'" in refused("statins")
    assert "--chat-keep" in refused("--chat-keep")
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert '"treatwise[serve]"' in refused()
