"""One sender or consumer of the load test. It starts when its input closes, and prints what it handled."""

import json
import subprocess
import sys

from cyberlegion import Legion

STOP = "stop"


class Commands:
    """A new process for each message, which opens and closes the hub."""

    def send(self, to, body):
        return self._run("send", "--to", to, "--body", body)["sent"][0]["id"]

    def take(self):
        [message] = self._run("await", "--timeout=0")["messages"]
        return message["id"], message["body"]

    def _run(self, *args):
        done = subprocess.run(["cyberlegion", "--format=json", "mail", *args], capture_output=True)
        assert (done.returncode, done.stderr) == (0, b""), done
        return json.loads(done.stdout)


class Api:
    def __init__(self):
        self._legion = Legion()

    def send(self, to, body):
        return self._legion.send(to, body)[0].id

    def take(self):
        message = self._legion.wait(timeout=None)
        return message.id, message.body


def main(way, *plan):
    """`plan` is a sender's name and the recipient of each of its messages. A consumer has none."""
    client = {"commands": Commands, "api": Api}[way]()
    print("ready", flush=True)
    sys.stdin.read()
    if plan:
        bodies = [(to, f"{plan[0]} {number}") for number, to in enumerate(plan[1:])]
        handled = [(client.send(to, body), body) for to, body in bodies]
    else:
        handled = []
        while (message := client.take())[1] != STOP:
            handled.append(message)
    print(json.dumps(handled))


if __name__ == "__main__":
    main(*sys.argv[1:])
