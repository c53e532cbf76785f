import base64
import hashlib
import json
import ssl
import subprocess

import httpx
import pytest
import redis
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from gestured.client import Client, ServiceError, Tls, pb
from loadtests import footage
from loadtests.processes import Gateway, wait_for
from tests.helpers import Call, bearer, classify, cli, need

RTP = {"rtp": {"codec": "h264"}}


@pytest.fixture(scope="module")
def keys_file(tmp_path_factory):
    (path := tmp_path_factory.mktemp("keys") / "keys").write_text(
        "# fleets\nnorth n-secret\nsouth s-secret\n"
    )
    return path


@pytest.fixture(scope="module")
def locked(keys_file):
    with Gateway(
        "--api-keys-file", keys_file, "--log-level", "debug", env={"GESTURED_API_KEYS": "e-secret"}
    ) as server:
        yield server
        assert "-secret" not in server.log


def socket_url(gateway):
    return f"ws://127.0.0.1:{gateway.port}/v1/recognize"


def test_every_transport_needs_a_key(locked):
    for headers in ({}, bearer("wrong"), {"Authorization": "e-secret"}):
        assert classify(locked, headers=headers).status_code == 401
        assert httpx.get(f"{locked.url}/metrics", headers=headers).status_code == 401
        with (
            pytest.raises(InvalidStatus, match="401"),
            connect(socket_url(locked), additional_headers=headers),
        ):
            pass
    with Client(locked.grpc, "wrong") as client, pytest.raises(ServiceError, match="API key"):
        client.models()
    with Call(locked.grpc) as call:
        assert call.failure() == ("UNAUTHENTICATED", "unauthenticated")

    assert httpx.get(f"{locked.url}/readyz").status_code == 200
    assert classify(locked, headers=bearer("e-secret")).status_code == 200
    protocol = "bearer." + base64.urlsafe_b64encode(b"n-secret").decode().rstrip("=")
    with connect(socket_url(locked), subprotocols=["gestured.v1", protocol]) as socket:
        socket.send("{}")
        assert "started" in json.loads(socket.recv())
        socket.send(b"short")
        assert json.loads(socket.recv())["error"]["code"] == "protocol"


def test_a_stream_belongs_to_its_principal(locked):
    with Call(locked.grpc, "n-secret") as call:
        stream_id = call.until("started").stream_id
        url = f"{locked.url}/v1/streams/{stream_id}"
        for method, path in (("GET", url), ("GET", f"{url}/events"), ("DELETE", url)):
            assert httpx.request(method, path, headers=bearer("s-secret")).status_code == 404
        with Call(locked.grpc, "s-secret", resume={"stream_id": stream_id}) as thief:
            assert thief.failure() == ("NOT_FOUND", "unknown_stream")
        assert httpx.get(url, headers=bearer("n-secret")).json()["state"] == "live"


def test_keys_change_without_a_restart(locked, keys_file):
    def status(key):
        return httpx.get(f"{locked.url}/v1/models", headers=bearer(key)).status_code

    with Call(locked.grpc, "s-secret") as call:
        call.until("started")
        keys_file.write_text("north n-secret\nwest w-secret\n")
        assert call.failure() == ("UNAUTHENTICATED", "unauthenticated")
    assert (status("w-secret"), status("s-secret")) == (200, 401)
    keys_file.write_text("half-written-secret\n")
    wait_for(lambda: "The keys stay as they were" in locked.log)
    assert status("w-secret") == 200
    keys_file.write_text("")
    wait_for(lambda: status("w-secret") == 401)


def test_refuses_to_listen_openly_without_keys():
    assert (
        "--allow-unauthenticated" in cli("serve", "--host", "0.0.0.0", ok=False, timeout=30).stderr
    )


