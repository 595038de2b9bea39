"""A served station, and asyncua's client on a socket to it."""

import socket
import threading
from contextlib import contextmanager

from asyncua import ua
from asyncua.crypto import cert_gen
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256
from asyncua.sync import Client
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from station.config.servers import OpcuaConfig
from station.config.station_file import StationContext
from station.plant.opcua.service import serve_opcua

PASSWORD = "correct horse"
PATHS = {
    "recipes": ["2:RecipeManagement"],
    "results": ["2:ResultManagement"],
    "vision": ["2:VisionStateMachine"],
    "automatic": ["2:VisionStateMachine", "2:AutomaticModeStateMachine"],
}


def with_opcua(context, **section):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        config = OpcuaConfig(**{"port": probe.getsockname()[1]} | section)
    return StationContext(context.folder, context.config.model_copy(update={"opcua": config}))


@contextmanager
def serving(context):
    stopping, started = threading.Event(), threading.Event()
    thread = threading.Thread(target=serve_opcua, args=(context, stopping, started.set))
    thread.start()
    try:
        while not started.wait(0.05):
            assert thread.is_alive()
        yield
    finally:
        stopping.set()
        thread.join()


def client_files(folder):
    key, names = cert_gen.generate_private_key(), [x509.UniformResourceIdentifier("urn:test")]
    certificate = cert_gen.generate_self_signed_app_certificate(key, "test", {}, names, [])
    (folder / "client.der").write_bytes(certificate.public_bytes(Encoding.DER))
    (folder / "client.pem").write_bytes(cert_gen.dump_private_key_as_pem(key))


@contextmanager
def connected(context, loop, user=None, password=PASSWORD, *, encrypted=True):
    client = Client(context.config.opcua.url, timeout=60, tloop=loop)
    client.aio_obj.application_uri = "urn:test"
    if encrypted:
        own = [str(context.folder / name) for name in ("client.der", "client.pem")]
        trusted = str(context.database.parent / "opcua" / "certificate.der")
        client.set_security(SecurityPolicyBasic256Sha256, *own, server_certificate=trusted)
    if user:
        client.set_user(user)
        client.set_password(password)
    with client:
        yield Vision(client)


class Vision:
    """It finds everything by browse name, as a client that knows only the specification would."""

    def __init__(self, client):
        self.client = client
        self.system = client.nodes.objects.get_child("1:VisionSystem")
        self.events = []

    def call(self, owner, method, *arguments):
        return self.system.get_child(PATHS[owner]).call_method(f"2:{method}", *arguments)

    def state(self):
        current = (self.system.get_child([*PATHS[machine], "0:CurrentState"]) for machine in ("vision", "automatic"))
        values = [node.read_data_value(raise_on_bad_status=False) for node in current]
        return tuple(value.Value.Value.Text if value.StatusCode.is_good() else None for value in values)

    def listen(self, source=None):
        self.subscription = self.client.create_subscription(20, self)
        self.subscription.subscribe_events(source or self.system, self.client.get_node("ns=2;i=1024"))

    def event_notification(self, event):
        self.events.append(event)

    def start(self, part="", recipe="", parameters=(), meas=""):
        ids = ua.MeasIdDataType(Id=meas), ua.PartIdDataType(Id=part), ua.RecipeIdExternalDataType(Id=recipe)
        parameters = ua.Variant([ua.Variant(each) for each in parameters], ua.VariantType.Variant)
        job, error = self.call("automatic", "StartSingleJob", *ids, ua.ProductIdDataType(), parameters)
        return job.Id, error

    def prepare(self, name, version=None, method="PrepareRecipe"):
        internal = ua.RecipeIdInternalDataType(Id=name, Version=version)
        return self.call("recipes", method, ua.RecipeIdExternalDataType(), internal)

    def recipes(self, pattern="", prepared=2):
        wanted = (
            ua.RecipeIdExternalDataType(Id=pattern),
            ua.ProductIdDataType(),
            ua.Variant(prepared, ua.VariantType.Int32),
        )
        return self.call("recipes", "GetRecipeListFiltered", *wanted, *_page(0, 0))[3]

    def result(self, key):
        return self.call("results", "GetResultById", ua.ResultIdDataType(Id=key), ua.Variant(0, ua.VariantType.Int32))[
            1:
        ]

    def results(self, part="", *, state=0, job="", meas="", recipe="", most=0, start=0):
        ids = ua.MeasIdDataType(Id=meas), ua.PartIdDataType(Id=part), ua.RecipeIdExternalDataType(Id=recipe)
        empty = ua.RecipeIdInternalDataType(), *[ua.ConfigurationIdDataType()] * 2, ua.ProductIdDataType()
        wanted = ua.Variant(state, ua.VariantType.Int32), *ids, *empty, ua.JobIdDataType(Id=job)
        is_complete, count, _, found, error = self.call(
            "results", "GetResultListFiltered", *wanted, *_page(most, start)
        )
        assert count == len(found)
        return error or ([result.ResultId.Id for result in found], is_complete)


def _page(most, start):
    kinds = ua.VariantType
    return ua.Variant(most, kinds.UInt32), ua.Variant(start, kinds.UInt32), ua.Variant(0, kinds.Int32)
