"""/bin/sh is bash on a Mac, as it is on Fedora and Arch."""

from cyberlegion.mux import shells
from tests.support.hosts import shell_named
from tests.support.waiting import until


def test_ctrl_c_on_a_launched_command_leaves_a_shell(tmux, tmp_path):
    _, *arguments = shells.running("exec tail -f /dev/null")
    pane = tmux.run("new-window", "-P", "-F", "#{pane_id}", shell_named("sh", tmp_path), *arguments)
    asking = ["display-message", "-p", "-t", pane, "#{pane_current_command}"]
    until(lambda: tmux.run(*asking) == "tail", "the command to run")

    tmux.run("send-keys", "-t", pane, "C-c")
    until(lambda: tmux.run(*asking) != "tail", "the command to end")
    tmux.run("send-keys", "-t", pane, "echo $((6 * 7))!", "Enter")
    until(lambda: "42!" in tmux.run("capture-pane", "-p", "-t", pane), "a shell to answer")
