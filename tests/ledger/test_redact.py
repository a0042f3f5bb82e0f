import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import json

from aura.daemon.ledger.redact import MASK, mask, mask_json, may_hold_secret
from aura.schema.ledger import Record
from aura.schema.memory import Remember

# Made up, and put together here so that scanners do not take this file for a leak.
NOISE = "q7Lm2Xv9Rt4Zk8Wd1Hs6Nb3Yc5Jf0Pg7Ue2Ai9Ox4"
KEY_BODY = (NOISE * 2)[:64]

SECRETS = [
    ("key is {}", "sk-" + "ant-api03-" + NOISE),
    ("OPENAI={}", "sk-" + "a" * 32),
    ("{}", "ghp" + "_" + NOISE[:36]),
    ("{}", "github_pat" + "_" + NOISE),
    ("id {} here", "AKIA" + "Q7LM2XV9RT4ZK8WD"),
    ("{}", "xoxb" + "-1234567890-" + NOISE[:20]),
    ("{}", "AIza" + NOISE[:35]),
    ("{}", "sk_live" + "_" + NOISE[:24]),
    ("line\\n{}", "glpat" + "-" + NOISE[:20]),
    ("\x1b[31m{}", "npm" + "_" + NOISE[:36]),
    ("密钥是{}。", "sk-" + NOISE),
    ("{}", f"eyJ{NOISE[:12]}.eyJ{NOISE[:20]}.{NOISE}"),
    ("http://127.0.0.1/?token={}", "aura_agent_" + "ab12" * 12),
    ("postgres://app:{}@db:5432/shop", "hunter"),
    ("redis://:{}@cache", "p@ss!word"),
    ("Authorization: Bearer {}", NOISE),
    ("authorization: Basic {}", "dXNlcjpodW50ZXI="),
    ("curl -s -u admin:{} http://x", "letmein"),
    ("mysql --password {}", "hunter22"),
    ("mysql --password={}", "hunter22"),
    ("DB_PASSWORD={}", "correcthorse"),
    ("DB_PASSWORD={}", "SuperSecretPassword"),
    ("export PGPASSWORD='{}'", "two words"),
    ("password: {}", "correcthorsebattery"),
    ("password = {}", "hunter2"),
    ("password={}", "s3cr3t-Passw0rd!"),
    ("password={}", "Tr0ub4dor&3"),
    ("the password is {} for now", "hunter2!x"),
    ('password = "{}"', "hunter"),
    ('password: str = "{}"', "hunter"),
    ('{{"password": "{}"}}', 'hun\\"ter'),
    ('{{\\"api_key\\": \\"{}\\"}}', NOISE),
    ("config['secret'] = '{}'", NOISE),
    ("Server=db;Uid=sa;Pwd={};", "Hunter22"),
    ("AWS_SECRET_ACCESS_KEY={}", "wJal/" + NOISE[:35]),
    ("aws_secret_access_key = {}", "/" + NOISE[:39]),
    ("API_TOKEN={}", "abcdefghijkl"),
    ("x-api-key: {}", NOISE),
    ("client_secret: {}", "my-super-secret-value-42"),
    ("//registry/:_authToken={}", NOISE),
    ("https://x/cb?access_token={}&state=1", NOISE),
    ("https://x/cb?token=none&password={}", "hunter22"),
    ("密码：{}", "hunter22"),
    ("数据库密码是 {}", "hunter22"),
    ("STRIPE_KEY={}", NOISE),
    ("APP_KEY=base64:{}", NOISE + "="),
    ("DB_PASSWORD_PROD={}", "correcthorse"),
    ("GITHUB_TOKEN_2={}", NOISE),
    ("DB_PASSWORD={}", "Xk9(mP2vL7q"),
    ("DB_PASSWORD={}", "Summer.Time2024"),
    ("DB_PASSWORD={}", "aB3,dE5fG7hJ9"),
    ("DB_PASSWORD={}", "$uperSecret1"),
    ("POSTGRES_PASSWORD: {}", "supersecret"),
    ("password: {}", "blue_horse_stapler"),
    ("DISCORD_TOKEN={}", f"M{NOISE[:23]}.abcdef.{NOISE[:27]}"),
    ("mysql -uroot -p{} shop", "letmein"),
    ("docker login -u me -p {}", "letmein"),
    ("machine example.com login me password {}", "hunter22"),
    ("ENV API_TOKEN {}", NOISE),
    ("- name: DB_PASSWORD\n  value: {}", "letmein"),
    ('{{"name":"DB_PASSWORD","value":"{}"}}', "letmein"),
    ('{{"auth":"{}"}}', NOISE),
    ("<password>{}</password>", "letmein"),
    ("CREATE USER a WITH PASSWORD '{}';", "letmein"),
    ('os.environ.get("DB_PASSWORD", "{}")', "letmein"),
    ("https://{}@example.com/a/b", NOISE),
    ("postgres://u:{}@db/x", "ab/cdefgh"),
    ("-----BEGIN RSA PRIVATE KEY-----\n{}\nabc=\n-----END RSA PRIVATE KEY-----", KEY_BODY),
    ("1: -----BEGIN OPENSSH PRIVATE KEY-----\n2: {}\n(cut)", KEY_BODY),
]

