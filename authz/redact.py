"""Take secrets and personal data out of text that is about to be recorded or shown.

Host names stay, and so does whatever only resembles a secret: hashes, versions, `$TOKEN`, `max_tokens=100`.
A secret that has neither a known shape nor a telling name beside it cannot be recognised.

The text is chosen by an agent, so time must stay linear in its length. Every unbounded repeat below either
starts only at the beginning of its run of characters, or consumes what it has scanned.
"""

import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import groupby
from operator import itemgetter

_Rule = Callable[[str], str]
_MAX_PASSES = 6


def redact(text: str) -> str:
    """Replace each secret with a marker such as `[redacted:token]`. Redacting the result changes nothing."""
    # A marker can uncover a neighbour by giving it a word boundary, so repeat until nothing moves.
    for _ in range(_MAX_PASSES):
        before, lowered = text, text.lower()
        for clues, rule in _RULES if _ANY_CLUE.search(lowered) else ():
            for clue in clues:
                if clue in lowered:
                    text = rule(text)
                    break
        if _MANY_DIGITS.search(text):
            text = _numbers(text)
        if text == before:
            return text
    return _marker("text")


def _marker(kind: str) -> str:
    return f"[redacted:{kind}]"


def _pattern(source: str) -> re.Pattern[str]:
    # ASCII, so that a number written straight after a Chinese word still starts at a boundary.
    return re.compile(source, re.ASCII)


# Values

_QUOTED = r"""\\"(?:[^\\\n]|\\[^"\n])*(?:\\")?|"(?:[^"\\]|\\[\s\S])*"?|'[^']*'?"""
_TEMPLATE = r"\$?\{\{[^{}\n]{0,80}\}\}"
_WORD = rf"""(?:{_QUOTED}|{_TEMPLATE}|(?:[^\s"'`;&|<>\\]|\\[^\s"'])+)"""
_STAND_IN = _pattern(
    rf"\[redacted:[a-z-]+\]|\$[A-Za-z_]\w*[,)}}]?|\$\d|\$\([\s\S]*|\$\{{[^{{}}]*\}}|\$env:\w+|{_TEMPLATE}"
    r"|\{[\w.]*\}|%\w+%|%s|<[\w -]+>|\*+|\.\.\.|"
)


def _unquote(word: str) -> tuple[str, str, str]:
    """Opening quote, content, closing quote."""
    for quote in ('"""', "'''", '\\"', '"', "'"):
        if word.startswith(quote):
            rest = word[len(quote) :]
            return quote, rest.removesuffix(quote), quote if rest.endswith(quote) else ""
    return "", word, ""


def _hide(word: str, kind: str) -> str:
    opening, value, closing = _unquote(word)
    return word if _STAND_IN.fullmatch(value) else opening + _marker(kind) + closing


def _hiding(kind: str, source: str, count: int = 0) -> _Rule:
    """A rule that hides the group `secret` of each match."""

    def replace(match: re.Match[str]) -> str:
        if match["secret"] is None:
            return match[0]
        text, (start, end) = match.string, match.span("secret")
        return text[match.start() : start] + _hide(match["secret"], kind) + text[end : match.end()]

    return partial(_pattern(source).sub, replace, count=count)


# Secrets known by their shape

_PRIVATE_KEY = _pattern(
    r"-----BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----"
    # Up to the last line if there is one; otherwise all that could be the body of a key that was cut short.
    r"(?:(?:[^-]|-(?!----))*-----END [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----"
    r"|(?:(?:\s|\\+[rn])*(?:(?:Proc-Type|DEK-Info): [\w,-]+|[A-Za-z0-9+/=]+))+)"
)

