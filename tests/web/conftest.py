import re

import pytest
from flask.testing import FlaskClient
from jinja2 import BytecodeCache, StrictUndefined
from werkzeug.security import generate_password_hash

from station.config.station_file import StationContext
from station.config.yaml_file import write_yaml
from station.domain.status import STATION_ACTOR
from station.operations.users import accounts
from station.store.audit.users import Role
from station.web.application import create_app
from tests.kit import write_recipe

PASSWORD = "a long password"


class Browser(FlaskClient):
    """Sends the CSRF token with every POST, as the page's forms do. `open` sends none."""

    token = None

    def post(self, *arguments, headers=None, **options):
        self.token = self.token or re.search(r'name="csrf" content="(.+?)"', self.get("/login").text)[1]
        return super().post(*arguments, headers={"X-CSRFToken": self.token, **(headers or {})}, **options)

    def log_in(self, name, password=PASSWORD, **form):
        response = self.post("/login", data={"name": name, "password": password, **form})
        self.token = None
        return response


@pytest.fixture
def context(tmp_path):
    write_recipe(tmp_path)
    cameras = {"main": {"transport": "emulator", "serial": "0815-0000"}}
    write_yaml(tmp_path / "station.yaml", {"recipe": "plate", "cameras": cameras})
    return StationContext.load(tmp_path)


@pytest.fixture(scope="session")
def template_cache():
    """Compiling the templates again would be most of each test's time."""

    class MemoryCache(BytecodeCache):
        codes = {}  # noqa: RUF012

        def load_bytecode(self, bucket):
            bucket.code = self.codes.get(bucket.key)

        def dump_bytecode(self, bucket):
            self.codes[bucket.key] = bucket.code

    return MemoryCache()


@pytest.fixture
def app(context, template_cache, monkeypatch):
    # A template that uses a missing name must fail here. On a line, it shows a gap.
    monkeypatch.setattr("flask.Flask.jinja_options", {"bytecode_cache": template_cache, "undefined": StrictUndefined})
    monkeypatch.setattr("station.web.shared.cache.STATUS_S", 0)
    made = create_app(context)
    made.testing, made.test_client_class = True, Browser
    return made


@pytest.fixture
def stranger(app):
    """Not logged in, on the station's own PC."""
    return app.test_client()


def logged_in(app, context, role):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            accounts, "generate_password_hash", lambda text, _: generate_password_hash(text, "pbkdf2:sha256:1")
        )
        accounts.add_user(context, STATION_ACTOR, f"{role}1", role, PASSWORD)
    client = app.test_client()
    assert client.log_in(f"{role}1").location == "/"
    return client


@pytest.fixture
def operator(app, context):
    return logged_in(app, context, Role.OPERATOR)


@pytest.fixture
def maintenance(app, context):
    return logged_in(app, context, Role.MAINTENANCE)


@pytest.fixture
def engineer(app, context):
    return logged_in(app, context, Role.ENGINEER)
