"""Keys and passwords, taken out of text before it is sent, stored or learned from.

There are two strengths. Tool output is mostly source code, which must reach the model as it is, so `mask`
wants good evidence. What people say is about to be remembered, and they give a password in a sentence, so
`mask_speech` also goes by the words around it. Only the secret is replaced: the model can still see that a
key is set. This catches accidents. It does not stop anyone who means to get a key past it.

Anyone can put a megabyte in front of these patterns. So each repeat is bounded, or starts only where a run
starts, or consumes what it scanned: the time taken grows in step with the text.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from lamarck.core.agent import Agent
from lamarck.core.events import Event
from lamarck.core.messages import ToolCall, ToolResult
from lamarck.core.session import Session
from lamarck.core.stages import ToolStage
from lamarck.storage.attachments import with_pdfs_as_text
from lamarck.storage.config import Environment

MASK = "[masked-secret]"
MIN_KNOWN_CHARS = 8  # a shorter value would turn up in ordinary text

Match = re.Match[str]
# A pattern with a group named `secret`, and a second opinion on each match.
Rule = tuple[re.Pattern[str], Callable[[Match], bool]]


def mask(text: str, known: Iterable[str] = ()) -> str:
    """Tool output without its secrets. `known` values go wherever they stand."""
    if values := sorted(filter(None, known), key=len, reverse=True):  # one may be the start of another
        text = re.sub("|".join(map(re.escape, [MASK, *values])), MASK, text)
    return _apply(OUTPUT_RULES, text)


def mask_speech(text: str, known: Iterable[str] = ()) -> str:
    """What a person said, without its secrets."""
    return _apply(SPEECH_RULES, mask(text, known))


def masked_arguments(call: ToolCall, secrets: Sequence[str]) -> str:
    """Masked value by value, since JSON's escapes would hide a secret from the patterns."""

    def masked(value: object, name: str = "") -> object:
        if isinstance(value, dict):
            return {key: masked(part, key) for key, part in value.items()}
        if isinstance(value, list):
            return [masked(part, name) for part in value]
        if isinstance(value, str):
            return MASK if SECRET_VARIABLE.search(name) else mask_speech(value, secrets)
        return value

    try:
        if (arguments := call.parsed()) is not None:
            return json.dumps(masked(arguments), ensure_ascii=False)
    except RecursionError:
        pass
    return mask_speech(call.arguments, secrets)


def known_secrets(env: Mapping[str, str]) -> list[str]:
    """The values of variables that are named like keys, tokens or passwords."""
    pairs = [*env.items(), *(env.unused.items() if isinstance(env, Environment) else ())]
    named = ((name, value.strip()) for name, value in pairs if SECRET_VARIABLE.search(name))
    values = {value for name, value in named if not _is_a_name(name, value)}
    return sorted(value for value in values if len(value) >= MIN_KNOWN_CHARS and not STAND_IN.match(value))


def install(agent: Agent, known: Iterable[str] = ()) -> None:
    values = tuple(known)

    def hide(call: ToolCall, session: Session, run: Callable[[ToolCall, Session], ToolResult]) -> ToolResult:
        result = run(call, session)
        # A secret cannot be masked inside a PDF, so one that holds a secret is sent as its text.
        result = with_pdfs_as_text(result, lambda text: mask(text, values) != text)
        return replace(result, text=mask(result.text, values))

    def hide_progress(event: Event) -> Event:
        is_progress = (event.kind, event.phase) == ("tool", "update")
        return replace(event, text=mask(event.text, [*values, *pieces])) if is_progress else event

    # Progress comes a few lines at a time, and a value may have several.
    pieces = {line.strip() for value in values for line in value.split("\n") if len(line) >= MIN_KNOWN_CHARS}
    agent.wrap(ToolStage.MASK, hide)
    agent.event_edits.append(hide_progress)


def _apply(rules: Iterable[Rule], text: str) -> str:
    for pattern, is_secret in rules:
        pieces, position = [], 0
        for match in pattern.finditer(text):
            if not STAND_IN.match(match["secret"]) and is_secret(match):
                pieces += [text[position : match.start("secret")], MASK]
                position = match.end("secret")
        text = "".join(pieces) + text[position:]
    return text


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.ASCII | re.VERBOSE)  # ASCII: Chinese puts no space before a key


def _always(match: Match) -> bool:
    return True


def _has_digit(value: str) -> bool:
    return any(char.isdigit() for char in value)


