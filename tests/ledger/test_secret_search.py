import base64
import random
import string

import pytest
from msgspec import json

from aura.daemon.ledger.redact import MASK, find_secrets, mask, mask_json, may_hold_secret
from tests.ledger.secret_samples import KEYS, PASSWORDS

PLAIN = string.ascii_letters + string.digits
DJANGO = string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)"


def noise(length, letters=PLAIN, seed=1):
    return "".join(random.Random(seed).choices(letters, k=length))


def is_hidden(template, secret):
    text = template.replace("§", secret).replace("¤", secret)
    start = text.index(secret)
    return any(s.start <= start and start + len(secret) <= s.end for s in find_secrets(text))


@pytest.mark.parametrize("template", PASSWORDS)
def test_a_password_is_masked_whole(template):
    secrets = ["Summer-2024!", "hunter22", "Xk9(mP2)vLq8w", "Xk9&mP2vLq8wZ=r4", noise(20)]
    text = template.replace("§", secrets[0])

    assert [each for each in secrets if not is_hidden(template, each)] == []
    assert may_hold_secret(json.encode(text))
    assert mask(mask(text)) == mask(text)


@pytest.mark.parametrize("template", KEYS)
def test_a_key_is_masked_whole(template):
    secrets = [noise(32, each, seed) for each in (PLAIN, "0123456789abcdef") for seed in range(20)]

    assert [each for each in secrets if not is_hidden(template, each)] == []
    assert may_hold_secret(json.encode(template.replace("¤", secrets[0])))


@pytest.mark.parametrize(
    "template",
    [
        "DB_PASSWORD=§",
        "export DB_PASSWORD=§\nA=1",
        "  password: §",
        "password = §",
        "DB_PW='§'",
        'DB_PASSWORD="§"',
        "tool --password § -v",
        "PGPASSWORD=§ psql",
        "postgres://app:§@db/shop",
    ],
)
def test_no_part_of_a_random_password_is_kept(template):
    secrets = [noise(20, PLAIN + string.punctuation, seed) for seed in range(2000)]

    assert [each for each in secrets if not is_hidden(template, each)] == []


@pytest.mark.parametrize("template", ["SECRET_KEY=§", "SECRET_KEY = '§'", "  secret_key: §"])
def test_no_part_of_a_django_key_is_kept(template):
    secrets = [noise(50, DJANGO, seed) for seed in range(1000)]
    secrets += [f"django-insecure-{each}" for each in secrets[:200]]

    assert [each for each in secrets if not is_hidden(template, each)] == []


@pytest.mark.parametrize(
    "token",
    [
        *(
            start + noise(48)
            for start in ("glrt-", "dp.pt.", "shpca_", "ATATT3", "lin_api_", "r8_")
        ),
        "dapi" + noise(32, "0123456789abcdef"),
        "SK" + noise(32, "0123456789abcdef"),
        "patQ" + noise(13) + "." + noise(64, "0123456789abcdef"),
        noise(14) + ".atlasv1." + noise(64),
        "abc8Q~" + noise(34),
        "1234567890:AA" + noise(33),
    ],
)
@pytest.mark.parametrize("before", ["see ", "abc\n", "a\r\n\t", "ab\\n", "密钥密钥", "a%3D"])
def test_a_token_that_names_itself_is_sure_when_it_stands_alone(token, before):
    (found,) = find_secrets(f"{before}{token} here")

    assert (found.start, found.end, found.sure) == (4, 4 + len(token), True)


