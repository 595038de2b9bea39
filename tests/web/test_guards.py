"""What holds for every route, whoever adds one."""

import re
from pathlib import Path

import pytest
from hypothesis import given, strategies as st
from werkzeug.routing import IntegerConverter

import station.web
from station.web.application import MAX_REQUEST_BYTES, create_app
from station.web.shared.access import access_of, local_path

READING = {"GET", "HEAD", "OPTIONS"}
ELSEWHERE = {"REMOTE_ADDR": "192.0.2.7"}


def routes(app):
    """Each route's endpoint, access, methods and an address that matches it."""
    with app.test_request_context():
        for rule in app.url_map.iter_rules():
            if rule.endpoint != "static":
                kinds = rule._converters.items()
                values = {n: 1 if isinstance(c, IntegerConverter) else min(getattr(c, "items", "a")) for n, c in kinds}
                found = rule.endpoint, access_of(rule.endpoint), rule.methods, rule.build(values)[1]
                yield found


def test_every_change_needs_a_role_and_the_csrf_token(app, stranger, operator, maintenance, engineer):
    clients = {"operator": operator, "maintenance": maintenance, "engineer": engineer}
    changes = [route for route in list(routes(app)) if route[2] - READING]
    assert {"recipes.use", "login.submit"} <= {route[0] for route in changes}
    for endpoint, access, methods, url in changes:
        assert methods - READING == {"POST"}, endpoint
        if endpoint == "login.submit":
            assert stranger.open(url, method="POST").status_code == 400
            continue
        assert access.roles and not access.open and not access.at_panel, endpoint
        assert stranger.post(url).location.startswith("/login"), endpoint
        for role, client in clients.items():
            if role in access.roles:
                assert client.open(url, method="POST").status_code == 400, endpoint
            else:
                assert client.post(url).status_code == 403, endpoint


def test_without_a_login_only_the_own_pc_sees_the_line_screen_and_nothing_else(app, stranger):
    seen = {"here": set(), "elsewhere": set()}
    for endpoint, access, methods, url in list(routes(app)):
        assert access.roles or access.open, f"{endpoint} lacks @needs"
        for where, environ in (("here", {}), ("elsewhere", ELSEWHERE)):
            if "GET" in methods and not (stranger.get(url, environ_base=environ).location or "").startswith("/login"):
                seen[where].add(endpoint)
    assert seen["elsewhere"] == {"login.form", "login.choose_language", "line.pulse"}
    assert {endpoint.split(".")[0] for endpoint in seen["here"] - seen["elsewhere"]} == {"line"}
    assert stranger.get("/", headers={"X-Forwarded-For": "192.0.2.7"}).status_code == 302


def test_a_view_that_names_no_role_is_refused(context):
    app = create_app(context)
    app.add_url_rule("/forgotten", "forgotten", lambda: "secret")
    assert "secret" not in app.test_client().get("/forgotten", follow_redirects=True).text


def test_another_browsers_token_is_no_good(operator, engineer):
    operator.post("/recipes/use")
    assert engineer.open("/logout", method="POST", data={"csrf_token": operator.token}).status_code == 400


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:8080", 200), ("127.0.0.1", 200), ("other.example", 400), ("127.0.0.1.other.example", 400)],
)
def test_the_host_must_be_the_stations(stranger, host, status):
    assert stranger.get("/", headers={"Host": host}).status_code == status


def test_a_large_request_is_refused(operator):
    assert operator.post("/recipes/use", data={"name": "x" * MAX_REQUEST_BYTES}).status_code == 413


@pytest.mark.parametrize(
    "wanted", ["//other.example", "https://other.example", "/\\other.example", "/\t/other.example"]
)
def test_no_redirect_leaves_the_station(stranger, operator, wanted):
    assert stranger.get("/language/zh", query_string={"next": wanted}).location == "/"
    assert stranger.log_in("operator1", next=wanted).location == "/"
    assert operator.post("/recipes/use", headers={"Referer": f"http://localhost/{wanted}"}).location[:2] != "//"


@given(st.text("/\\:.a\t\n ?@"))
def test_a_local_path_has_no_host(app, wanted):
    with app.test_request_context():
        assert re.fullmatch(r"/([^/\\\t\n].*)?", local_path(wanted))


def test_nothing_is_inline_or_from_the_internet(stranger):
    policy = stranger.get("/").headers["Content-Security-Policy"]
    assert "default-src 'self'" in policy and "unsafe" not in policy and "frame-ancestors 'none'" in policy
    for file in Path(station.web.__file__).parent.rglob("*"):
        if file.suffix in (".html", ".js", ".css"):
            text = file.read_text("utf-8")
            assert not re.search(r"https?://(?!www\.w3\.org/)", text), file
            if file.suffix == ".html":
                assert not re.search(r"<script(?![^>]*(src=|application/json))|<style|\s(style|on\w+)=\"", text), file