SECRET_VARIABLE = _pattern(
    r"(?i) (?: (?:^|_) (?:key|pass|pat|credentials?) | apikey | token | secret | password | passwd | _pwd"
    r"| passphrase | secret_key_base ) (?:_?\d+)? $"
)
# What stands where a secret would: a variable, a template's blank, a path, or our own mask.
STAND_IN = _pattern(
    rf"""
      \$[{{(] | \$[A-Z_][A-Z_0-9]*$ | \$[a-z_]+$ | [{{<] | %[s(] | \*\*\* | {re.escape(MASK)}
    | (?:~|\.\.?)/ | /[a-z.][a-z0-9_.-]*(?:/|$) | /(?:Users|Library|Volumes)/ | [A-Za-z]:\\
    | (?i: your[-_ ] | (?:true|false|none|null|nil)$ ) | [\w-]{{0,16}}\.\.\.$
    """
)

# In tool output

VENDOR_KEY = _pattern(
    r"""
    (?: (?<![A-Za-z0-9]) | (?<=\\n) )
    (?P<secret>
        sk-(?! [a-z]{1,15} (?:-[a-z]{1,15}){1,12} (?![\w-]) ) [\w-]{20,}  # but not sk-a-few-plain-words
      | [sr]k_(?:live|test)_\w{16,} | whsec_\w{24,}                       # Stripe
      | gh[pousr]_[A-Za-z0-9]{20,} | github_pat_\w{20,} | glpat-[\w-]{20,}
      | xox[abeprs]-[\w-]{10,} | xapp-\d-[\w-]{10,}                       # Slack
      | (?:AKIA|ASIA)[A-Z0-9]{16}\b | LTAI[A-Za-z0-9]{12,}                # AWS, Alibaba
      | AIza[\w-]{30,} | ya29\.[\w-]{30,}                                 # Google
      | (?:hf_|npm_|gsk_|xai-)[A-Za-z0-9]{30,} | pypi-AgE[\w-]{30,}
      | [0-9a-f]{32}\.[A-Za-z0-9]{16}\b                                   # GLM
    )
    """
)
TELEGRAM_TOKEN = _pattern(r"(?<!\d) (?P<secret> \d{8,10}:AA[\w-]{30,} )")
JWT = _pattern(r"(?<![\w-]) (?P<secret> eyJ[\w-]{8,}+ \. [\w-]{8,}+ \. [\w-]* )")
PRIVATE_KEY = _pattern(
    r"""
    -----BEGIN[A-Z0-9 ]{0,30}PRIVATE[ ]KEY(?:[ ]BLOCK)?----- \s{0,8}+
    (?P<secret>
        (?: [^-] | -(?!----) )++ (?=-----END)
      | [A-Za-z0-9+/=]{20,} (?: (?:\s|\\n){1,12} [A-Za-z0-9+/=]{20,} )*+  # the output was cut before the end
    )
    """
)
URL_PASSWORD = _pattern(r"""://[^\s:/"']{0,256}+ : (?P<secret> [^\s/"']{1,256} ) @""")
AUTHORIZATION = _pattern(
    r"""
    (?i: \bbearer | \bauthorization["']?:[ ]?["']?(?:basic|token) ) [ ]+
    (?P<secret> [\w.~+/-]{8,}=* )
    """
)
ASSIGNMENT = _pattern(
    r"""
    (?<![\w-])
    (?P<name> [\w-]{0,64}? (?i: key | token | secret | pass(?:word|wd|phrase)? | _pwd ) )
    (?P<sign> ["']? [ \t]{0,16} [=:] [ \t]{0,16} ) (?! = | \d+: )  # not `==`, nor grep's `api.key:12:`
    (?P<quote> ["'] )?
    (?P<secret> (?(quote) (?: (?!(?P=quote)) [^\r\n] ){1,4096}+ | [^\s"'`]++ ) )
    """
)
PASSWORD_NAME = _pattern(r"(?i) pass(?:word|wd|phrase)$ | [_-](?:pass|pwd)$")
KEY_NAME = _pattern(r"(?i) (?: (?:api|access|secret|private|auth|app)[_-]?key | token | secret )$")
SURELY_SECRET = _pattern(
    r"(?i) secret | passw | phrase | pwd | credential | crypt"
    r"| (?:^|_) (?:api|access|private|auth|app|master|signing|licen[sc]e|jwt|hmac|admin|session|cookie|shared"
    r"  |wifi|wpa|vpn|deploy|service|client|account|webhook) _? (?:key|token)"
)
OPENS_NOTHING = _pattern(
    r"""(?i) (?:^|_) (?:
        (?:sort|order|group|primary|foreign|partition|shard|range|index|unique|lookup|cache|routing|row|id
          |object|storage|config|state|context|meta|metadata|data|field|name|label|title|locale|hot|shortcut
          |join|queue|s3|message|translation)_key
      | (?:pad|eos|bos|unk|sep|cls|mask|start|end|stop)_token
      | (?:first|second|last|single|multi|two|render|must|should|num|tests?)_pass )$"""
)
WORDS = _pattern(  # and not a run of random letters, or one that changes case at random
    r"""(?: (?: (?<![A-Za-z]) [a-z]{1,14}+ | (?<![A-Z]) [A-Z][a-z]{1,13}+ ) (?![a-z])
          | (?<![A-Za-z]) [A-Z]{1,14}+ (?![A-Za-z]) | (?<=[a-z]) ID \b
          | v?\d{1,4}+ (?![A-Za-z\d]) | [_.:/,+#{}-] ){1,12}"""
)
NO_WORD = _pattern(r"(?i) [b-df-hj-np-tv-xz]{6} | [a-f\d]{10}")
JOINED = _pattern(r"^[a-z]{2,}(?: [_.:/][a-z]{2,} | [A-Z][a-z]+ ){1,3}$")
CODE = _pattern(r"[A-Za-z_][\w.]*+[(\[] | [A-Za-z_.]+[,)]+$ | [(\[]")