ORDINARY = [
    "token = lexer.next_token()",
    "token = tokens[index]",
    "self.token = token",
    "password = getpass.getpass()",
    "password = request.form['password']",
    "password = user_input",
    "password = os.environ.get('DB_PASSWORD')",
    "connect(user=user, password=password)",
    "connect(password=db_password, token=args.token)",
    "def login(user: str, password: str, token: Optional[str] = None):",
    "password: string;",
    "secret: Uint8Array",
    "token: u32,",
    "const token = await getToken();",
    "if password == expected:",
    "max_tokens = 100000000",
    '"input_tokens": 123456789',
    'token = "identifier"',
    'token_type: "Bearer"',
    '"password": "Enter your password"',
    '<input type="password" name="password">',
    "The password is required, and the token expires after an hour.",
    "PASSWORD=${DB_PASSWORD}",
    "API_KEY=$API_KEY",
    "API_KEY=<your key>",
    "token: ${{ secrets.GITHUB_TOKEN }}",
    "TOKEN = os.getenv('TOKEN')",
    "PWD=/home/ada/shop",
    "GOOGLE_APPLICATION_CREDENTIALS=/etc/app/key1.json",
    "postgres://app:{password}@db/shop",
    "http://localhost:8080/a@b",
    "git@example.com:shop/app.git",
    "Use bearer authentication here",
    "pip install sk-learn-pipeline-helpers task-0123456789abcdefghijklmn",
    "if pem.startswith('-----BEGIN PRIVATE KEY-----'): load(pem)",
    "Token::Identifier(name) => parse(name)",
    'first_pass = "lexer"',
    "NUM_PASS=3 tests_pass: 12/14",
    "password = password1",
    '{"password": "Too short"}',
    '"password": "请输入密码"',
    "http://localhost:3000?email=a@b.com",
    "git checkout sk-1234-fix-the-login-redirect",
    "SORT_KEY=created_at",
    'names = ["DB_PASSWORD", "DB_HOST"]',
    'fields = ("password", "email")',
    "password: z.string().min(8)",
    "The password is sha256-hashed",
    "mkdir -p build && mysql -p shop",
    "--- PASS: TestToken (0.00s)",
    "tests/test_auth.py::test_token PASSED",
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "docker run --name mysql -p3306:3306",
    "password: argon2id, never bcrypt",
    "- Tests pass: `mise run test`",
    '{"output_tokens":25,"service_tier":"standard","id":"req_011a2B3c4D5e6F7g8H9"}',
]


@pytest.mark.parametrize(("template", "secret"), SECRETS)
def test_a_secret_is_masked(template, secret):
    text = template.format(secret)

    assert may_hold_secret(json.encode(text))
    assert secret[-6:] not in mask(text)
    assert MASK in mask(text)
    assert mask(mask(text)) == mask(text)


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_code_stays_readable(text):
    assert mask(text) == text


def test_a_key_in_json_tells_that_its_value_is_secret():
    value = {"env": {"DB_PASSWORD": "hunter"}, "headers": [{"Authorization": f"Basic {NOISE}"}]}

    assert mask_json({**value, "token": "name", "n": 1}) == {
        "env": {"DB_PASSWORD": MASK},
        "headers": [{"Authorization": f"Basic {MASK}"}],
        "token": "name",
        "n": 1,
    }


@given(
    st.lists(st.sampled_from([t.format(s) for t, s in SECRETS] + ORDINARY) | st.text(max_size=8))
)
def test_the_quick_test_never_hides_a_change(pieces):
    text = "\n".join(pieces)

    assert may_hold_secret(json.encode(text)) or mask(text) == text


def test_no_file_of_auras_holds_a_secret_or_its_own_credential(fresh):
    token = fresh.status().token
    id = fresh.agent.call(Record(text=f"sk-{NOISE} and {token} then password=hunter22")).id
    fresh.agent.call(
        Remember(layer="high", key="k", text=f"sk-{NOISE}", source=id, reason="password=hunter22")
    )

    assert fresh.ok("show", id)["text"] == f"{MASK} and {MASK} then password={MASK}"
    assert fresh.files_holding(NOISE.lower()[4:]) + fresh.files_holding("hunter22") == []
    assert {path.name for path in fresh.files_holding(token)} == {"credentials.json", "daemon.json"}
