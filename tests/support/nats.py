"""Real `nats-server` processes on loopback, and hubs linked through them."""

import json
import os
import shutil
import socket
import subprocess

from tests.support.waiting import until


def program():
    # Debian installs it outside an ordinary user's PATH.
    found = shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin")
    assert found, "nats-server is not installed; scripts/test installs it"
    return found


def free_ports(count):
    """Below the range that the kernel hands out, so that no other connection takes one in the meantime."""
    ports = []
    while len(ports) < count:
        port = 10_000 + int.from_bytes(os.urandom(2)) % 20_000
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) and port not in ports:
                ports.append(port)
    return ports


class NatsServer:
    def __init__(self, folder, config="", env=None):
        folder.mkdir(parents=True)
        [self.port] = free_ports(1)
        self.url = f"nats://127.0.0.1:{self.port}"
        self._folder, self._env = folder, env or {}
        own = f'listen: "127.0.0.1:{self.port}"\nserver_name: {folder.name}\n'
        own += f'jetstream {{ store_dir: "{folder}" }}\n'
        (folder / "conf").write_text(own + config)
        self.start()

    def start(self):
        log = self._folder / "log"
        with log.open("w") as output:
            self._process = subprocess.Popen(
                [program(), "-c", self._folder / "conf"], stderr=output, env=self._env
            )
        until(lambda: "Server is ready" in log.read_text() or self._process.poll() is not None, "nats-server")
        assert self._process.poll() is None, log.read_text()

    def stop(self):
        self._process.kill()
        self._process.wait()

    def lose_store(self):
        self.stop()
        shutil.rmtree(self._folder / "jetstream")
        self.start()


def cluster(folder):
    ports = free_ports(3)
    routes = ", ".join(f'"nats://127.0.0.1:{port}"' for port in ports)
    return [
        NatsServer(
            folder / f"node{port}", f'cluster {{ name: c, listen: "127.0.0.1:{port}", routes: [{routes}] }}'
        )
        for port in ports
    ]


class Host:
    """A hub of its own, and its link. `cli` has no identity."""

    def __init__(self, cli, name, servers, *flags):
        self.name = name
        self.cli = cli.but(CYBERLEGION_ROOT=cli.hub.parent / f"hub-{name}-{os.urandom(2).hex()}")
        self.log = self.cli.hub.with_suffix(".log")
        self.args = ["admin", "link", "--name", name, *(f"--url={server.url}" for server in servers), *flags]
        self.process = None

    def start(self):
        with self.log.open("a") as log:
            self.process = self.cli.start(*self.args, stdout=log, stderr=log)
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def events(self, kind):
        lines = self.log.read_text().splitlines(keepends=True)
        return [
            event
            for line in lines
            if line.endswith("\n") and (event := json.loads(line)).get("event") == kind
        ]

    def knows(self, address, status=None):
        def listed():
            units = self.cli.json("who", "--all", "--limit=0")["units"]
            return any(unit["handle"] == address and status in (None, unit["status"]) for unit in units)

        until(listed, f"{self.name} to hear of {address}", 60)