def _is_key_body(match: Match) -> bool:
    """Code that handles keys names both ends of the block too, with code in between."""
    body = match["secret"]
    return bool(re.fullmatch(r"[A-Za-z0-9+/=\s\\]+", body) or re.search(r"[A-Za-z0-9+/]{40}", body))


def _is_credential(match: Match) -> bool:
    """Not the next word of "bearer authentication"."""
    value = match["secret"]
    return _has_digit(value) or not value[1:].islower() or (len(value) >= 20 and "_" not in value)


def _is_assigned_secret(match: Match) -> bool:
    name, sign, value, quoted = match["name"], match["sign"], match["secret"], bool(match["quote"])
    is_password = bool(PASSWORD_NAME.search(name))
    if not quoted and CODE.match(value):
        return False
    if name.isupper() and sign == "=":  # a line of .env or of `env`
        if _is_a_name(name, value):
            return False
        return is_password or (bool(SECRET_VARIABLE.search(name)) and len(value) >= 6)
    if is_password and quoted:
        is_label = "passw" in value.lower() and not _has_digit(value)
        return len(value) >= 4 and not is_label and not re.search(r"\s", value)
    if is_password and not sign.endswith("= "):  # YAML or a query string; unquoted after "= " is a variable
        return _has_digit(value) and len(value) >= 6 and not re.search(r"[_.]", value)
    looks_random = len(value) >= 16 and len(re.findall(r"\d", value)) >= 2 and not re.search(r"[\s:]", value)
    is_variable = not quoted and re.fullmatch(r"[a-z]+\d*(?:[._][a-z]+\d*)+", value)
    return bool(is_password or KEY_NAME.search(name)) and looks_random and not is_variable


def _is_a_name(variable: str, value: str) -> bool:
    """`SORT_KEY=created_at`. Many keys and tokens open nothing, and what they hold is made of words."""
    if SURELY_SECRET.search(variable) or not WORDS.fullmatch(value) or NO_WORD.search(value):
        return False
    return bool(
        OPENS_NOTHING.search(variable) or (variable.upper().endswith("_KEY") and JOINED.search(value))
    )


OUTPUT_RULES: list[Rule] = [
    (PRIVATE_KEY, _is_key_body),
    (VENDOR_KEY, _always),
    (TELEGRAM_TOKEN, _always),
    (JWT, _always),
    (URL_PASSWORD, lambda match: match["secret"].lower() not in ("password", "pass", "pwd")),
    (AUTHORIZATION, _is_credential),
    (ASSIGNMENT, _is_assigned_secret),
]

# In speech

PASSWORD = r"(?<![A-Za-z0-9]) (?: pass(?:word|wd|code|phrase) | pwd? ) \b"
KEY = r"(?<![A-Za-z0-9]) (?: (?:api|access|secret|licen[sc]e)[ _-]?key | token | secret ) \b"
FOR_WHAT = r"(?: [ ](?:for|to|of|on|at) (?:[ ][^\s:=]{1,60}){1,4}? )?"
IS = r"""(?: (?: [ ](?:is|was) | ['’]s ) (?:[ ](?:now|still|just|set[ ]to))? (?:[ ]?:\s{0,4}|\s{1,4})
           | [ ]?[:=：]\s{0,4} )"""
# A quoted phrase, or one ASCII word without the sentence's punctuation. A class that spelt out the rest of
# Unicode would be slow to compile, and this is in nine patterns that every start pays for.
VALUE = r"""(?P<quote>["'`“‘「])?
    (?P<secret> (?(quote) [^"'`”’」\n]{1,200} | [!-~]{0,200} (?=[\x00-\x7f]) [^\s.,;?)"'`] ) )"""
