"""Secrets here are put together at run time, so that no scanner takes them for real."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from authz.redact import redact

NOISE = "a1B2c3D4" * 5
PASSWORD = "hunter" + "2!x"
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))
PREFIXES = "sk- sk-ant-api03- sk-proj- sk_live_ ghp_ ghs_ github_pat_ glpat- xoxb- AIza ya29. npm_ hf_ pypi-AgE hvs."

SHAPES = [
    *(("token", prefix + NOISE) for prefix in PREFIXES.split()),
    ("token", "AKIA" + "A1B2" * 4),
    ("token", f"eyJ{NOISE}.eyJ{NOISE}.{NOISE}"),
    ("private-key", f"{BEGIN}\n{NOISE}\n{NOISE}==\n{END}"),
    ("private-key", f"{BEGIN}\\n{NOISE}\\n{NOISE}"),
    ("private-key", f"{BEGIN}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n{NOISE}"),
    ("national-id", "078-05" + "-1120"),
    ("national-id", "AB 12 34" + " 56 C"),
    ("national-id", "110105194912" + "31002X"),
    ("national-id", "111.444" + ".777-35"),
    ("card", "4111" + " 1111" * 3),
    ("card", "3782822" + "46310005"),
    ("phone", "+44 20 7946 0958"),
    ("phone", "+14155550123"),
    ("phone", "(415) 555-0123"),
    ("phone", "415-555-0123"),
    ("phone", "138" + "00138000"),
]

PASSWORD_PLACES = [
    "mysql -u root -p§ -h db.example.com",
    "curl -su admin:§ https://example.com",
    "curl --user 'admin:§' https://example.com",
    "sshpass -p § ssh -p 22 root@db.example.com",
    "docker login -u me -p '§' registry.example.com",
    "rabbitmqadmin -u me -p § list queues",
    "etcdctl --user root:§ get a",
    "skopeo copy --dest-creds me:§ a b",
    "crane auth login registry.example.com -u me -p §",
    "bw unlock §",
    "redis-cli -h cache -a § ping",
    "openssl rsa -passin pass:§ -in a.pem",
    "PGPASSWORD=§ psql",
    "DB_PASS=§ make",
    "tool --password § --verbose",
    '["tool", "--password", "§"]',
    '{"user": "me", "password": "§"}',
    '{\\"password\\": \\"§\\"}',
    "db:\n  password: §\n  host: db",
    "- name: DB_PASSWORD\n  value: §",
    "password = '§'",
    "<password>§</password>",
    "echo ${DB_PASSWORD:-§}",
    "postgres://app:§@db.example.com:5432/app",
    "redis://:§@cache.example.com",
    "app:§@tcp(db.example.com:3306)/app",
    "Server=db.example.com;Uid=sa;Pwd=§;",
    "CREATE USER a IDENTIFIED BY '§'",
    "machine example.com login me password §",
]

TOKEN_PLACES = [
    "curl -H 'Authorization: Bearer §' https://example.com",
    "Authorization: §",
    '{"Authorization": "Basic §"}',
    "curl -H 'X-Api-Key: §' https://example.com",
    "export AWS_SECRET_ACCESS_KEY=§",
    "aws_secret_access_key = §",
    "aws configure set aws_secret_access_key §",
    "https://example.com/a?page=2&access_token=§&x=1",
    "https://example.com/blob?sv=2020&sig=§",
    "https://§@example.com/org/repo",
    "AccountName=a;AccountKey=§;EndpointSuffix=example.com",
    '{"clientSecret":"§"}',
    "tool --api-key=§",
]

ORDINARY = [
    "git clone git@github.com:org/repo",
    "ssh -i key deploy@build.example.com uptime",
    "scp a deploy@build.example.com:/srv",
    "git show " + "0a1b2c3d" * 5,
    "550e8400-e29b-41d4-a716-446655440000",
    "npm i pkg@1.2.3 @scope/pkg@latest",
    "http://localhost:5173/@vite/client",
    "2026-01-02T18:42:11+01:00 1767379331 1767379331000 20260102184211",
    "sed -n '100,2000p' src/auth/token.py",
    "src/auth/token.py:12:5",
    'TOKEN=$TOKEN API_KEY="${KEY}" PASSWORD=$(cat file) run',
    "curl -H 'Authorization: Bearer $TOKEN' -u me:$PASSWORD https://example.com",
    "token: ${{ secrets.TOKEN }}",
    "max_tokens=100 --tokenizer gpt2 --token-file a.txt",
    "logo@2x.png",
    "mkdir -p a && docker run -p 80:80 -u 1000:1000 mysql",
    "mysql -u root -p app",
    'grep "password=" src',
    "def login(password: str, token: Token): token = fetch()",
    "sorted(rows, key=len)",
    "4111 1111 1111 1112",
    "110105194912310021",
    "192.168.100.200",
]


@pytest.mark.parametrize(("kind", "secret"), SHAPES)
def test_a_known_shape_needs_no_name(kind, secret):
    assert redact(f"echo '{secret}' > out") == f"echo '[redacted:{kind}]' > out"


@pytest.mark.parametrize(
    ("place", "secret", "kind"),
    [
        *((place, PASSWORD, "password") for place in PASSWORD_PLACES),
        *((place, NOISE, "token") for place in TOKEN_PLACES),
        ('password="§" next', "two words", "password"),
        ("postgres://app:§@db.example.com/app", "p@ss", "password"),
        ("postgres://app:§@db.example.com/app", "p/ss", "password"),
        ("curl -H 'Cookie: §' example.com", f"a=1; sid={NOISE}", "cookie"),
        ("https://hooks.slack.com/services/§", f"T0/B0/{NOISE}", "webhook"),
        ("git commit --author 'A <§@example.com>'", "ada.l+x", "email"),
        ("电话§。", "138" + "00138000", "phone"),
    ],
)
def test_only_the_secret_goes(place, secret, kind):
    assert redact(place.replace("§", secret)) == place.replace("§", f"[redacted:{kind}]")


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_work_is_left_alone(text):
    assert redact(text) == text


FRAGMENTS = [*PASSWORD_PLACES, *TOKEN_PLACES, *(secret for _, secret in SHAPES), *"\"'\\ =:@\n", "[redacted:token]"]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=8).map("".join))
def test_redacting_twice_changes_nothing(text):
    assert redact(redact(text)) == redact(text)


HOSTILE = [
    *("a", "1", "1 ", "+1", "a@", "a.", "a@b.cc ", "ssh a@b.cc ", "eyJ", "eyJ-", "sk-", "://a:", "://", "a:", " "),
    *("key=", "token=", "token=$(", 'key="', 'key=\\"', "token:'", "--token ", "curl -u ", "mysql '", "cookie:a=;"),
    *("bearer ", "login ", "\\", BEGIN, BEGIN + " ", "key=${"),
]


@pytest.mark.parametrize("unit", HOSTILE)
def test_time_is_linear_in_hostile_input(unit):
    def seconds(size):
        text = f"curl mysql login key eyj :// @ {BEGIN}" + "'" + unit * (size // len(unit))
        start = time.process_time()
        redact(text)
        return time.process_time() - start

    assert seconds(1 << 16) < 24 * seconds(1 << 13) + 0.05
