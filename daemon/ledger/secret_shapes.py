"""Secrets that show by their own shape, or by the syntax around them.

Every pattern bounds its repeats or starts at a literal, so matching takes linear time.
"""

import re

# Each is (literals of which the lower-cased line must hold one, the credential's shape).
_ISSUED = (
    ("sk- xai-", r"(?:sk|xai)-(?!(?:(?:[a-z]{1,12}|\d{1,6})-){2,9}[a-z]{1,12}(?![\w-]))[\w-]{20,}"),
    ("k_live_ k_test_", r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}"),
    ("ghp_ gho_ ghu_ ghs_ ghr_", r"gh[pousr]_[A-Za-z0-9]{30,}"),
    ("github_pat_ sb_secret_", r"(?:github_pat|sb_secret)_[\w-]{30,}"),
    ("glpat- gocspx- tvly-", r"(?:glpat|GOCSPX|tvly)-[\w-]{20,}"),
    ("xox xapp-", r"(?:xox[abeprs]|xapp-\d)-[A-Za-z0-9-]{10,}"),
    ("akia asia", r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"),
    ("aiza", r"AIza[\w-]{35,}"),
    ("ya29. hvs.", r"(?:ya29|hvs)\.[\w-]{30,}"),
    ("sg.", r"SG\.[\w-]{20,30}\.[\w-]{30,}"),
    ("hf_ npm_ gsk_ whsec_ dop_v1_ shpat_", r"(?:hf|npm|gsk|whsec|dop_v1|shpat)_[A-Za-z0-9]{30,}"),
    ("pypi-ag", r"pypi-Ag[\w-]{40,}"),
    ("age-secret-key", r"AGE-SECRET-KEY-1[A-Z0-9]{50,}"),
    ("eyj", r"(?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}"),
    ("aura_", r"aura_(?:agent|person|browser|signin)_[\w-]{30,}"),
)
# A credential starts a word, or follows an escape such as \n or %3D, or a colour code.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[0-9]m))"
_ARGUMENT = r"""["']?(?P<value>[^\s"'-][^\s"']{2,400})"""

_IN_CONTEXT = (
    (
        "://",
        r"""://[^\s/:@"']{0,200}:(?!\d{1,5}[/?#])(?P<value>(?:(?!://)[^\s"']){1,400}?)"""
        r"""@(?![^\s/"']{0,400}@)""",
    ),
    ("://", r"://(?P<value>(?=[A-Za-z_-]{0,200}\d)[\w-]{20,400})@"),
    ("hooks.slack", r"hooks\.slack\.com/services/(?P<value>[A-Za-z0-9/]{20,})"),
    ("/webhooks/ /bot", r"/(?:api/webhooks/\d{5,25}/|bot\d{5,15}:)(?P<value>[\w-]{30,})"),
    ("bearer", r"(?i)bearer (?P<value>(?=[\w.~+/-]{0,200}\d|[\w.~+/-]{24})[\w.~+/=-]{12,})"),
    ("authorization", r"(?i)authorization\W{1,6}(?:basic|token) (?P<value>[\w+/=-]{12,})"),
    ("identified", r"(?i)identified (?:with \w{1,40} )?by '(?P<value>[^']{1,400})'"),
    ("curl", rf"""curl [^\n]{{0,200}}?(?:-u|--user) ["']?[\w.@-]{{1,80}}:{_ARGUMENT}"""),
    ("mysql mariadb", rf"(?:mysql|mariadb)\w{{0,8}}(?: [^\n|;&]{{0,200}}?)? -p{_ARGUMENT}"),
    ("sshpass login", rf"(?:sshpass|(?:docker|podman|az) login[^\n|;&]{{0,200}}?) -p {_ARGUMENT}"),
    ("redis-cli", rf"redis-cli[^\n|;&]{{0,200}}? -a {_ARGUMENT}"),
)

# In each pattern, the group `value` is the secret. Few are ever needed, so none is compiled here.
SHAPES = [
    (literals.split(), pattern)
    for literals, pattern in (
        *((literals, f"{_WORD_START}(?P<value>{shape})") for literals, shape in _ISSUED),
        *_IN_CONTEXT,
    )
]

PRIVATE_KEY = re.compile(
    r"(-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----)"
    r"((?:(?!-----).){0,20000}+)(-----END)?",
    re.DOTALL,
)
