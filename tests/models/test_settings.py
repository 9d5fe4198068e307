"""Choosing the model, the server and the key. Nothing here opens a socket."""

import pytest

from lamarck.core.errors import LamarckError
from lamarck.models.presets import PRESETS
from lamarck.models.settings import ModelSettings, NoModel, resolve_endpoint
from lamarck.storage.home import Home

FAR = "https://models.example/v1"
OLLAMA = {"LLM_PROVIDER": "ollama", "MODEL_ID": "m"}


@pytest.fixture
def resolve(tmp_path):
    def resolve(config="", project_env="", home_env="", **environ):
        (tmp_path / "home").mkdir(exist_ok=True)
        (tmp_path / "home/config.toml").write_text(f"[model]\n{config}")
        (tmp_path / "home/.env").write_text(home_env)
        (tmp_path / ".env").write_text(project_env)
        return resolve_endpoint(Home(tmp_path / "home", environ=environ, dotenv=tmp_path / ".env"))

    return resolve


def test_with_nothing_set_the_error_says_how_and_its_examples_work(resolve):
    with pytest.raises(NoModel, match=r"(?s)lamarck init.*lamarck demo") as caught:
        resolve()
    examples = [part for part in str(caught.value).split("\n\n") if part.startswith("  LLM_PROVIDER")]
    assert [resolve(home_env=example).provider for example in examples] == ["anthropic", "openai_compat"]


@pytest.mark.parametrize(("provider", "name"), [(p, n) for p in PRESETS for n in PRESETS[p].key_names])
def test_one_vendors_key_picks_that_vendor(resolve, provider, name):
    endpoint = resolve(MODEL_ID="m", **{name: "sk-secret"})
    assert (endpoint.provider, endpoint.api_key) == (provider, "sk-secret")
    assert endpoint.base_url == PRESETS[provider].base_url
    assert "secret" not in repr(endpoint)


def test_two_names_for_one_vendors_key_are_one_vendor(resolve):
    assert resolve(MODEL_ID="m", GLM_API_KEY="a", ZAI_API_KEY="b").provider == "glm"


@pytest.mark.parametrize(
    ("environ", "cause"),
    [
        ({"ANTHROPIC_API_KEY": "a", "OPENAI_API_KEY": "b"}, "anthropic and openai"),
        ({"LLM_API_KEY": "a"}, "No model"),
        ({"LLM_PROVIDER": "deepseek", "OPENAI_API_KEY": "b"}, "set DEEPSEEK_API_KEY"),
        ({"LLM_PROVIDER": "openai_compat"}, "set LLM_BASE_URL"),
        ({"LLM_PROVIDER": "ollama"}, "set MODEL_ID"),
    ],
)
def test_half_a_setup_names_the_missing_half(resolve, environ, cause):
    with pytest.raises(NoModel, match=cause):
        resolve(**environ)


def test_a_url_alone_is_a_compatible_server_and_gets_no_vendors_key(resolve):
    endpoint = resolve(LLM_BASE_URL=FAR, MODEL_ID="m", OPENAI_API_KEY="sk-openai")
    assert (endpoint.provider, endpoint.base_url, endpoint.api_key) == ("openai_compat", FAR, "")


def test_the_environment_beats_the_file(resolve):
    config = f'provider = "ollama"\nid = "file"\nbase_url = "{FAR}"\ncontext_tokens = 1000\neffort = "low"'
    endpoint = resolve(config)
    assert (endpoint.model, endpoint.base_url, endpoint.context_tokens) == ("file", FAR, 1000)
    endpoint = resolve(config, LLM_BASE_URL="http://localhost:1/v1", LLM_CONTEXT_TOKENS="2000", **OLLAMA)
    assert (endpoint.model, endpoint.base_url, endpoint.context_tokens) == (
        "m",
        "http://localhost:1/v1",
        2000,
    )
    assert endpoint.effort == "low"


@pytest.mark.parametrize("provider_line", ['provider = "ollama"', ""])
def test_another_providers_settings_do_not_leak_across(resolve, provider_line):
    config = (
        f'{provider_line}\nid = "small"\nbase_url = "{FAR}"\ncontext_tokens = 9\nextra_body = {{top_k = 1}}'
    )
    environ = {"LLM_PROVIDER": "anthropic", "ANTHROPIC_API_KEY": "a"}
    assert resolve(config, **environ) == resolve(**environ)


@pytest.mark.parametrize(
    ("provider", "typed", "used"),
    [
        ("anthropic", f"{FAR}/", "https://models.example"),
        ("openai_compat", f"{FAR}/chat/completions", FAR),
        ("OpenAI", f"{FAR}/responses", FAR),
    ],
)
def test_a_pasted_address_is_trimmed(resolve, provider, typed, used):
    assert resolve(LLM_PROVIDER=provider, LLM_BASE_URL=typed, LLM_API_KEY="k", MODEL_ID="m").base_url == used


@pytest.mark.parametrize(
    ("name", "value", "fix"),
    [
        ("LLM_PROVIDER", "locale", "one of: anthropic, openai, .*openai_compat"),
        ("LLM_BASE_URL", "localhost:8080/v1", "http://"),
        ("LLM_BASE_URL", "http://localhost:port/v1", "http://"),
        ("LLM_BASE_URL", "http://[::1/v1", "http://"),
        ("LLM_BASE_URL", "http://me:secret@models.example", "LLM_API_KEY"),
        ("LLM_BASE_URL", f"{FAR}?key=secret", "LLM_API_KEY"),
        ("LLM_CONTEXT_TOKENS", "32k", "whole number"),
        ("LLM_CONTEXT_TOKENS", "0", "whole number"),
        ("LLM_API_KEY", "sk-secret…", "ASCII"),
        ("LLM_API_KEY", "Bearer secret", "space"),
    ],
)
def test_a_bad_value_is_named_and_no_secret_is_shown(resolve, name, value, fix):
    with pytest.raises(LamarckError, match=f"{name}.*{fix}") as caught:
        resolve(**OLLAMA | {name: value})
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    "line",
    ['api_key = "hunter2"', 'thinking = "maybe"', "timeout_seconds = 0", "extra_body = {stream = false}"],
)
def test_a_bad_line_in_the_file_is_named(resolve, line):
    with pytest.raises(LamarckError, match=rf"config.toml, \[model\]: {line.split()[0]}") as caught:
        resolve(line, **OLLAMA)
    assert "hunter2" not in str(caught.value)


def test_every_setting_is_described():
    assert all(field.description for field in ModelSettings.model_fields.values())


@pytest.mark.parametrize(
    "setup",
    [
        {"project_env": f"LLM_BASE_URL={FAR}\nLLM_API_KEY=k"},
        {"project_env": "LLM_BASE_URL=http://127.0.0.1:8080/v1", "LLM_API_KEY": "k"},
        {"project_env": "LLM_BASE_URL=http://[::1]:8080/v1", "LLM_API_KEY": "k"},
        {"project_env": "LLM_API_KEY=k", "LLM_BASE_URL": FAR},
        {"home_env": f"LLM_BASE_URL={FAR}", "LLM_API_KEY": "k"},
        {"config": f'base_url = "{FAR}"', "LLM_API_KEY": "k"},
    ],
)
def test_honest_setups_pass(resolve, setup):
    assert resolve(MODEL_ID="m", **setup).api_key == "k"
