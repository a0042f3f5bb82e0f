"""Tokens that name themselves by how they start.

Each row gives what the token is, its possible starts, and a pattern for the rest. Lengths are
lower bounds, since issuers lengthen their tokens without notice.
"""

from string import ascii_letters, digits

_PLAIN = r"[A-Za-z0-9]{%d,}"
_URL_SAFE = r"[\w-]{%d,}"
_DOTTED = r"[\w-]{%d,}(?:\.[\w-]+)*=*"
_BASE64 = r"[\w+/=-]{%d,}"
_HEX = r"[0-9a-fA-F]{%d,}(?:-\w+)?"
# What can follow "pat" without making "path", "patch" or "pattern", which are far too common.
_NOT_IN_WORDS = sorted(set(ascii_letters + digits) - set("hcti"))

FORMATS = (
    ("an API key", "sk- xai- pplx- tvly- nvapi- csk- pcsk_ lsv2_pt_ lsv2_sk_", _URL_SAFE % 20),
    ("an API key", "gsk_ r8_ hf_ api_org_ jina_ tgp_v1_ wandb_v1_ e2b_ rpa_", _URL_SAFE % 30),
    (
        "an API key",
        "sk_ sbp_ sb_secret_ napi_ npg_ AVNS_ phx_ phs_ rnd_ nfp_ vcp_ vck_",
        _URL_SAFE % 12,
    ),
    ("a Stripe key", "sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_ whsec_", _BASE64 % 10),
    ("a GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", _DOTTED % 30),
    (
        "a GitLab token",
        "glpat- gldt- glrt- glrtr- glptt- glcbt- glft- glffct- glimt- glagent- gloas- glsoat- "
        "glwt- GR1348941",
        _DOTTED % 20,
    ),
    (
        "a Slack token",
        "xoxa- xoxb- xoxc- xoxd- xoxe- xoxo- xoxp- xoxr- xoxs- xapp-",
        r"[\w%+/-]{10,}",
    ),
    ("an AWS key", "AKIA ASIA ABIA ACCA A3T", r"[A-Z0-9]{16,17}(?![A-Za-z0-9])"),
    ("an AWS key", "ABSK bedrock-api-key- IQoJb3JpZ2lu FwoGZXIvYXdz FQoGZXIvYXdz", _BASE64 % 28),
    ("a Google credential", "AIza GOCSPX- ya29. 1//0 AQ.Ab", _DOTTED % 20),
    ("a cloud key", "LTAI AKID", _PLAIN % 16),
    ("a Vault token", "hvs. hvb. hvr.", _URL_SAFE % 24),
    ("a SendGrid key", "SG.", r"[\w=-]{20,}\.?[\w=.-]{30,}"),
    ("a mail service's key", "xkeysib- xsmtpsib- mlsn.", _URL_SAFE % 40),
    ("a mail service's key", "key-", r"[0-9a-f]{32}\b"),
    ("a package registry's token", "npm_ rubygems_ CLOJARS_ AKCp cmVmd oy2", _PLAIN % 30),
    ("a package registry's token", "pypi-Ag dckr_pat_ dckr_oat_", _URL_SAFE % 24),
    ("a DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", _PLAIN % 30),
    ("a Shopify token", "shpat_ shpca_ shppa_ shpss_", _PLAIN % 30),
    ("a Square or Facebook token", "sq0atp- sq0csp- EAAA EAAM EAAC EAAB EAAG", _URL_SAFE % 22),
    ("an age key", "AGE-SECRET-KEY-1", _PLAIN % 50),
    ("a 1Password key", "A3-", r"[A-Z0-9]{6}(?:-[A-Z0-9]{5,11}){4,5}"),
    ("a 1Password token", "ops_eyJ", _BASE64 % 40),
    ("a Grafana token", "glc_ glsa_ eyJrIjoi", _BASE64 % 32),
    ("a Sentry token", "sntrys_ sntryu_ sntrya_", _BASE64 % 40),
    ("a Doppler token", "dp.pt. dp.st. dp.ct. dp.sa. dp.scim.", r"(?:[\w-]{1,35}\.)?\w{40,}"),
    ("a PlanetScale credential", "pscale_tkn_ pscale_pw_ pscale_oauth_", r"[\w=.-]{32,}"),
    ("a Fly.io token", "fo1_ fm1a_ fm1r_ fm2_", _BASE64 % 40),
    ("an Atlassian token", "ATATT ATCTT ATBB BBDC-", _BASE64 % 24),
    ("a Databricks token", "dapi dose", _HEX % 32),
    ("a New Relic key", "NRAK- NRII- NRAA- NRJS- NRIQ-", _URL_SAFE % 19),
    ("a Tailscale key", "tskey-", _URL_SAFE % 20),
    ("an OpenShift token", "sha256~", _URL_SAFE % 40),
    ("a Dynatrace token", "dt0c01. dt0s01. dt0s02.", _DOTTED % 8),
    ("a Cloudflare key", "v1.0-", r"[0-9a-f]{24}-[0-9a-f]{100,}"),
    ("a Harness token", "pat. sat.", r"[\w-]{22}\.\w{24}\.\w{20}"),
    ("a Dropbox token", "sl.", r"(?:u\.)?[\w-]{100,}"),
    ("a Mapbox token", "sk.eyJ", _DOTTED % 20),
    ("a Notion token", "ntn_ secret_", _PLAIN % 40),
    ("a Flutterwave key", "FLWSECK- FLWSECK_TEST-", _URL_SAFE % 12),
    ("a SettleMint token", "sm_pat_ sm_aat_ sm_sat_", _PLAIN % 16),
    (
        "a service's token",
        "p8e- 4b1d EZAK EZTK ico- pnu_ pnb_ pul- rdme_ lin_api_ API-",
        _PLAIN % 26,
    ),
    (
        "a service's token",
        "PMAK- HRKU- fio-u- tk-us- s-s4t2ud- s-s4t2af- sgp_ figd_ bkua_ CCIPAT_ CFPAT- pat-na1- "
        "pat-eu1- duffel_test_ duffel_live_ shippo_live_ shippo_test_ sqp_ squ_ sqa_ cfut_ cfat_",
        r"[\w=-]{30,}",
    ),
    (
        "one of Aura's own tokens",
        "aura_agent_ aura_person_ aura_browser_ aura_signin_",
        _URL_SAFE % 30,
    ),
)

