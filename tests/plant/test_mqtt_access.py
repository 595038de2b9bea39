"""MQTT's settings, TLS and credentials."""

import socket
import subprocess
import threading

import pytest
from hypothesis import given, strategies as st

from station.config.station_file import checked_station_name
from station.domain.errors import InputError
from station.plant.mqtt.connection import read_password
from station.plant.mqtt.service import check_mqtt
from station.sim.demo.demo_station import free_port
from tests.kit import eventually
from tests.plant.broker import Broker, subscribed
from tests.plant.publisher import Parts, publishing_station, serving, station_with

SECRET = "s3cret 密码"


@pytest.fixture(scope="module")
def guarded(program, tmp_path_factory):
    """A broker whose second port wants TLS, a certificate and a password; and the settings that it lets in."""
    folder, port = tmp_path_factory.mktemp("guarded"), free_port()
    new = [program("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1"]
    for name, options in {"ca": ["-addext", "keyUsage=keyCertSign"], "other": [], "b": signed, "own": signed}.items():
        files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*new, *files, *options], cwd=folder, check=True, capture_output=True)
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", folder / "users", "line1", SECRET], check=True)
    for name, text in (("password", SECRET), ("wrong", SECRET + "!")):
        (folder / name).write_text(text + "\n", "utf-8")
    tls = [f"cafile {folder}/ca.pem", f"certfile {folder}/b.pem", f"keyfile {folder}/b.key", "require_certificate true"]
    files = {"ca": "ca.pem", "certificate": "own.pem", "key": "own.key", "password_file": "password"}
    with Broker(program("mosquitto"), folder, f"password_file {folder}/users", f"listener {port} 127.0.0.1", *tls) as b:
        yield b, folder, {"port": port, "user": "line1", **files}


def test_results_arrive_over_tls_with_a_certificate_and_a_password(guarded):
    broker, folder, settings = guarded
    Parts(context := publishing_station(folder, **settings)).make(300)
    with subscribed(broker.port) as heard, serving(context):
        eventually(lambda: len(heard.results()) == 300)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"ca": None}, "its certificate fails"),
        ({"ca": "other.pem"}, "its certificate fails"),
        ({"host": "localhost"}, "its certificate fails .Hostname mismatch"),
        ({"certificate": None, "key": None}, "client certificate"),
        ({"certificate": None, "key": None, "ca": None}, "needs TLS"),
        ({"password_file": "wrong"}, "did not let the station in .Not authorized"),
        ({"password_file": SECRET}, "mqtt.password_file: No such file"),
        ({"ca": "absent.pem"}, "mqtt.ca: .* no such file"),
        ({"ca": "password"}, "mqtt.ca: password must be"),
        ({"key": "other.key"}, "its own key"),
    ],
)
def test_each_mistake_is_named_without_the_password(guarded, change, cause):
    _, folder, settings = guarded
    with pytest.raises(InputError, match=cause) as error:
        check_mqtt(publishing_station(folder, **settings | change))
    assert "s3cret" not in str(error.value)


def test_tls_never_falls_back_to_clear(guarded):
    broker, folder, settings = guarded
    with pytest.raises(InputError, match="tls: false"):
        check_mqtt(publishing_station(folder, **settings | {"port": broker.port}))


@pytest.mark.parametrize(("answer", "cause"), [(b"\x20\x02\x00\x01", "lacks MQTT 5"), (b"", "no answer in 1 s")])
def test_an_old_or_silent_broker_is_named(tmp_path, answer, cause):
    def greet():
        with server.accept()[0] as link:
            link.recv(1000)
            link.sendall(answer)
            link.recv(1000)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=greet, daemon=True).start()
        with pytest.raises(InputError, match=cause):
            check_mqtt(publishing_station(tmp_path, server.getsockname()[1], timeout_s=1))


def test_tls_is_the_default_for_any_other_host(tmp_path):
    def address(**mqtt):
        config = station_with(tmp_path, mqtt=mqtt).config.mqtt
        return config.uses_tls, config.address[1]

    assert address(host="broker.example") == address(host="192.0.2.1") == address(host="0::1", tls=True) == (True, 8883)
    assert address(host="localhost") == address(host="127.0.0.1", user="u", password_file="p") == (False, 1883)
    assert address(host="broker.example", tls=False, user="u", password_file="p", password_in_clear=True)[0] is False


@pytest.mark.parametrize(
    ("sections", "cause"),
    [
        (
            {"mqtt": {"host": "broker.example", "tls": False, "user": "u", "password_file": "p"}},
            "could read the password",
        ),
        ({"mqtt": {"host": "localhost", "password": "s3cret"}}, "its own file"),
        ({"mqtt": {"host": "mqtt://u:s3cret@localhost"}}, "host must be"),
        ({"mqtt": "mqtt://u:s3cret@localhost"}, "host must be"),
        ({"mqtt": {"host": "localhost:1883"}}, "host must be"),
        ({"mqtt": {"host": "localhost", "tls": False, "ca": "ca.pem"}}, "need TLS"),
        ({"mqtt": {"host": "localhost", "key": "own.key"}}, "go together"),
        ({"mqtt": {"host": "localhost", "password_file": "p"}}, "needs a user"),
        ({"mqtt": {"host": "localhost"}, "name": None}, "needs the station's name"),
        *[({"mqtt": {"host": "localhost", "topic": t}}, "mqtt.topic") for t in ("a/#", "$SYS", "a//b", "a\0", "")],
        *[({"name": name}, "name: The name must be") for name in ("a/b", "a+", "#", "", "a\n", "$a", "x" * 65)],
    ],
)
def test_a_wrong_station_file_is_refused_without_quoting_a_password(tmp_path, sections, cause):
    with pytest.raises(InputError, match=cause) as error:
        station_with(tmp_path, **sections)
    assert "s3cret" not in str(error.value)


@given(st.text(st.sampled_from("a1线-._/+#$ \n\0"), max_size=4))
def test_any_name_that_is_taken_is_one_plain_level_of_a_topic(name):
    try:
        checked_station_name(name)
    except ValueError:
        assert not name.isalnum()
    else:
        assert name and not set(name) & set("/+#$ \n\0")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_password_file_may_come_from_notepad_but_holds_one_line(tmp_path, encoding):
    config = publishing_station(tmp_path, 1883, user="u", password_file="p").config.mqtt
    (tmp_path / "p").write_bytes(f"{SECRET}\r\n".encode(encoding))
    assert read_password(tmp_path, config) == SECRET
    for text in ("", "user\npassword\n", "x" * 20_000):
        (tmp_path / "p").write_bytes(text.encode(encoding))
        with pytest.raises(InputError, match="on one line"):
            read_password(tmp_path, config)
