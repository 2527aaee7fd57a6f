"""Runs a command in a network namespace that has loopback and nothing else: `python loopback_only.py COMMAND...`."""

import ipaddress
import os
import shutil
import socket
import subprocess
import sys

import psutil

UNSHARE = ["unshare", "--net", "--map-root-user"]


def is_possible():
    tools = all(shutil.which(tool) for tool in ("unshare", "ip"))
    return tools and subprocess.run([*UNSHARE, "true"], capture_output=True).returncode == 0


def sealed(*command):
    """The command line that runs `command` with no route off this machine."""
    return [*UNSHARE, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *map(str, command)]


def ways_out():
    """The interfaces and addresses by which this process could reach anything but loopback."""
    up = [name for name, interface in psutil.net_if_stats().items() if interface.isup and name != "lo"]
    addresses = [
        address.address
        for some in psutil.net_if_addrs().values()
        for address in some
        if address.family in (socket.AF_INET, socket.AF_INET6)
    ]
    return up + [address for address in addresses if not ipaddress.ip_address(address).is_loopback]


def require():
    if found := ways_out():
        raise RuntimeError(f"Refusing to start, because this process can reach beyond loopback by {', '.join(found)}.")


if __name__ == "__main__":
    os.execvp(UNSHARE[0], sealed(*sys.argv[1:]))
