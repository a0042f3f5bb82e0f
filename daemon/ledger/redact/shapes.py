"""Secrets that show by the syntax around them: addresses, headers, commands and key files.

Every pattern bounds its repeats or consumes what it repeats over, so matching takes linear time.
"""

import re
from collections.abc import Iterator

from aura.daemon.ledger.redact.names import kind_of
from aura.daemon.ledger.redact.values import Secret, is_random, is_secret, secret_at

# A shell's word. The quotes are no part of the value.
_ARGUMENT = (
    r"""(?P<quote>["'])?(?P<value>(?(quote)(?:(?!(?P=quote))[^\n]){3,400}"""
    r"""|[^\s"'|<>-]\S{2,400}?(?=["'`)]*[,;]?(?:\s|$)|\\n|",)))"""
)
_OPTIONS = (
    r"(?:[ \t](?:(?![|;&] )[^\n]){0,240}?|[ \t][^\n]{0,100}\\\n(?:[^\n]{0,100}\\\n){0,6}? *)??"
)
_USER = r"[\w.@$\\-]{0,80}"

# Programs, and what comes directly before the password on their command lines.
_COMMANDS = (
    ("mysql mysqldump mysqladmin mysqlsh mariadb mariadb-dump", r"'?-p(?!\d+:\d)"),
    ("7z 7za unrar", "-p"),
    ("sshpass", "-p ?"),
    ("sqlcmd bcp osql isql unzip zip mosquitto_pub mosquitto_sub ipmitool", "-P ?"),
    ("login mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh", "-p "),
    ("cypher-shell rabbitmqadmin twine psexec useradd usermod unlock-keychain", "-p "),
    ("docker podman", r"login (?:\S{1,80} ){0,4}-p"),
    ("xfreerdp signtool", "/p[: ]"),
    ("codecov", "-t "),
    ("cargo wandb", "login "),
    ("snmp-server", "community "),
    ("setuser", ">"),
    ("redis-cli valkey-cli", "(?:-a|(?i:auth)) "),
    ("ldapsearch ldapadd ldapmodify ldapwhoami ldapdelete add-generic-password", "-w ?"),
    ("ssh-keygen", "-[NP] "),
    ("openssl", "(?:-k |-pass(?:in|out|word)? pass:)"),
    ("smbclient rpcclient", rf"""-U ?["']?{_USER}%"""),
    (
        "curl curl.exe etcdctl",
        rf"""(?:-[a-zA-Z]{{0,4}}[uU] ?|--(?:proxy-)?user[ =])["']?{_USER}:""",
    ),
    ("xh httpie lftp", rf"""(?:-[au]|--auth) ["']?{_USER}[:,]"""),
    (
        "htpasswd",
        r"-[a-zA-Z]{0,4}b[a-zA-Z]{0,4} (?:-\w ){0,3}(?:\S{0,80}[./]\S{1,80} )?\w\S{0,80} ",
    ),
    ("rabbitmqctl", r"(?:add_user|change_password) \S{1,80} "),
    ("ConvertTo-SecureString", r"(?:-String )?(?=['\"])"),
    ("vault", r"(?:login|unseal) (?=[\w.+/]{20})"),
    ("wpa_passphrase", r"\S{1,40} "),
)
# (What it is, literals of which the line holds one, pattern with the group `value`.)
SHAPES = (
    *(
        (
            "a password in a command",
            [f"{name} " for name in names.split()],
            rf"(?<![\w-])(?i:{'|'.join(map(re.escape, names.split()))})"
            rf"{_OPTIONS}[ \t]{flag}{_ARGUMENT}",
        )
        for names, flag in _COMMANDS
    ),
    (
        "a password in a command",
        [
            "-stdin",
            "sudo -S",
            "chpasswd",
            "--with-token",
            "secret set",
            "secret put",
            "secret create",
            "secrets ",
            " login",
        ],
        rf"(?:echo|printf)(?: -n| ['\"]%s['\"])? {_ARGUMENT}['\"]? ?\|[^\n|]{{0,200}}?"
        r"(?:-stdin|sudo -S|chpasswd|--with-token|secrets? (?:set|put|create|versions)|login)",
    ),
    (
        "a password in a command",
        ["secret set"],
        rf"secret set [^\n]{{1,200}}? (?:-b|--body|--value)[ =]{_ARGUMENT}",
    ),
    ("a password in a command", ["/user:"], rf"/user:\S{{1,80}} (?!/){_ARGUMENT}"),
    ("a password in a command", ["net user"], rf"net user \S{{1,80}} {_ARGUMENT}['\"]? /"),
    (
        "a password in a command",
        ["alias set"],
        rf"alias set \S{{1,80}} http\S{{1,200}} \S{{1,80}} {_ARGUMENT}",
    ),
    ("a password in a command", ["> auth "], rf"\d\]?> (?i:auth) (?:\w{{1,40}} )?{_ARGUMENT}"),
    ("a password in a command", [" -a "], rf"\bhttps? [^\n]{{0,100}}?-a {_USER}:{_ARGUMENT}"),
    (
        "a password in an address",
        ["@"],
        r"""://[^\s/:"']{0,200}:(?!\d{2,5}(?:[/?#][\w./?=&%~:+@-]*(?:[\s"'`),]|$)"""
        r"""|["')],))(?P<value>(?:(?!://|["'][,:]["']\w)\S){1,400})"""
        r"""@(?=[\w\[$%{<(/])""",
    ),
    (
        "a token in an address",
        ["@"],
        r"://(?P<value>(?=[A-Za-z_-]{0,200}\d)[\w-]{20,400})(?::[\w-]{0,20})?@",
    ),
    (
        "a password in an address",
        ["@tcp(", "@unix("],
        r"\w:(?P<value>(?!//)\S{1,200}?)@(?:tcp|unix)\(",
    ),
    (
        "a password in an address",
        ["jdbc:oracle", "sqlplus", "expdp", "impdp", "rman "],
        r"(?:oracle:\w{3,4}:|(?:sqlplus|expdp|impdp|rman target) (?:-\w{1,9} )?)\w{1,40}/"
        r"(?P<value>\S{1,200}(?=@)|\S{1,200})",
    ),
    (
        "a password in a .pgpass file",
        [":543", ":6432:", ":6543:", ":25060:", ":*:"],
        r"(?<![\w:*.-])[\w*.-]{1,200}+:(?:543\d|6432|6543|25060"
        r"|\*):[A-Za-z_*][\w-]{0,63}:[A-Za-z_*][\w.@-]{0,63}:(?!\*:)(?P<value>\S+)",
    ),
    (
        "a webhook's address",
        ["hooks.slack", "/webhooks/", "/webhookb2/", "/hook/", "hooks.zapier"],
        r"(?:slack\.com/(?:services|workflows|triggers)|api/webhooks/\d{5,25}|/webhookb2|v2/hook"
        r"|hooks/catch)/(?P<value>[\w/@-]{14,})",
    ),
    (
        "a key in an address",
        ["infura.io/", "alchemy.com/", "quiknode.pro/", "?code=", "&code=", "reset-password/"],
        r"(?:(?:infura\.io|alchemy\.com)/v\d/|quiknode\.pro/|[?&]code=|reset-password/)"
        r"(?P<value>[\w.%/=-]{20,})",
    ),
    (
        "a password in a command",
        ["net use "],
        rf"net use [^\n]{{0,9}}\\\\\S{{1,200}} (?!/){_ARGUMENT}",
    ),
    (
        "a password in a command",
        ["<<<"],
        rf"(?:-stdin|sudo -S|chpasswd)[^\n<]{{0,80}}<<< ?{_ARGUMENT}",
    ),
    (
        "a token in a command",
        ["add-mask", "sonar.login"],
        rf"(?:add-mask::|sonar\.login=){_ARGUMENT}",
    ),
    ("a token in a command", ["curl "], r"""-u ["']?(?P<value>[\w-]{20,200}):["']?(?:\s|$)"""),
    ("a password in a settings file", [" on >"], rf"user \w{{1,40}} on >{_ARGUMENT}"),
    (
        "a password in a settings file",
        [":587 ", ":465 "],
        r":(?:587|465) +[\w.@-]{1,80}:(?P<value>\S+)",
    ),
    (
        "a password in a protocol's log",
        ["PASS "],
        r"(?:^|> )PASS (?P<value>(?=\S{0,40}\d)[^\s/.]{6,80})\r?$",
    ),
    (
        "a key in code",
        ["jwt.sign(", "jwt.verify(", "jwt.encode(", "jwt.decode(", "createHmac("],
        r"""(?:jwt\.\w{4,6}|createHmac)\((?:\{[^\n{}]{0,200}\}|[^\n,{]{1,80}), ?["']"""
        r"""(?P<value>[^\n"']{6,200})["']""",
    ),
    (
        "a password in a command",
        [" -p "],
        r" (?:-[uU]|--user(?:name)?) [\w.@-]{1,80} -p (?![\d.:]{2,30}(?:/[a-z]{3})?(?:\s|$))"
        rf"(?=\S{{0,40}}[\d!@#]){_ARGUMENT}",
    ),
    (
        "a password in a command",
        ["| base64", "> pass", "> .pass", "_password.txt"],
        rf"echo (?:-n )?(?=\S{{0,40}}\d){_ARGUMENT}['\"]? (?:\| base64\s*$|> \S{{0,40}}pass)",
    ),
    (
        "a password in an address",
        ["@/", ":5432", ":3306", ":6379", ":27017", ":1433"],
        r"""(?<![^\s"'=])\w{1,40}:(?P<value>(?!//)\S{4,200})@(?:/\w|[\w.-]{1,200}:\d{4})""",
    ),
    ("a Telegram token", ["org/bot"], r"org/bot\d{5,15}:(?P<value>[\w-]{30,})"),
    ("a key in code", ["Fernet("], r"""Fernet\(b?["'](?P<value>[\w=-]{32,})"""),
    ("a session cookie", ["curl "], r""" -b ["']?[\w.-]{1,80}=(?P<value>[^\s"';]{12,})"""),
    ("a password", ["Key Content"], r"Key Content {1,40}: (?P<value>[^\r\n]+)"),
    (
        "a password",
        ["login:", "credentials", "creds", " admin / ", "account:"],
        r"(?i:login|credentials|creds|account)(?:[^\n:]{0,30}:\**| with"
        r"| as) `?[\w.@-]{1,60}`?(?: / |:)`?"
        r"(?P<value>(?=\S{0,40}\d)(?=\S{0,40}[A-Za-z])[^\s`/]{6,200})(?!/)",
    ),
    (
        "a bearer token",
        ["bearer"],
        r"(?i)bearer(?: |%20)(?P<value>(?=[\w.~+/-]{0,200}\d|[\w.~+/-]{24})[\w.~+/=|:%-]{12,})",
    ),
    (
        "a password in a header",
        ["basic "],
        r"Basic (?P<value>(?=[a-zA-Z]{0,200}[\d=])[A-Za-z0-9+/]{12,}=*)",
    ),
    (
        "a password in SQL",
        ["identified by", "identified with"],
        rf"(?:(?<=['\"`] )|(?=IDENTIFIED)|(?=identified by \S{{1,80}};))"
        rf"(?i:identified (?:with \w{{1,40}} )?by) (?:(?=['\"])|(?<=BY )){_ARGUMENT}",
    ),
    (
        "a password in code",
        [
            "auth(",
            "auth=(",
            "auth = (",
            "login(",
            "credential(",
            "credentials(",
            "getConnection(",
            "_connect(",
            "PDO(",
        ],
        r"""(?:[aA]uth ?= ?|[aA]uth|\.login|Credentials?|getConnection|_connect|PDO)\("""
        r"""(?:[^\n,()]{1,200}, ?)?"""
        r"""["'][^\n"']{1,80}["'], ?["'](?P<value>[^\s"']{6,200})["']\)""",
    ),
    (
        "a password in a settings file",
        ["enable secret", "enable password", "username ", "community "],
        r"(?:enable|username \w{1,40}(?: privilege \d\d?)?) (?:secret|password) \d (?P<value>\S+)",
    ),
    (
        "a private key",
        ['kty"', "kty'", "kty\\"],
        r"""["'](?:d|p|q|dp|dq|qi|k)["']: ?["'](?P<value>[\w-]{22,})""",
    ),
)