# These are known by a part in their middle or at their end: (what it is, those parts, pattern).
MARKED = (
    ("a signed web token", "eyJ", r"eyJ[\w-]{8,}+(?:\.[\w-]*+){2,4}(?<=[\w-]{8})"),
    ("a Terraform token", ".atlasv1.", r"\w{14}\.atlasv1\.[\w=-]{50,}"),
    ("an Azure secret", "Q~", r"[\w~.-]{3}\dQ~[\w~.-]{31,}"),
    ("an Azure key", "JQQJ99 +ASt", r"[\w+/]{52}JQQJ99[\w+/=]{20,}|[\w+/]{76}\+ASt[\w+/]{6}=="),
    ("a MaxMind key", "_mmk", r"\w{6}_\w{29}_mmk"),
    ("a Mailchimp key", " ".join(f"-us{n}" for n in range(1, 10)), r"[0-9a-f]{32}-us\d\d?"),
    ("a Telegram token", ":AA", r"(?:bot)?\d{8,12}:AA[\w-]{30,}"),
    (
        "an Authress key",
        ".acc_ .acc-",
        r"[a-z]{2,8}_\w{5,30}\.\w{4,6}\.acc[_-][\w-]{10,32}\.[\w+/=-]{30,}",
    ),
    ("a Twilio key", " ".join(f"SK{n:x}" for n in range(16)), r"SK[0-9a-fA-F]{32}\b"),
    (
        "an Airtable token",
        " ".join(f"pat{c}" for c in _NOT_IN_WORDS),
        r"pat[A-Za-z0-9]{14}\.[0-9a-f]{64}",
    ),
    (
        "a service's token",
        "_live_ _test_ _prod_ _sk_ _pat_ _api_ _key_ _token_ _secret_",
        r"(?!pk_)[a-z]{2,12}_(?:live|test|prod|sk|pat|api|key|token|secret)_"
        r"(?=[a-zA-Z]{0,30}\d)[A-Za-z0-9]{20}[\w-]*",
    ),
    (
        "a password's hash",
        "$2a$ $2b$ $2y$ $1$ $5$ $6$ $y$ $apr1$ $argon2 pbkdf2_sha SCRAM-SHA-256$",
        r"(?:\$(?:2[aby]|[156y]|apr1|argon2\w{1,2})|pbkdf2_sha\d+"
        r"|SCRAM-SHA-256)\$[\w$./+=,]{4}[\w$./+=,]{20,}",
    ),
)
