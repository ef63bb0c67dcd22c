"""Shell scripts as units."""

import psutil

REPLY = 'cyberlegion --confined mail reply "$CYBERLEGION_BRIEF" --body'
# Stays alive, using no CPU, until it is ended.
LINGER = "exec tail -f /dev/null"


def script(text, *flags, task="do the job"):
    """The arguments that spawn a unit which runs `text`."""
    return ["spawn", "--harness", "command", "--task", task, *flags, "--", "sh", "-c", text]


def is_running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
