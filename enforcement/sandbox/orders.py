"""From the service's answer to an order."""

import hashlib
import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from authz.autostart import private_directory, run_directory
from authz.connection import Connection
from authz.errors import ServiceError
from authz.places import SYSTEM_PATH
from authz.v1 import authz_pb2 as pb
from enforcement.sandbox.order import ENTRY, PROXY_PORT, WRITABLE, Order, kind_at

_LOOPBACK = "localhost,127.0.0.1,::1"
_PROXY = f"http://127.0.0.1:{PROXY_PORT}"


def bubblewrap() -> str | None:
    return shutil.which("bwrap", path=SYSTEM_PATH)


@contextmanager
def spawn_arguments(order: Order) -> Iterator[tuple[list[str], int]]:
    """What starts a launcher with this order, and the descriptor that it must inherit."""
    with open(os.memfd_create("order"), "w+b") as file:
        file.write(order.encoded())
        file.seek(0)
        yield [sys.executable, "-IS", ENTRY, "order", str(file.fileno())], file.fileno()


class Orders:
    def __init__(self, state: str, connection: Connection) -> None:
        self._connection = connection
        run = os.path.realpath(run_directory(state))
        self.door, self.enclosures, self.pipes, self.steps = (
            private_directory(f"{run}/{name}") for name in ("door", "enclosures", "pipes", "steps")
        )

    def confine(self, request: pb.ConfineRequest) -> pb.ConfineResponse:
        answer: pb.ConfineResponse = self._connection.call("Confine", request)
        return answer

    def check(self, request: pb.CheckStepRequest) -> pb.CheckStepResponse:
        answer: pb.CheckStepResponse = self._connection.call("CheckStep", request)
        return answer

    def request(self, ticket: str, command: pb.Command) -> str:
        request = pb.RequestRequest(ticket=ticket, command=command)
        return str(self._connection.call("Request", request, patient=True).result)

    def order(
        self,
        plan: pb.ConfineResponse,
        argv: Sequence[str],
        cwd: str,
        environment: Mapping[str, str],
        mounts: int = 0,
    ) -> Order:
        """`mounts` is the caller's mount namespace: to join an enclosure made in another would lead out of it."""
        order = Order(argv=list(argv), cwd=cwd, environment=dict(environment), unconfined=plan.unconfined)
        if plan.unconfined:
            return order
        if (program := bubblewrap()) is None:
            raise ServiceError("bubblewrap is not installed")
        order.bubblewrap, order.workspace, order.ticket = program, plan.workspace, plan.ticket
        order.walls = [(os.fsdecode(wall.path), wall.kind) for wall in plan.walls]
        order.placeholders = [os.fsdecode(wall.path) for wall in plan.walls if wall.missing]
        order.vacate = list(map(os.fsdecode, plan.vacate))
        order.hosts_agent = plan.hosts_agent
        order.programs = dict(sorted(plan.programs.items()))
        order.own_network, order.door = plan.network_restricted, self.door
        identity = plan.workspace, plan.session, plan.network_restricted, mounts or os.stat("/proc/self/ns/mnt").st_ino
        order.enclosure = f"{self.enclosures}/{hashlib.sha256(repr(identity).encode()).hexdigest()[:20]}"
        order.environment = _adjusted(order)
        return order


def _adjusted(order: Order) -> dict[str, str]:
    # The sandbox knows only one owner of files.
    defaults = {"TAR_OPTIONS": "--no-same-owner"} if os.geteuid() == 0 else {}
    # A cache is on another mount than the workspace. For that uv would warn, and pnpm start a store in the project.
    defaults["UV_LINK_MODE"] = "copy"
    for store in (path for path, kind in order.walls if kind == WRITABLE and path.endswith("/pnpm/store")):
        defaults["pnpm_config_store_dir"] = store
        # The name that pnpm knew before version 11. npm warns of it.
        if os.path.exists(f"{order.workspace}/pnpm-lock.yaml"):
            defaults["npm_config_store_dir"] = store
    # In a read-only workspace these would warn, or fail, at every run.
    if kind_at(dict(order.walls), order.workspace) != WRITABLE:
        temp = order.environment.get("TMPDIR") or "/tmp"  # noqa: S108
        caches = f"{temp}/cedargate-{os.geteuid()}-{hashlib.sha256(os.fsencode(order.cwd)).hexdigest()[:12]}"
        defaults |= {"RUFF_CACHE_DIR": f"{caches}/ruff", "MYPY_CACHE_DIR": f"{caches}/mypy"}
        defaults["PYTEST_ADDOPTS"] = shlex.join(["-o", f"cache_dir={caches}/pytest"])
    proxies = dict.fromkeys(["http_proxy", "https_proxy", "all_proxy"], _PROXY) | {"no_proxy": _LOOPBACK}
    proxies |= {name.upper(): value for name, value in proxies.items()} | {"NODE_USE_ENV_PROXY": "1"}
    return defaults | order.environment | (proxies if order.own_network else {})