_COOKIES = re.compile(r"""(?i)cookies?["']?(?:[:=] ?|[ ]|, )["']?([^\n]+)""")
_COOKIE = re.compile(r"""(?<![^\s;"'])([\w.-]{1,80})=["]?([^\s;"']+)""")
_COOKIE_JAR = re.compile(r"\t(?:TRUE|FALSE)\t\d+\t(\S+)\t(\S+)")


def cookie_secrets(text: str, start: int, end: int) -> Iterator[Secret]:
    """Yield the cookies of one line that could sign someone in."""
    header = _COOKIES.search(text, start, end)
    cookies = _COOKIE.finditer(text, *header.span(1)) if header else ()
    for cookie in (*cookies, *_COOKIE_JAR.finditer(text, start, end)):
        name, value = cookie.groups()
        is_named = kind_of(name) or re.search("(?i)sess|sid|remember|login", name)
        if is_secret(value, "token") and (is_named or is_random(value, 16)):
            yield secret_at(text, cookie.start(2), cookie.end(2), "token")._replace(
                kind="a session cookie"
            )


_MARKER = re.compile(r"-{4,5} ?(BEGIN|END) ([\w ]{1,40})-{4,5}|Private-Lines: \d+|Private-MAC")
KEY_MATERIAL = re.compile(r"(?<![\w+/])[A-Za-z0-9+/]{32,}={0,2}")
_LAST_LINE = re.compile(
    r"(?<![\w+/\\])[A-Za-z0-9+/]{4,}={0,2}(?=(?:\\+[rn]|[\s\"',+#>→-]|\s\d+[:→\t])*$)"
)
KEY_CHARS_MAX = 20_000


def key_secrets(text: str) -> Iterator[Secret]:
    """Yield the material of each private key, even if its first or last line was cut off."""
    markers = list(_MARKER.finditer(text))
    for above, below in zip([None, *markers], [*markers, None], strict=True):
        opens = above and above[1] != "END" and re.search("PRIVATE|Static|Lines", above[0])
        closes = below and below[1] != "BEGIN" and re.search("PRIVATE|Static|MAC", below[0])
        start, end = above.end() if above else 0, below.start() if below else len(text)
        if opens:
            end = min(end, start + KEY_CHARS_MAX)
        elif closes:
            start = max(start, end - KEY_CHARS_MAX)
        else:
            continue
        lines = [line.span() for line in KEY_MATERIAL.finditer(text, start, end)]
        last = _LAST_LINE.search(text, max(start, end - 100), end) if closes else None
        if last and (lines or last[0].endswith("=") or is_random(last[0], 16)):
            lines.append(last.span())
        if opens and closes and lines:
            lines = [(lines[0][0], lines[-1][1])]
        for first, final in lines:
            yield Secret(
                first + (text[first - 1 : first + 1] == "\\n"), final, True, "a private key"
            )
