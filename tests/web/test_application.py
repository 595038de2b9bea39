"""Logins, long jobs, and the server itself."""

import socket
import ssl
import subprocess
import threading
from dataclasses import replace
from http.client import HTTPConnection, HTTPSConnection

import pytest

from station.domain.errors import InputError, OperationError
from station.domain.status import STATION_ACTOR
from station.operations.users import accounts, logins
from station.web.application import create_app
from station.web.server import check_page, serve_page
from station.web.shared.jobs import start_job
from tests.web.fake_line import served, with_web


@pytest.fixture
def certify(context, program):
    def make(name, *protection):
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=station -days 1".split()  # noqa: SIM905
        files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        command = [program("openssl"), *request, *files, *(protection or ["-nodes"])]
        subprocess.run(command, cwd=context.folder, check=True, capture_output=True)
        return {"certificate": f"{name}.pem", "key": f"{name}.key"}

    return make


def test_with_no_users_the_page_says_how_to_add_one(stranger):
    html = stranger.get("/recipes", follow_redirects=True).text
    assert "station user add" in html and 'type="password"' not in html


def test_a_login_leads_on_to_the_screen_that_was_asked_for(operator, stranger):
    assert 'name="next" value="/recipes"' in stranger.get("/recipes", follow_redirects=True).text
    response = stranger.log_in("operator1", next="/recipes")
    assert response.location == "/recipes"
    assert all(
        "HttpOnly" in cookie and "SameSite=Strict" in cookie for cookie in response.headers.getlist("Set-Cookie")
    )


def test_guesses_are_limited(operator, stranger):
    for _ in range(logins.ATTEMPTS):
        stranger.log_in("operator1", "a wrong guess")
    stranger.log_in("operator1")
    assert "too many wrong logins" in stranger.get("/recipes", follow_redirects=True).text


def test_a_login_and_an_open_form_survive_a_restart(context, operator):
    operator.post("/recipes/use")
    operator.application = create_app(context)
    assert operator.get("/recipes").status_code == 200
    assert operator.post("/logout").status_code == 303


def test_each_station_has_its_own_private_key(context, app, tmp_path):
    assert create_app(replace(context, folder=tmp_path / "other")).secret_key != app.secret_key
    assert context.database.with_name("web.key").stat().st_mode & 0o077 == 0


def test_a_login_ends_with_its_logout_or_its_user(context, operator, maintenance):
    cookie = operator.get_cookie("station8080_login")
    operator.post("/logout")
    operator.set_cookie(cookie.key, cookie.value)
    accounts.remove_user(context, STATION_ACTOR, "maintenance1")
    assert [client.get("/recipes").status_code for client in (operator, maintenance)] == [302, 302]


def test_the_station_file_sets_the_first_language_and_more_names(context):
    client = create_app(with_web(context, language="zh", names=["Line1.example"])).test_client()
    assert 'lang="zh-CN"' in client.get("/", headers={"Host": "LINE1.example:8080"}).text


def test_a_job_shows_its_progress_runs_once_and_keeps_its_refusal(app, operator):
    begun, go_on = threading.Event(), threading.Event()

    def work(progress):
        progress.begin("replaying", 10, 3)
        begun.set()
        go_on.wait(30)
        raise OperationError("busy", "not now")

    with app.test_request_context():
        job = start_job("trial", work)
        with pytest.raises(OperationError, match="still running"):
            start_job("trial", work)
    begun.wait(30)
    assert "3 / 10" in operator.get("/jobs/trial").text
    go_on.set()
    job.ended.wait(30)
    assert "data-reload" in operator.get("/jobs/trial").text
    assert job.error.code == "busy"


def test_the_page_is_served_and_a_busy_port_is_named(context):
    context = with_web(context)
    with served(context) as port:
        connection = HTTPConnection("127.0.0.1", port, timeout=30)
        connection.request("GET", "/static/station.js")
        assert connection.getresponse().headers["Content-Type"].startswith("text/javascript")
        connection.close()
        with pytest.raises(InputError, match=rf"port {port} is in use.* set another web.port"):
            serve_page(context, threading.Event())
    assert check_page(context) == f"http://127.0.0.1:{port}/"


def test_tls_is_served_beside_a_silent_client(context, certify, monkeypatch):
    monkeypatch.setattr("station.web.server._TIMEOUT_S", 60)
    context = with_web(context, tls=certify("own"))
    trust = ssl.create_default_context(cafile=context.folder / "own.pem")
    with served(context) as port, socket.create_connection(("127.0.0.1", port)):
        connection = HTTPSConnection("127.0.0.1", port, timeout=30, context=trust)
        connection.request("GET", "/")
        response = connection.getresponse()
        assert response.status == 200 and "Secure" in response.headers["Set-Cookie"]
        connection.close()


def test_a_bad_certificate_is_named(context, certify):
    own, other, locked = certify("own"), certify("other"), certify("locked", "-passout", "pass:secret")
    with pytest.raises(InputError, match=r"web\.tls\.key: .*absent: There is no such file"):
        check_page(with_web(context, tls=own | {"key": "absent"}))
    for tls in (own | {"key": other["key"]}, own | {"certificate": "station.yaml"}, locked):
        with pytest.raises(InputError, match="a readable PEM certificate and its own key"):
            check_page(with_web(context, tls=tls))