def test_other_sites_cannot_drive_a_local_service(gateway):
    assert (
        classify(gateway, headers={"Origin": "https://other.example"}).json()["code"]
        == "cross_origin"
    )
    assert classify(gateway, headers={"Origin": "null"}).json()["code"] == "cross_origin"
    rebound = {"Host": "other.example", "Origin": "http://other.example"}
    assert classify(gateway, headers=rebound).json()["code"] == "unknown_host"
    with (
        pytest.raises(InvalidStatus, match="403"),
        connect(socket_url(gateway), origin="https://other.example"),
    ):
        pass
    assert classify(gateway, headers={"Origin": gateway.url}).status_code == 200


def test_limits_and_streams_are_shared_between_replicas(redis_server):
    flags = (
        "--redis",
        redis_server.url,
        "--api-keys",
        "a,b,c",
        "--stream-limit",
        1,
        "--rate-limit",
        5,
    )
    with Gateway(*flags) as one, Gateway(*flags) as two, httpx.Client(headers=bearer("a")) as http:
        with Call(one.grpc, "a") as call:
            url = f"{two.url}/v1/streams/{call.until('started').stream_id}"
            assert http.get(url).json()["state"] == "live"
            assert http.post(f"{two.url}/v1/streams", json=RTP).json()["code"] == "too_many_streams"
            assert (
                http.post(f"{two.url}/v1/streams", json=RTP, headers=bearer("b")).status_code == 201
            )
            http.delete(url)
            assert call.failure() == ("ABORTED", "superseded")

        with redis.from_url(redis_server.url) as store:  # a second that does not end
            store.set(f"gestured:rate:key:{hashlib.sha256(b'c').hexdigest()[:12]}", 1)
        answers = [
            http.post(f"{server.url}/v1/classify", headers=bearer("c")) for server in (one, two) * 4
        ]
        assert [answer.status_code for answer in answers] == [422] * 4 + [429] * 4
        assert answers[-1].headers["retry-after"] == "1"


def test_tls_and_certificates_as_principals(tmp_path):
    def issue(name, *signer):
        options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        options += " -addext subjectAltName=IP:127.0.0.1"
        options += " -addext keyUsage=keyCertSign,digitalSignature"
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt", "-subj", f"/CN={name}"]
        subprocess.run(
            [need("openssl"), "req", *options.split(), *files, *signer],
            cwd=tmp_path,
            check=True,
            capture_output=True,
        )

    def identity(name=None):
        files = ["ca.crt", f"{name}.key", f"{name}.crt"] if name else ["ca.crt"]
        return Tls(*((tmp_path / file).read_bytes() for file in files))

    for name in ("ca", "stranger"):
        issue(name)
    for name in ("server", "car1", "car2"):
        issue(name, "-CA", "ca.crt", "-CAkey", "ca.key")
    flags = "--tls-cert", tmp_path / "server.crt", "--tls-key", tmp_path / "server.key"
    with Gateway(*flags, "--tls-client-ca", tmp_path / "ca.crt", "--api-keys", "a") as gateway:
        trust = ssl.create_default_context(cafile=tmp_path / "ca.crt")
        url = f"https://127.0.0.1:{gateway.port}/v1/models"
        assert [httpx.get(url, verify=trust, headers=h).status_code for h in ({}, bearer("a"))] == [
            401,
            200,
        ]
        with Client(gateway.grpc, tls=identity("car1")) as car:
            assert car.classify(footage.clip("wave")).label == "wave"
            resume = pb.Configuration(
                resume={"stream_id": next(car.recognize([])).started.stream_id}
            )
            assert next(car.recognize([], resume)).HasField("started")
        with (
            Client(gateway.grpc, tls=identity("car2")) as car,
            pytest.raises(ServiceError, match="no such stream"),
        ):
            next(car.recognize([], resume))
        for tls in (None, identity(), identity("stranger")):
            with Client(gateway.grpc, "a", tls) as car, pytest.raises(ServiceError):
                car.models()
        assert '"principal": "cert:CN=car1"' in gateway.log