# Each entry: what the lower-cased text must contain, and the shape.
_TOKEN_SHAPES = (
    (("sk-",), r"sk-(?:(?:ant|proj|svcacct|admin|or|lf)-[\w-]{16,}|[A-Za-z0-9]{20,})"),
    (("k_",), r"(?:[sr]k_(?:live|test)_\w{10,}|g?sk_[A-Za-z0-9]{32,})"),
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"gh[pousr]_\w{20,}"),
    (("_pat_",), r"(?:github|dckr)_pat_[\w-]{20,}"),
    (("glpat-", "glrt-", "gldt-"), r"gl(?:pat|rt|dt)-[\w.-]{20,}"),
    (("xox", "xapp-"), r"(?:xox[a-z]|xapp)-[\w-]{10,}"),
    (("akia", "asia"), r"A[KS]IA[A-Z0-9]{16}\b"),
    (("aiza", "ya29.", "gocspx-"), r"(?:AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,})"),
    (("eyj",), r"eyJ[\w-]{8,}\.[\w-]{2,}(?:\.[\w-]*){0,3}"),
    (("npm_", "hf_", "whsec_", "shpat_", "_v1_"), r"(?:npm|hf|whsec|shpat|do[opr]_v1)_[A-Za-z0-9]{24,}"),
    (("pypi-", "xai-"), r"(?:pypi-AgE[\w-]{20,}|xai-[A-Za-z0-9]{40,})"),
    (("sg.", "hvs."), r"(?:SG\.[\w-]{16,}\.[\w-]{16,}|hvs\.[\w-]{24,})"),
    (("dapi", "age-secret"), r"(?:dapi[0-9a-f]{32}|AGE-SECRET-KEY-1[A-Z0-9]{50,})"),
)

_WEBHOOK = (
    r"(?:hooks\.slack\.com/(?:services|workflows|triggers)/|discord(?:app)?\.com/api/(?:v\d\d?/)?webhooks/"
    r"|webhook\.office\.com/webhookb2/|hooks\.zapier\.com/hooks/catch/|/open-apis/bot/v2/hook/"
    r"|api\.telegram\.org/bot(?=\d))(?P<secret>(?:(?<=bot)[\w:-]+|[\w@/-]{8,}))"
)
# The last `@` ends the credentials: people leave one unescaped in a password.
_URL_LOGIN = r"""://[^\s/:"'\[]*:(?!\d{1,5}[/?,])(?P<secret>[^\s/"']+|(?:[^\s@:"']){1,128})@(?=[\w\[$/{])"""
_URL_BEARER = r"://(?P<secret>[\w-]{20,})(?::(?:x-oauth-basic|\[redacted:password\])?)?@"
_DRIVER_LOGIN = r"""(?:(?<![\w.-])(?!redacted:)[\w.-]++:|:thin:\w++/)(?P<secret>[^\s@:"']++)@(?:tcp\(|unix\(|//)"""
_AUTHORIZATION = (
    r"""(?i)authorization\\?["']?\]?[ \t]{0,8}[:=][ \t]{0,8}(?:f?\\?["'])?"""
    r"(?:(?:bearer|basic|token|bot|apikey|api-key|key|negotiate|ntlm|ssws)[ \t]{1,8}(?P<secret>[\w.~+/=:|-]+)?)"
)
_BEARER = r"\b[Bb]earer[ \t]{1,8}(?![A-Za-z][a-z]{0,15}(?![\w~+/=-]|\.\w))(?P<secret>[\w.~+/=-]{8,})"
_COOKIE = (
    r"""(?i)(?:\bcookie\\?["']?:[ \t]{0,8}|--cookie[ =])(?:\\?["'])?(?=[\w.-]{1,80}=)"""
    r"""(?P<secret>(?:[^\s"'\\;]|;[ ]?(?=[\w.-]{1,80}=))+)"""
)
_SQL_PASSWORD = rf"(?i)\b(?:identified (?:with \w{{1,40}} )?by|(?<!-)password) (?='[^\s,)])(?P<secret>{_QUOTED})"
_NETRC_PASSWORD = rf"\blogin\s{{1,8}}\S{{1,80}}\s{{1,8}}password[ \t]{{1,8}}(?P<secret>{_WORD})"


# Secrets known by the name beside them

