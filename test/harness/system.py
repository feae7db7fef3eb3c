"""Paths, ports, processes and waiting."""

import os
import pwd
import random
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# PostgreSQL refuses to run as root. These are keyword arguments for subprocess.
UNPRIVILEGED = {}
if os.geteuid() == 0:
    _nobody = pwd.getpwnam("nobody")
    UNPRIVILEGED = {"user": _nobody.pw_uid, "group": _nobody.pw_gid, "extra_groups": []}

# Downloaded servers. Root's home is closed to the user that runs them.
CACHE = Path("/var/cache" if UNPRIVILEGED else os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
CACHE /= "erasure"


def give_to_server(path):
    """Makes the user that runs servers the owner of a file or a folder."""
    if UNPRIVILEGED:
        os.chown(path, UNPRIVILEGED["user"], UNPRIVILEGED["group"])
    return path


def run(command, **options):
    """Returns a command's output, or raises with all that it printed."""
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


# Below the ports that the kernel hands out, which any connection could take before a slow server binds one.
PORTS = range(20000, 32768)
_claims = []


def free_port():
    """A port that no other test process gets while this one lives."""
    for port in random.sample(PORTS, 100):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0erasure-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
        else:
            _claims.append(claim)
            return port
    raise RuntimeError("found no free port")


def wait_until(condition, timeout=60, message=None):
    """Polls until the condition returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"not true after {timeout} s: {message or condition}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return result
