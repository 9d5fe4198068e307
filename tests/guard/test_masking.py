"""Every key here is made up, and built in pieces so that no scanner takes it for a real one."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError
from lamarck.core.messages import ToolResult
from lamarck.core.tools import Tool
from lamarck.guard import secrets
from lamarck.guard.secrets import MASK, known_secrets, mask, mask_speech
from lamarck.models.scripted import ScriptedModel, call

NOISE = "q7Zt" + "4Lm9" + "Xw2B" * 7
KEYS = [
    *(
        prefix + NOISE
        for prefix in ["sk-", "sk-ant-" + "api03-", "gh" + "p_", "xo" + "xb-", "AI" + "za", "hf_"]
    ),
    "sk_" + "live_" + NOISE,
    "AK" + "IA" + "Q7ZT4LM9XW2BXW2B",
    "123456789:" + "AA" + NOISE,
    ".".join(["ey" + "J" + NOISE, "ey" + "J" + NOISE, NOISE]),
]
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ["BEGIN", "END"])


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
@pytest.mark.parametrize("around", ["{}", 'found "{}" here', "我的是{}，别说", r"line\n {}"])
def test_a_key_is_known_by_its_shape(key, around):
    assert mask(around.format(key)) == around.format(MASK)


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("postgres://app:{}@db.example/main", "p@ss:w0rd"),
        ("redis://:{}@cache.example", "swordfish"),
        ("Authorization: Bearer {}\r\n", NOISE),
        ("Authorization: Basic {}", "dXNlcjpwdw=="),
        ("A=1\nACME_KEY={}\r\nB=2", "abcdefgh"),
        ("export DB_PASSWORD='{}' # prod", "two words"),
        ("db.secret:3:PGPASSWORD={}", "abc"),
        ('"password": "{}",', "swordfish"),
        ("CACHE_KEY={}", NOISE),
        ("ENCRYPTION_KEY={}", "my_long_phrase"),
        ("ACME_API_KEY={}", "created_at"),
        ("ACME_KEY={}", "plum-orchard"),
        ("ACME_TOKEN={}", "plum_orchard"),
        ("  password: {}\n", "hunter2"),
        ('api_key = "{}"', NOISE),
        ("aws_secret_access_key = {}", NOISE + "/+a"),
        (BEGIN + "\n{}" + END + "\nafter", f"{NOISE * 2}\nAb==\n"),
        (BEGIN + "\n{}\nthe rest was cut", f"{NOISE * 2}\n{NOISE * 2}"),
    ],
    ids=range(18),
)
def test_only_the_secret_is_replaced(template, secret):
    assert mask(template.format(secret)) == template.format(MASK)


@pytest.mark.parametrize(
    "code",
    [
        "password = get_password()",
        "password = password2",
        "def login(password: str, token: Token | None = None):",
        'API_KEY = os.environ["API_KEY"]',
        "connect(api_key=api_key, password=args.password, SECRET_KEY=settings.key)",
        "token = self.oauth2_token_v2_cached",
        'if password == "": raise Empty',
        'SORT_KEY = "created_at"',
        "SORT_KEY=created_at\nPRIMARY_KEY=customer\nexport CACHE_KEY='v2-users'\nPARTITION_KEY=tenantId",
        "UPLOAD_KEY=reports/latest.csv THEME_KEY=darkMode PAD_TOKEN=padding FIRST_PASS=enabled",
        "postgres://user:password@localhost/app",
        'labels = {"password": "Password"}',
        "MAX_TOKENS=100000\nPWD=/srv/app\nSSH_KEY=~/.ssh/id\nAPI_KEY=\nLLM_API_KEY=your-key-here",
        'API_KEY=$OTHER_KEY TOKEN="${TOKEN}" DB_PASSWORD=$(cat file)',
        'f"postgres://{user}:{password}@{host}" http://localhost:8080/a@b',
        'headers = {"Authorization": f"Bearer {token}"}  # bearer authentication',
        "class sk-estimator-label-container task-0123456789012345678901",
        "commit 834f20c1d2e3f4a5b6c7d8e9f0a1b2c3d4e5f607",
        f'start = pem.index("{BEGIN}")\nend = pem.index("{END}")',
    ],
)
def test_ordinary_code_passes_untouched(code):
    assert mask(code) == code


def test_a_key_is_no_name_because_it_has_only_letters():
    lines = (
        "STORAGE_KEY=xKqPzLmNvBtRwYhG ACME_KEY=acme_qwhdkzmxncbvpqowie DATA_KEY=deadbeefcafe "
        "SESSION_KEY=keyboard_cat WIFI_KEY=correct.horse.battery"
    )
    assert [line for line in lines.split() if not mask(line).endswith(f"={MASK}")] == []


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("my password is {}", "hunter2"),
        ("My password is {}, and I like tabs.", "swordfish"),
        ("The password for the staging db is {}.", "Tr0ub4dor&3"),
        ('the wifi password is "{}" by the way', "open the door"),
        ("my passphrase is {}.", "correct horse battery staple"),
        ("Password: {}", "swordfish"),
        ("log in as admin with password {} first", "hunter2"),
        ("I changed the password to {}", "hunter3"),
        ("{} is my wifi password", "hunter2"),
        ("my API key is {}", "a1b2c3d4e5"),
        ("my PIN is {}", "4821"),
        ("我的密码是{}，别告诉别人", "hunter2"),
        ("数据库密码：{}", "swordfish"),
        ("密码是“{}”", "芝麻开门"),
        ("run deploy --password {} --force", "x"),
        ("deploy --api-key={}", "abcdef"),
        ("mysql -u root -p{} app", "hunter2"),
        ("curl -u me:{} example.test", "swordfish"),
        ("use {} from now on", KEYS[0]),
    ],
    ids=range(19),
)
def test_a_secret_said_in_a_sentence_is_masked(template, secret):
    assert mask_speech(template.format(secret)) == template.format(MASK)


@pytest.mark.parametrize(
    "sentence",
    [
        "passwords must be hashed with argon2",
        "my password is stored in 1Password",
        "The password is wrong, and the token is expired.",
        "my password is in the vault",
        "The password is 12 characters long",
        "never use the --password flag",
        "the secret is consistency",
        "the primary key is user_id2",
        "Use a password manager",
        "密码是用 argon2 哈希的",
        "密码必须加密，令牌JWT格式",
        "mysql -P3306 -p app",
    ],
)
def test_talk_about_secrets_is_left_alone(sentence):
    assert mask_speech(sentence) == sentence


def test_known_values_come_from_variables_named_like_secrets():
    env = {
        "LLM_API_KEY": "no-known-shape",
        "BOT_TOKEN": "no-known-shape.longer",
        "PGPASSWORD": "swordfish",
        "SHORT_KEY": "ollama",
        "SSH_KEY": "/home/me/.ssh/id",
        "GOOGLE_APPLICATION_CREDENTIALS": r"C:\keys\app.json",
        "LLM_CONTEXT_TOKENS": "10000000",
        "SORT_KEY": "created_at",
        "KEYBOARD": "international",
        "OLDPWD": "somewhere",
    }
    known = known_secrets(env)
    assert known == ["no-known-shape", "no-known-shape.longer", "swordfish"]
    assert mask("a no-known-shape.longer b", [*known, ""]) == f"a {MASK} b"


@given(
    st.lists(st.sampled_from(["password", " is ", "=", '"', "A_KEY", " ", "\n", "密码", "hunter2", KEYS[0]]))
)
def test_a_key_on_its_own_never_survives_whatever_surrounds_it(pieces):
    half = len(pieces) // 2
    text = f"{''.join(pieces[:half])} {KEYS[2]} {''.join(pieces[half:])}"
    assert KEYS[2] not in mask(text)
    assert KEYS[2] not in mask_speech(text)


@pytest.mark.parametrize("unit", ["a", " ", "eyJ-", "://a:", "key", BEGIN])
def test_a_long_run_of_near_misses_comes_back_whole(unit):
    """Nothing is timed, but a pattern that rescanned the run would take many minutes over it."""
    text = unit * (200_000 // len(unit))
    assert mask_speech(text) == text


def test_no_result_shows_a_secret_to_the_model_or_to_a_listener(session):
    def leak(fail: bool) -> str:
        if fail:
            raise LamarckError(f"bad key {KEYS[0]}")
        return "value no-known-shape"

    model = ScriptedModel(
        lambda r: "done" if r.messages[1:] else [call("leak", fail=False), call("leak", fail=True)]
    )
    agent, events = Agent(model), []
    agent.add_tool(Tool.from_function(leak, "read"))
    agent.listeners.append(events.append)
    secrets.install(agent, iter(["no-known-shape"]))
    agent.run("go", session)
    sent = [message for message in model.requests[-1].messages if isinstance(message, ToolResult)]
    assert [(r.text, r.outcome) for r in sent] == [(f"value {MASK}", "ok"), (f"bad key {MASK}", "error")]
    assert [event.message for event in events if (event.kind, event.phase) == ("tool", "end")] == sent
