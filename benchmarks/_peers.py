"""The peers that `scripts/install-peers` fetches, with decision logs on, and telemetry and update checks off.

The two servers listen on Unix sockets, as Cedargate does. Each `ask` returns its seconds, and which were allowed.
"""

import http.client
import json
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import grpc
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from authz import wire
from benchmarks._measure import timed
from benchmarks._workload import FORBIDS
from tests.sandbox.agent import eventually
from tests.scratch import put

PEERS = Path(__file__).parents[1] / ".peers"
MAX_BATCH = 500
"""The most that Cerbos can be set to take."""


def _installed(name):
    if not (PEERS / "installed").exists():
        raise SystemExit("the peers are missing: run `scripts/install-peers`")
    return str(PEERS / name)


def safety_net():
    """The arguments and variables of cc-safety-net's hook for Claude Code, spared the start of `npx`."""
    script = _installed("node_modules/cc-safety-net/dist/bin/cc-safety-net.js")
    variables = {"CC_SAFETY_NET_NO_UPDATE_CHECK": "1", "CC_SAFETY_NET_AUDIT_SCOPE": "all"}
    return [shutil.which("node"), script, "hook", "--claude-code"], variables


@contextmanager
def _serving(argv, address, output):
    with (
        output.open("wb") as file,
        subprocess.Popen(argv, env={"HOME": str(output.parent)}, stdout=file, stderr=file) as process,
    ):
        try:
            eventually(lambda: address.exists() or process.poll() is not None)
            assert process.poll() is None, output.read_text()
            yield process.pid
        finally:
            process.terminate()


class Cerbos:
    def __init__(self, stack, home):
        def rule(actions, starts, ends):
            test = f"R.attr.path.startsWith('{starts}')" if starts else f"R.attr.path.endsWith('{ends}')"
            return {
                "actions": actions,
                "effect": "EFFECT_DENY",
                "roles": ["agent"],
                "condition": {"match": {"expr": test}},
            }

        rules = [{"actions": ["*"], "effect": "EFFECT_ALLOW", "roles": ["agent"]}, *(rule(*one) for one in FORBIDS)]
        policy = {"version": "default", "resource": "file", "rules": rules}
        put(home / "policies/file.json", json.dumps({"apiVersion": "api.cerbos.dev/v1", "resourcePolicy": policy}))
        address, self._log = home / "grpc.sock", home / "decisions.jsonl"
        settings = {
            "server": {
                "grpcListenAddr": f"unix:{address}",
                "httpListenAddr": f"unix:{home}/http.sock",
                "requestLimits": {"maxResourcesPerRequest": MAX_BATCH},
            },
            "storage": {"driver": "disk", "disk": {"directory": str(home / "policies")}},
            "audit": {"enabled": True, "accessLogsEnabled": False, "backend": "file", "file": {"path": str(self._log)}},
            "telemetry": {"disabled": True},
        }
        program = _installed("node_modules/@cerbos/cerbos-linux-x64/cerbos-linux-x64")
        argv = [program, "server", "--log-level=error", f"--config={put(home / 'config.yaml', json.dumps(settings))}"]
        self.pid = stack.enter_context(_serving(argv, address, home / "output"))
        channel = stack.enter_context(
            grpc.insecure_channel(f"unix:{address}", [("grpc.default_authority", "localhost")])
        )
        grpc.channel_ready_future(channel).result(20)
        service = DescriptorPool(ProtoReflectionDescriptorDatabase(channel)).FindServiceByName(
            "cerbos.svc.v1.CerbosService"
        )
        self._check = wire.stubs(channel, service)["CheckResources"]
        self._request = GetMessageClass(service.methods_by_name["CheckResources"].input_type)

    def ask(self, requests):
        resources = [
            {"actions": [action], "resource": {"kind": "file", "id": str(n), "attr": {"path": {"string_value": path}}}}
            for n, (action, path) in enumerate(requests)
        ]
        request = self._request(principal={"id": "claude", "roles": ["agent"]}, resources=resources)
        taken, answer = timed(self._check, request)
        return taken, [list(result.actions.values()) == [1] for result in answer.results]

    def logged(self):
        with self._log.open() as file:
            return sum(len(json.loads(line)["checkResources"]["outputs"]) for line in file)


class Opa:
    def __init__(self, stack, home):
        def rule(actions, starts, ends):
            test = f'startswith(r.path, "{starts}")' if starts else f'endswith(r.path, "{ends}")'
            return f"denied(r) if {{ r.action in {json.dumps(actions)}; {test} }}"

        lines = [
            "package files",
            "default denied(_) := false",
            *(rule(*one) for one in FORBIDS),
            "allowed := [ok | some r in input; ok := denied(r) == false]",
        ]
        address, self._log = home / "http.sock", home / "decisions.jsonl"
        argv = [
            *(_installed("conda/bin/opa"), "run", "--server", f"--addr=unix://{address}", "--skip-version-check"),
            *("--log-level=error", "--set=decision_logs.console=true", put(home / "files.rego", "\n".join(lines))),
        ]
        self.pid = stack.enter_context(_serving(argv, address, self._log))
        self._http = http.client.HTTPConnection("localhost")
        self._http.sock = stack.enter_context(socket.socket(socket.AF_UNIX))
        eventually(lambda: self._http.sock.connect_ex(str(address)) == 0)

    def ask(self, requests):
        def post(given):
            self._http.request("POST", "/v1/data/files/allowed", json.dumps(given).encode())
            return json.load(self._http.getresponse())["result"]

        return timed(post, {"input": [{"action": action, "path": path} for action, path in requests]})

    def logged(self):
        with self._log.open() as file:
            return sum(len(json.loads(line).get("result", ())) for line in file)
