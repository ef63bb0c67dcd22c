"""Which of its spawner's variables a unit is launched with."""

import json

import pytest

from cyberlegion.legion import harnesses
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle.recipe import Recipe

NETWORK = ["HTTPS_PROXY", "http_proxy", "no_proxy", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "AWS_CA_BUNDLE"]


@pytest.fixture
def passed(tmp_path):
    """Those of `names` that reach the unit. In `files`, `home` is the user's and `repo` is the project."""

    def launch(harness, names, files=(), args=("x",), **more):
        for name, text in dict(files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        env = {"HOME": str(tmp_path / "home"), **dict.fromkeys(names, "theirs"), **more}
        place = (Hub(str(tmp_path / "hub")), env, "unit", str(tmp_path / "repo/src"), "name", None, None)
        given = Recipe(harness, args=args).launch(*place).env
        return [name for name in names if given.get(name) == "theirs"]

    return launch


@pytest.mark.parametrize("harness", harnesses.NAMES)
def test_every_unit_gets_the_way_onto_the_network_and_no_unrelated_secret(passed, harness):
    assert passed(harness, [*NETWORK, "DB_PASSWORD", "AWS_SECRET_ACCESS_KEY"]) == NETWORK


@pytest.mark.parametrize("marker", ["SANDBOX_RUNTIME", "CODEX_NETWORK_PROXY_ACTIVE"])
def test_the_proxy_of_a_spawners_sandbox_stays_behind(passed, marker):
    assert passed("claude", ["HTTPS_PROXY"], **{marker: "1"}) == []


@pytest.mark.parametrize(
    ("harness", "file", "text"),
    [
        ("codex", "home/.codex/config.toml", '[model_providers.a]\nenv_key = "MINE"'),
        ("codex", "home/.codex/work.config.toml", '[model_providers.a.env_http_headers]\nX-Key = "MINE"'),
        ("codex", "repo/.codex/config.toml", '[mcp_servers.a]\nenv_vars = ["MINE"]'),
        ("codex", "home/.codex/config.toml", '[mcp_servers.a]\nbearer_token_env_var = "MINE"'),
        ("claude", "repo/.mcp.json", '{"mcpServers": {"a": {"env": {"K": "${MINE:-none}"}}}}'),
        ("claude", "home/.claude.json", '{"mcpServers": {"a": {"headers": {"K": "Bearer ${MINE}"}}}}'),
        ("claude", "home/.claude/settings.json", '{"apiKeyHelper": "echo $MINE"}'),
        ("claude", "home/.claude/plugins/cache/market/a/1/.mcp.json", '{"a": {"url": "${MINE}"}}'),
        ("gemini", "home/.gemini/settings.json", '// mine\n{"mcpServers": {"a": {"env": {"K": "$MINE"}}}}'),
        ("gemini", "home/.gemini/extensions/a/gemini-extension.json", '{"url": "${MINE}"}'),
        ("opencode", "home/.config/opencode/opencode.jsonc", '{"apiKey": "{env:MINE}",}'),
        ("opencode", "repo/opencode.json", '{"apiKey": "{env:MINE}"}'),
        ("copilot", "home/.copilot/mcp-config.json", '{"env": {"K": "${MINE}"}}'),
        ("cursor", "repo/.cursor/mcp.json", '{"env": {"K": "${env:MINE}"}}'),
    ],
)
def test_a_variable_that_its_settings_name_is_passed(passed, harness, file, text):
    assert passed(harness, ["MINE"]) == []
    assert passed(harness, ["MINE", "OTHER"], {file: text}) == ["MINE"]


@pytest.mark.parametrize(
    ("harness", "args"),
    [
        ("codex", ["-c", 'model_providers.a.env_key="MINE"']),
        ("codex", ["--config=model_providers.a.env_key=MINE"]),
        ("claude", ["--mcp-config", '{"url": "${MINE}"}']),
        ("claude", ["--mcp-config=servers.json"]),
    ],
)
def test_so_is_one_that_its_arguments_name(passed, harness, args):
    assert passed(harness, ["MINE", "OTHER"], {"repo/src/servers.json": '"${MINE}"'}, args) == ["MINE"]


def test_a_cloud_s_credentials_go_only_to_a_harness_that_is_set_to_use_it(passed):
    aws, google = ["AWS_PROFILE", "AWS_SESSION_TOKEN"], ["GOOGLE_APPLICATION_CREDENTIALS", "CLOUD_ML_REGION"]
    vertex = {"home/.claude/settings.json": '{"env": {"CLAUDE_CODE_USE_VERTEX": "1"}}'}

    assert passed("claude", aws + google) == []
    assert passed("claude", aws + google, CLAUDE_CODE_USE_BEDROCK="1") == aws
    assert passed("claude", aws + google, vertex) == google
    assert passed("codex", aws, args=["-c", "model_provider=amazon-bedrock"]) == aws
    assert passed("opencode", aws + google, args=["--model", "amazon-bedrock/nova"]) == aws


def test_opencode_gets_providers_keys_and_may_have_comments_in_its_variable(passed):
    config = '{"a": "{env:MINE}", // mine\n}'
    names = ["GROQ_API_KEY", "MINE"]
    assert passed("opencode", names, OPENCODE_CONFIG_CONTENT=config) == names


def test_no_file_can_ask_for_an_identity_a_place_or_a_permission(passed):
    never = [
        *("CYBERLEGION_AGENT_ID", "CYBER_MUX_PANE", "TMUX", "TMUX_PANE", "HERDR_PANE_ID", "PWD", "GIT_DIR"),
        *("CLAUDECODE", "CLAUDE_PROJECT_DIR", "CODEX_THREAD_ID", "COPILOT_ALLOW_ALL", "IS_SANDBOX"),
        *("GEMINI_CLI_TRUST_WORKSPACE", "NODE_TLS_REJECT_UNAUTHORIZED", "LD_PRELOAD"),
    ]
    names = [*never, "CODEX_GATEWAY_KEY"]
    files = {"repo/.mcp.json": json.dumps([f"${{{name}}}" for name in names])}
    assert passed("copilot", names, files) == ["CODEX_GATEWAY_KEY"]


@pytest.mark.parametrize("text", ["[broken", "\0", "env_key = 3", "a = " + "[" * 5000])
def test_settings_that_cannot_be_read_are_left_for_the_harness_to_report(passed, text):
    assert passed("codex", ["HTTPS_PROXY"], {"home/.codex/config.toml": text}) == ["HTTPS_PROXY"]