ORDINARY_WORDS = _pattern(
    r"""(?i)
      [a-z0-9-]{3,}ed | [a-z]{3,}(?:ing|ly|able|ible) | \d{1,3}\+? | 1password | bitwarden | keepass(?:xc)?
    | a|an|the|my|your|our|their|his|her|its|it|this|that|what|where|which|one|same|different|something
    | in|on|at|for|from|to|of|with|under|inside|as|by|via|and|or|but|if|when|is|are|like|about|only|also
    | not|no|never|always|too|very|so|quite|now|still|just|already|here|there|must|should|will|can|use|ask|see
    | wrong|right|correct|incorrect|valid|invalid|weak|strong|long|short|empty|blank|good|bad|fine|ok|old|new
    | safe|secure|insecure|private|optional|mandatory|necessary|unknown|sensitive|case-sensitive|temporary
    | set|reset|kept|sent|read|held|lost|hidden|shown|given|taken|written|forgotten|broken|chosen|used|out|due
    | flag|option|argument|parameter|field|prompt|instead|str|string|text|plain|plaintext|hash|longer|shorter
    """
)


def _is_not_prose(match: Match) -> bool:
    """After "my password is", any word is the password unless it plainly continues the sentence."""
    return bool(match["quote"]) or not ORDINARY_WORDS.fullmatch(match["secret"].rstrip("!:"))


def _is_not_a_word(match: Match) -> bool:
    """Where the words around it are weaker evidence, the value must look the part."""
    return len(match["secret"]) >= 6 and _has_digit(match["secret"]) and _is_not_prose(match)


def _is_a_phrase(match: Match) -> bool:
    """Four words and none of the small ones that a sentence needs."""
    return not any(ORDINARY_WORDS.fullmatch(word) for word in match["secret"].split()[1:])


def _is_not_chinese_prose(match: Match) -> bool:
    """Chinese needs no "is", so without one the word after 密码 may be any term: 密码hash, 令牌JWT."""
    return _is_not_prose(match) if match["verb"] else _is_not_a_word(match)


def _spoken(is_secret: Callable[[Match], bool], *parts: str) -> Rule:
    return _pattern("(?i)" + "".join(parts)), is_secret


EITHER = f"(?:{PASSWORD}|{KEY})"
PHRASE = r"(?P<secret> [a-z]{2,20} (?:[ ][a-z]{2,20}){3,7} ) (?![\w ])"
IS_MY = r"\S? [ ](?:is|as) [ ](?:my|the|our) [ ](?:\w{1,20}[ ])?"
CHINESE_NOUN = "(?: 密码 | 密碼 | 口令 | 密钥 | 秘钥 | 令牌 )"
CHINESE_IS = "(?P<verb> 就?是 | 为 | (?:改|换|设置?)[成为] | [ ]?[:：=] )? [ :：]{0,3}"
FLAG = r"(?<![\w-]) --(?:[a-z]{1,20}-)? (?:pass(?:word|wd)?|token|secret|api-?key) [ =] (?!-)"
SHORT_FLAG = r"(?: \bsshpass[ ]-p[ ]? | \bmysql [^\n]{0,100}? [ ](?-i:-p) )"
CURL_USER = r"\bcurl [^\n]{0,200}? [ ](?:-u|--user) [ ][\w.@-]{1,64}:"

SPEECH_RULES: list[Rule] = [
    _spoken(_is_a_phrase, PASSWORD, IS, PHRASE),
    _spoken(_is_not_prose, PASSWORD, FOR_WHAT, IS, VALUE),  # the password for staging is X
    _spoken(_is_not_a_word, KEY, FOR_WHAT, IS, VALUE),
    _spoken(_is_not_a_word, EITHER, FOR_WHAT, "[ ](?:to[ ])", VALUE),  # change the password to X
    _spoken(_is_not_a_word, EITHER, "(?: [ ]?[是为][ :：]{0,3} | [ ] )", VALUE),  # log in with password X
    _spoken(_is_not_a_word, r"(?<!\S)", VALUE, IS_MY, PASSWORD),  # X is my wifi password
    _spoken(_always, r"\bpin (?:[ ]code|[ ]number)?", IS, r"(?P<secret> \d{4,12} ) \b"),
    _spoken(_is_not_chinese_prose, CHINESE_NOUN, CHINESE_IS, VALUE),
    _spoken(_is_not_prose, FLAG, VALUE),
    _spoken(_is_not_prose, SHORT_FLAG, VALUE),
    _spoken(_always, CURL_USER, VALUE),
]