_NAME = _pattern(
    r"(?<![\w.-])(?P<set>set[ ])?(?P<name>[\w.-]++)(?:"
    r"""(?P<pair>["']?,?\s{1,40}["']?value["']?:[ ]?)"""
    r"""|(?P<assign>(?:\\?["']\]?)?[ \t]{0,40}(?:=>|:=|:-|=(?![=~])|:(?![:/]))[ \t]{0,8})"""
    r"""|(?P<tag>>)(?=[^<>\n]{1,256}</)"""
    r"""|(?P<space>[ \t]{1,8}|["'],[ ]?(?=["']))(?!["']?-))"""
)
_VALUE = _pattern(rf'''"""[^"]+"""|\'\'\'[^']+\'\'\'|{_WORD}''')
_NAME_PART = _pattern(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_QUALIFIERS = _pattern(r"(?: (?:value|data|base|b|hex|json|hash|old|new|prod|production|staging|dev|test|live))+$")
_PASSWORD_NAME = _pattern(r"(?:password|passwd|passphrase|passcode|sshpass|requirepass|\bpwd| pw|rediscli auth)$")
_TOKEN_NAME = _pattern(
    r"(?:token|secret|credentials?|authorization"
    r"|(?:api|access|secret|private|account|signing|encryption|master|license|auth|client|subscription) ?key)$"
)
_VAGUE_NAME = _pattern(r"\b(?:key|pass|pat|auth|sig|signature|session|sessionid|cookie|jwt|salt)$")
_HARMLESS_NAME = _pattern(
    r"^(?:no|ask|has|is|use)\b|\b(?:max|num|per|eos|bos|pad|unk|sep|cls|mask|stop|next|page|cancellation) token$"
    r"|\b(?:public|pub|cache|sort|primary|foreign|partition|idempotency|object) key$"
)
_NOT_A_VALUE = _pattern(
    r"(?i)(?:true|false|null|none|nil|undefined|yes|no|on|off|str|string|bytes|bool|int|read|write|include)[,:)\]}]*$"
    r"|[a-z_][\w.]*(?:[(\[]$|\(\)|\([a-z_.]+[,)]+$)|(?:self|this|args|config|settings|os|process)\.|[\[{(]+$"
    r"|(?:~|\.\.?)/|/[a-z]+/"
)
# In `grep "token=" src` the quote ends a string and opens none.
_CLOSING_QUOTE = _pattern(r"""\\?["'](?:\s|[,;|)\]]+(?:\s|$))""")
_IDENTIFIER = _pattern(r"[A-Za-z_.]{1,19}[,:)\]}]*|\d{1,5}[,)]*")
_RANDOM = _pattern(r"(?=\D*\d)(?=[^A-Za-z]*[A-Za-z])(?:[A-Za-z0-9+/=%]{16,}|[\w+=%-]{32,})")
_ANY_VALUE, _RANDOM_VALUE = _pattern(r"[\s\S]*"), _pattern(rf"{_RANDOM.pattern},?")


def _named_kind(name: str) -> tuple[str, re.Pattern[str]] | None:
    """What a name says that it holds, and what a value must look like for that to be believed."""
    words = _QUALIFIERS.sub("", " ".join(_NAME_PART.findall(name[-80:])).lower())
    if name == "PWD" or _HARMLESS_NAME.search(words):
        return None
    if _PASSWORD_NAME.search(words) or (words.endswith(" pass") and name.isupper()):
        return "password", _ANY_VALUE
    if _TOKEN_NAME.search(words) or (words.endswith((" key", " pat")) and name.isupper()):
        return "token", _ANY_VALUE
    return ("token", _RANDOM_VALUE) if _VAGUE_NAME.search(words) else None


def _introduces_value(match: re.Match[str]) -> bool:
    if match["space"]:
        return bool(match["set"]) or match["name"].startswith("-")
    if match["assign"] == ":":  # as in `token:12`, unless it is a header or a quoted value follows
        return "-" in match["name"] or match.string.startswith(('"', "'"), match.end())
    # `TOKEN= make` sets nothing.
    return match["assign"] != "= " and not _CLOSING_QUOTE.match(match.string, match.end())


def _named(text: str) -> str:
    pieces, copied, position = [], 0, 0
    while match := _NAME.search(text, position):
        position = match.end()
        if not _introduces_value(match) or not (named := _named_kind(match["name"])):
            continue
        if not (found := _VALUE.match(text, position)):
            continue
        (kind, believable), word = named, found[0]
        quote, value, _ = _unquote(word)
        if not quote:
            word = value = word if _STAND_IN.fullmatch(word) else word.rstrip(",)}")
            is_code = kind == "token" and " " in (match["assign"] or "") and _IDENTIFIER.fullmatch(value)
            if (
                is_code
                or _NOT_A_VALUE.match(value)
                or _STAND_IN.fullmatch(value + "}")
                or match[0][-2:] + value == ":-"
            ):
                position = found.end()
                continue
        if believable.fullmatch(value) and not (value.lower() in _SCHEMES and text.startswith(" ", found.end())):
            pieces += [text[copied:position], _hide_named(word, kind)]
            copied = position + len(word)
        elif len(word) < 256:  # it may hold a pair of its own; longer ones are not scanned twice
            continue
        position = found.end()
    return "".join(pieces) + text[copied:]


_SCHEMES = frozenset({"bearer", "basic", "token", "bot", "apikey", "api-key", "key", "negotiate", "ntlm", "ssws"})


def _hide_named(word: str, kind: str) -> str:
    scheme, space, rest = _unquote(word)[1].partition(" ")
    return word if space and scheme.lower() in _SCHEMES and _STAND_IN.fullmatch(rest) else _hide(word, kind)


# Passwords known by the program that takes them


def _option(programs: str, option: str, count: int = 0) -> _Rule:
    """A rule that hides what follows `option`, from one of `programs` to the end of its simple command."""
    command = _pattern(rf"""(?<![\w.-])(?:{programs})[ \t](?:\\[\s\S]|"[^"]*"|'[^']*'|[^\n;&|])*""")
    hide = _hiding("password", rf"{option}(?P<secret>{_WORD})", count)
    return partial(command.sub, lambda match: hide(match[0]))


_USER_AND_PASSWORD = _hiding(
    "password",
    r"""\s(?:-[a-zA-Z]{0,6}[uU][ ]{0,8}|--(?:proxy-)?user[ =])(?:(?P<quote>["'])|)[^\s:"']{0,128}:"""
    rf"""(?P<secret>(?(quote)[^"'\n]+|{_WORD}))""",
)
_CURL = _pattern(r"""\bcurl[ \t](?:\\[\s\S]|"[^"]*"|'[^']*'|[^\n;&|])*""")
_CURL_COOKIE = _hiding("cookie", rf"""\s-b[ ](?=["']?[\w.-]{{1,80}}=)(?P<secret>{_WORD})""")


def _curl(text: str) -> str:
    return _CURL.sub(lambda match: _CURL_COOKIE(_USER_AND_PASSWORD(match[0])), text)


# Personal data

_ADDRESS = _pattern(r"(?<![\w.%+-])([\w.%+-]++)(?=@((?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24})(?![\w-]|\.\w)(:\S)?)")
_NOT_A_MAIL_DOMAIN = _pattern(
    r"^\d+(?:\.\d+)*x?\.[a-z]+$|^v?\d+\.\d+\.|\.(?:png|jpe?g|svg|gif|webp|[jt]sx?|json|ya?ml|txt|patch|service|timer)$"
)
_REMOTE_LOGIN = _pattern(r"""(?:\b(?:ssh|scp|sftp|rsync|mosh|ssh-copy-id) [^\n;&|"'@]*|://)$""")


def _address(match: re.Match[str]) -> str:
    """Only the mailbox goes: on its own, an address cannot be told from a login, whose host must stay."""
    mailbox, domain, remote_path = match.groups()
    if mailbox == "git" or remote_path or _NOT_A_MAIL_DOMAIN.search(domain) or not mailbox.strip("+-."):
        return match[0]
    if mailbox == "n" and match.string.endswith("\\", 0, match.start()):  # a decorator after an escaped newline
        return match[0]
    if _REMOTE_LOGIN.search(match.string, max(0, match.start() - 160), match.start()):
        return match[0]
    return _marker("email")


def _is_card(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _is_resident_id(number: str) -> bool:
    """The ISO 7064 MOD 11-2 check of a Chinese resident id."""
    values = [10 if digit in "xX" else int(digit) for digit in reversed(number)]
    return sum(value << place for place, value in enumerate(values)) % 11 == 1


def _is_cpf(number: str) -> bool:
    digits = [int(digit) for digit in number if digit.isdigit()]
    return all(sum(d * (n + 1 - i) for i, d in enumerate(digits[:n])) * 10 % 11 % 10 == digits[n] for n in (9, 10))


def _is_dialable(number: str) -> bool:
    return 10 <= sum(map(str.isdigit, number)) <= 15


_MANY_DIGITS = _pattern(r"\d(?:[ ().-]{0,2}\d){5}")
_NUMBER_SHAPES: tuple[tuple[str, str, Callable[[str], bool]], ...] = (
    ("national-id", r"[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx]", _is_resident_id),
    ("national-id", r"(?!000|666|9)\d{3}(?:-(?!00)\d\d-| (?!00)\d\d )(?!0000)\d{4}", bool),
    ("national-id", r"[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z] ?\d\d ?\d\d ?\d\d ?[A-D]", bool),
    ("national-id", r"\d{3}\.\d{3}\.\d{3}-\d\d", _is_cpf),
    ("card", r"(?:4\d{3}|5[1-5]\d\d|2[2-7]\d\d|35\d\d|6[0245]\d\d)(?:[ -]?\d{4}){3}", _is_card),
    ("card", r"3[47]\d\d[ -]?\d{6}[ -]?\d{5}", _is_card),
    ("phone", r"\+[1-9](?:[ ().-]{0,2}\d){9,14}", _is_dialable),
    ("phone", r"(?:1[ -])?(?:\([2-9]\d\d\) ?\d{3}[ -]|[2-9]\d\d-\d{3}-|[2-9]\d\d\.\d{3}\.)\d{4}", bool),
    ("phone", r"1[3-9]\d(?:\d{8}|-\d{4}-\d{4})", lambda number: not number.endswith("00000")),
)
_NUMBERS = tuple(
    (
        kind,
        _pattern(rf"(?<![\w+])(?<!\w[.-])(?<!runs/)(?<!job/)(?<!run view ){shape}(?![\w]|[.-]\d|-[0-9a-f]{{4}})"),
        check,
    )
    for kind, shape, check in _NUMBER_SHAPES
)


def _number(kind: str, check: Callable[[str], bool], match: re.Match[str]) -> str:
    return _marker(kind) if check(match[0]) else match[0]


def _numbers(text: str) -> str:
    for kind, pattern, check in _NUMBERS:
        text = pattern.sub(partial(_number, kind, check), text)
    return text


# A rule runs only if the lower-cased text holds one of its clues. Addresses come last: `password@host` looks like one.
_RULES: tuple[tuple[tuple[str, ...], _Rule], ...] = (
    (("private key",), partial(_PRIVATE_KEY.sub, _marker("private-key"))),
    *(
        (clues, partial(_pattern(rf"(?:(?<![\w-])|(?<=\\n)|(?<=%3D)){shape}").sub, _marker("token")))
        for clues, shape in _TOKEN_SHAPES
    ),
    (("hook", "telegram"), _hiding("webhook", _WEBHOOK)),
    (("://",), _hiding("password", _URL_LOGIN)),
    (("://",), _hiding("token", _URL_BEARER)),
    (("@",), _hiding("password", _DRIVER_LOGIN)),
    (("authorization",), _hiding("token", _AUTHORIZATION)),
    (("bearer",), _hiding("token", _BEARER)),
    (("cookie",), _hiding("cookie", _COOKIE)),
    (("password", "identified"), _hiding("password", _SQL_PASSWORD)),
    (("login",), _hiding("password", _NETRC_PASSWORD)),
    (("curl",), _curl),
    (("mysql", "mariadb"), _option(r"mysql[a-z]{0,8}|mariadb(?:-[a-z]{1,8})?", r"\s-[ABCENXbfnqrstv]{0,8}p")),
    (("7z", "rar "), _option("7z[arz]?|(?:un)?rar", r"\s-h?p(?!-)")),
    (("sshpass",), _option("sshpass", r"^sshpass(?: -v)? {1,8}-p {0,8}")),
    (("login",), _option(r"(?:docker|podman|buildah|skopeo|oras|registry|auth|az|oc|cf) login", r"\s-p[ =]{0,8}")),
    (("-cli",), _option("redis-cli|valkey-cli", r"\s(?:-a {0,8}|(?:--pass|(?i:auth)) {1,8})")),
    (("mongo",), _option("mongo(?:sh|dump|restore|export|import)?", r"\s-p {0,8}(?!-)")),
    (("rabbitmq", "beeline"), _option("rabbitmqadmin|beeline", r"\s-p {0,8}(?!-)")),
    (
        ("creds", "etcdctl"),
        _option("skopeo|buildah|podman|etcdctl", r"\s--(?:[a-z-]{0,5}creds|user)[ =][^\s:]{0,128}:"),
    ),
    (("bw ",), _option("bw", r"^bw (?:unlock|login [^\s-]\S{0,128}) {1,8}(?!-)")),
    (("sqlcmd", "zip "), _option("sqlcmd|zip|unzip", r"\s-P {0,8}")),
    (("ldap",), _option("ldap[a-z]{3,8}", r"\s-w {0,8}")),
    (("openssl",), _option("openssl", r"\s(?:pass:|-k )")),
    (("pass", "pw", "token", "secret", "key", "credential", "auth", "sig", "session", "_pat", "jwt", "salt"), _named),
    (("@",), partial(_ADDRESS.sub, _address)),
)


def _any_of(words: Iterable[str]) -> str:
    """By their first letter, for `re` tries every alternative in turn."""
    return "|".join(
        f"{re.escape(first)}(?:{'|'.join(re.escape(word[1:]) for word in same)})"
        for first, same in groupby(sorted(words), itemgetter(0))
    )


_ANY_CLUE = _pattern(_any_of({clue for clues, _ in _RULES for clue in clues}))
