"""Nothing here starts Ray. The tests that do are in `on_ray.py`, which runs in a namespace with no route out."""

import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import loopback_only
import on_ray
import psutil
import pytest

from askance import AskanceError, Library


@pytest.mark.skipif(not loopback_only.is_possible(), reason="Ray's tests need Linux, iproute2 and network namespaces")
def test_on_a_cluster_that_can_reach_only_loopback(guard, photos):
    guard.check(photos / "cat.png", "Where is the cat?")  # fetches the models while there is a network
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", Path(on_ray.__file__)]
    assert subprocess.run(loopback_only.sealed(*command)).returncode == 0


@pytest.mark.parametrize(
    "interfaces, address",
    [(["lo", "eth0"], "127.0.0.1"), (["lo"], "192.0.2.7")],
)
def test_the_cluster_refuses_to_start_with_a_way_out(monkeypatch, tmp_path, interfaces, address):
    addresses = {"lo": [SimpleNamespace(family=socket.AF_INET, address=address)]}
    monkeypatch.setattr(psutil, "net_if_stats", lambda: dict.fromkeys(interfaces, SimpleNamespace(isup=True)))
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: addresses)
    monkeypatch.setitem(sys.modules, "ray", None)  # should the check ever fail, there is still no Ray to start
    monkeypatch.setitem(sys.modules, "ray.cluster_utils", None)
    with pytest.raises(RuntimeError, match="beyond loopback"), on_ray.two_workers(tmp_path):
        pass


@pytest.mark.parametrize("given, in_environment", [("local", ""), ("local://", ""), ("auto", "local"), ("head", "")])
def test_only_a_running_cluster_is_joined(photos, tmp_path, monkeypatch, given, in_environment):
    monkeypatch.setenv("RAY_ADDRESS", in_environment)
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(AskanceError, match="running cluster"):
        Library(tmp_path).index(photos, ray=given)
