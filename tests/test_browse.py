"""The viewer's server, run for real on a free local port."""

import asyncio
import http.client
import io
import re
import signal
import socket
import subprocess
import sys
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from PIL import Image
from support import SAMPLES, command
from support.serving import served

import detmap

TRUTH = SAMPLES / "truth.json"
MODELS = [SAMPLES / "model_a.json", SAMPLES / "model_b.json"]
IMAGES = SAMPLES / "images"
URL = re.compile(r"http://127\.0\.0\.1:\d+/\?token=[0-9a-f]{48}\n")


def ask(url, path="/", *, method="GET", with_token=True, **headers):
    """Send one request to the viewer at a URL, and return the response with its `body`."""
    address = urlsplit(url)
    if with_token:
        path += ("&" if "?" in path else "?") + address.query
    with closing(http.client.HTTPConnection(address.hostname, address.port, timeout=30)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        response.body = response.read()
        return response


@pytest.fixture(scope="module")
def result():
    return detmap.evaluate(TRUTH, MODELS[0], images=IMAGES)


@pytest.fixture(scope="module")
def url(result):
    with served(result) as address:
        yield address


@pytest.mark.parametrize("path", ["/", "/picture/0", "/thumbnail/0", "/details?model=0&images=0"])
def test_a_request_without_the_token_is_refused(url, path):
    cookie_name = f"detmap-{urlsplit(url).port}"
    for response in (
        ask(url, path, with_token=False),
        ask(url.partition("?")[0] + "?token=%C3%A9", path),
        ask(url, path, with_token=False, Cookie=f"{cookie_name}=stale"),
    ):
        assert response.status == 403
        assert b"needs its token" in response.body
        assert response.getheader("Set-Cookie") is None


def test_the_token_is_kept_as_a_cookie_for_the_port(url):
    response = ask(url)
    assert response.status == 200
    assert response.getheader("Referrer-Policy") == "no-referrer"
    cookie, *attributes = response.getheader("Set-Cookie").split("; ")
    assert cookie.startswith(f"detmap-{urlsplit(url).port}=")
    assert "HttpOnly" in attributes
    assert ask(url, "/picture/0", with_token=False, Cookie=cookie).status == 200


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:9000", 200), ("example.test", 403), ("127.0.0.1.example.test", 403), ("localhost@example.test", 403)],
)
def test_a_foreign_host_is_refused_even_with_the_token(url, host, status):
    assert ask(url, Host=host).status == status


def test_pictures_are_served_by_position_only(url):
    first = min(IMAGES.iterdir())
    assert ask(url, "/picture/0").body == first.read_bytes()
    assert Image.open(io.BytesIO(ask(url, "/thumbnail/0").body)).format == "JPEG"
    for image in (first.name, "..%2Ftruth.json", "../truth.json", "-1", "100000", "9" * 5000):
        assert ask(url, f"/picture/{image}").status == 404
    assert ask(url, "/picture/0", method="PUT").status == 405


def test_details_are_served_for_positions_that_exist(url):
    assert ask(url, "/details?model=0&images=0,1").getheader("Content-Type") == "application/json"
    assert ask(url, "/details?model=1&images=0").status == 404
    assert ask(url, "/details?model=0&images=0,100000").status == 404


def test_the_page_gets_its_pictures_by_the_cookie_and_a_pasted_link_works(url, open_page):
    page = open_page(url)
    assert page.evaluate("fetch('picture/0').then((response) => response.status)") == 200
    assert page.goto(url.partition("?")[0] + "#score=0.5").status == 200


def test_pictures_near_the_labels_are_served_unasked():
    with pytest.warns(detmap.DetmapWarning, match="near the labels"), served(detmap.evaluate(TRUTH, MODELS[0])) as url:
        assert ask(url, "/picture/0").status == 200


def test_a_wrong_folder_is_named_by_a_warning_and_by_the_server(result, tmp_path):
    with pytest.warns(detmap.DetmapWarning, match="holds no pictures"), served(result, images=tmp_path) as url:
        response = ask(url, "/picture/0")
    assert response.status == 404
    assert f"is not in {tmp_path}" in response.body.decode()
    assert list(tmp_path.iterdir()) == []


def test_a_busy_port_is_named_before_any_input_is_read():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        run = command("browse", "absent.json", "absent.json", "--port", port, "--no-open")
    assert run.returncode == 2
    assert run.stderr.startswith(f"error: --port: port {port} is in use")


def test_under_a_running_event_loop_it_returns_a_viewer_to_stop(result, capsys):
    async def cell():
        return result.browse(no_open=True)

    viewer = asyncio.run(cell())
    assert capsys.readouterr().out == viewer.url + "\n"
    assert ask(viewer.url).status == 200
    viewer.stop()
    socket.create_server(("127.0.0.1", viewer.port)).close()  # the port is free again


SCRIPT = "import sys, detmap; detmap.evaluate(*sys.argv[1:3]).browse(sys.argv[3], no_open=True)"


@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
@pytest.mark.parametrize(
    ("words", "stop"),
    [
        (["-m", "detmap", "browse", TRUTH, MODELS[0], "--images", IMAGES, "--no-open", "--quiet"], signal.SIGINT),
        (["-m", "detmap", "browse", TRUTH, *MODELS, "--images", IMAGES, "--no-open", "--quiet"], signal.SIGTERM),
        (["-c", SCRIPT, TRUTH, MODELS[0], IMAGES], signal.SIGINT),
    ],
    ids=["one model", "two models", "script"],
)
def test_it_prints_its_url_first_and_serves_until_it_is_stopped(words, stop):
    def take_ctrl_c():  # a job in the background passes on that it ignores Ctrl-C
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, *map(str, words)], preexec_fn=take_ctrl_c, **pipes) as process:
        try:
            first_line = process.stdout.readline()
            assert URL.fullmatch(first_line)
            assert ask(first_line.strip(), "/picture/0").status == 200
            process.send_signal(stop)
            assert process.communicate(timeout=30) == ("", "")
            assert process.returncode == 0
        finally:
            process.kill()
