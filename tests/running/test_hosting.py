"""Panes that open from any terminal. The default tmux server is a private one here."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.lifecycle.placing import Place, host_session
from cyberlegion.mux import programs
from cyberlegion.mux.backends.tmux import installing


@pytest.fixture
def host(host, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(host.env))
    return host


def opened(env, repo, label="unit"):
    place = Place(Actor(env, str(repo)))
    return place, place.open(str(repo), str(repo), label, ["cat"])


def test_racing_spawns_share_one_big_session_which_goes_with_the_last(host, tmp_path):
    repo = tmp_path / "a.b: #{pid},$c"
    repo.mkdir()
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda index: opened(host.env, repo, f"u{index}"), range(6)))
    _, other = opened(host.env, tmp_path)
    rows = host.run("list-panes", "-a", "-F", "#{session_name} #{window_width}x#{window_height}")
    assert sorted(rows.split("\n")).count(f"{host_session(str(tmp_path))} 200x50") == 1
    assert len({pane.workspace for _, pane in found}) == 1
    assert rows.count(" 200x50") == 7
    for place, pane in found:
        assert place.attach_command(pane)
        place.backend.close(pane.ref)
    assert host.run("list-sessions", "-F", "#{session_id}") == other.workspace


def test_a_server_that_is_leaving_or_was_killed_is_started_again(host, tmp_path):
    for _ in range(5):
        place, pane = opened(host.env, tmp_path)
        place.backend.close(pane.ref)
    _, pane = opened(host.env, tmp_path)
    os.kill(int(host.run("display-message", "-p", "#{pid}")), 9)
    place, again = opened(host.env, tmp_path)
    assert again.ref.instance != pane.ref.instance
    assert [each.ref for each in place.backend.panes()] == [again.ref]


@pytest.mark.parametrize("variables", [{"CYBER_MUX": "screen", "STY": "1.a"}, {"CYBER_MUX": "zellij"}])
def test_a_multiplexer_that_is_not_driven_counts_as_any_terminal(host, tmp_path, variables):
    _, pane = opened(host.env | variables, tmp_path)
    assert host.run("display-message", "-p", "-t", pane.ref.id, "#S") == host_session(str(tmp_path))


def test_tabs_open_beside_the_caller_until_its_server_is_another(host, tmux, tmp_path):
    env = host.env | {"CYBER_MUX": "tmux"} | tmux.env_of(tmux.first_pane)
    place, pane = opened(env, tmp_path)
    assert (bool(place.attach_command(pane)), pane.ref.socket) == (False, tmux.socket)
    assert tmux.run("display-message", "-p", "-t", "main:", "#{pane_id}") == tmux.first_pane

    # The new server has a pane with the caller's old id.
    tmux.restart()
    place, pane = opened(env, tmp_path)
    assert (bool(place.attach_command(pane)), pane.ref.socket) == (True, host.socket)
    assert tmux.run("list-panes", "-a", "-F", "#{pane_id}") == tmux.first_pane


def test_a_pane_that_closes_after_the_check_leads_to_hosting(host, tmux, tmp_path):
    own = tmux.run("new-window", "-d", "-P", "-F", "#{pane_id}")
    place = Place(Actor(host.env | {"CYBER_MUX": "tmux"} | tmux.env_of(own), str(tmp_path)))
    tmux.run("kill-pane", "-t", own)
    assert place.open(str(tmp_path), str(tmp_path), "unit", ["cat"]).ref.socket == host.socket


def test_without_tmux_the_error_gives_the_install_command(host, tmp_path):
    os.environ["PATH"] = str(tmp_path)
    with pytest.raises(CodedError, match="install tmux"):
        opened(host.env, tmp_path)


@pytest.mark.parametrize(
    ("platform", "managers", "command"),
    [
        ("linux", "brew nix-env apt", "sudo apt install tmux"),
        ("linux", "yum dnf", "sudo dnf install tmux"),
        ("linux", "pacman", "sudo pacman -S tmux"),
        ("linux", "apk", "sudo apk add tmux"),
        ("linux", "brew", "brew install tmux"),
        ("linux", "", "sudo apt install tmux"),
        ("darwin", "apt", "brew install tmux"),
        ("darwin", "apt port", "sudo port install tmux"),
    ],
)
def test_the_install_command_is_that_of_the_systems_own_manager(monkeypatch, platform, managers, command):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        patch.setattr(programs, "which", lambda name, path: name in managers.split())
        assert installing.command() == command