def test_base64_is_masked_if_what_it_holds_would_be():
    def encoded(text):
        return base64.b64encode(text.encode()).decode()

    key = encoded(f"-----BEGIN EC PRIVATE KEY-----\n{noise(64)}\n-----END EC PRIVATE KEY-----")
    docker = encoded('{"auths":{"r":{"username":"a","password":"hunter22"}}}')
    certificate = encoded(f"-----BEGIN CERTIFICATE-----\n{noise(64)}\n-----END CERTIFICATE-----")

    assert mask(f"a {key} b {docker} c {certificate}") == f"a {MASK} b {MASK} c {certificate}"


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a=1&password=hunter22&b=2", "a=1&password=§&b=2"),
        ("Uid=sa;Pwd=hunter22;Encrypt=yes", "Uid=sa;Pwd=§;Encrypt=yes"),
        (r'"A=1\nDB_PASSWORD=hunter22\nB=2"', r'"A=1\nDB_PASSWORD=§\nB=2"'),
        ("password: \x1b[32m'hunter22'\x1b[39m", "password: \x1b[32m'§'\x1b[39m"),
        ("é密 DB_PASSWORD=hunter22 ü", "é密 DB_PASSWORD=§ ü"),
        (f"Cookie: theme=dark; sid={noise(24)}", "Cookie: theme=dark; sid=§"),
        ("user,password,role\nada,hunter22,admin", "user,password,role\nada,§,admin"),
    ],
)
def test_what_surrounds_a_secret_is_kept(text, kept):
    assert mask(text) == kept.replace("§", MASK)


def test_json_is_followed_from_a_name_to_its_value():
    def sample(secret):
        return {
            "parameter": {"Name": "/prod/db", "Type": "SecureString", "Value": secret},
            "db_password": {"type": "string", "value": secret},
            "argv": ["tool", "--password", secret, "--host", "db"],
            "manifest": {"kind": "Secret", "data": {"anything": secret}},
            "port": {"name": "PORT", "value": "8123"},
        }

    assert mask_json(sample("hunter22")) == sample(MASK)


@pytest.mark.parametrize(
    ("text", "sure"),
    [
        ("secret: shop-tls-2026", False),
        ("postgres://postgres:postgres@localhost/shop", False),
        ("use AKIAIOSFODNN7" + "EXAMPLE in tests", False),
        ("DB_PASSWORD=Xk9(mP2)vLq8w", True),
        (f"api_key: {noise(32)}", True),
    ],
)
def test_only_what_cannot_be_words_is_sure(text, sure):
    assert [each.sure for each in find_secrets(text)] == [sure]


def test_any_cut_and_splice_of_the_samples_gives_ordered_spans_that_the_quick_test_allows():
    rng = random.Random(7)
    samples = [
        each.replace("§", "Xk9(mP2)vLq8w").replace("¤", noise(32)) for each in PASSWORDS + KEYS
    ]
    samples += ["\r\n", "\\", "\x1b[0m", "İß密码", "eyJ" + noise(30), "MII" + noise(62), '"', " "]
    for _ in range(10_000):
        pieces = rng.choices(samples, k=rng.randint(1, 4))
        text = "".join(each[rng.randint(0, 9) : rng.randint(1, 90)] for each in pieces)

        edges = [edge for each in find_secrets(text) for edge in each[:2]]

        assert edges == sorted(edges) and all(0 <= edge <= len(text) for edge in edges), text
        assert may_hold_secret(json.encode(text)) or not edges, text


@pytest.mark.parametrize("id", ["a2f9a113369eb31c", "3f2b8c1e-9d4a-4b7e-8c21-5e6f7a8b9c0d"])
def test_the_id_of_a_conversation_is_no_secret_outside_a_cookie(id):
    for text in (f"(read it, session={id}).", f"aura log --session {id}", f'{{"session": "{id}"}}'):
        assert mask(text) == text
    assert mask(f"Cookie: session={id}") == "Cookie: session=[masked]"


@pytest.mark.parametrize(
    "line", ["password=hunter22\n", "name: DB_PASS\nvalue: hunter22\n\n", "pw x\n"]
)
def test_text_that_repeats_at_length_is_masked_as_each_part_alone(line):
    odd = "password=Xk9mP2vLq8wZ\n\n"

    assert (
        mask(line * 3000 + odd + line * 3000) == mask(line) * 3000 + mask(odd) + mask(line) * 3000
    )
