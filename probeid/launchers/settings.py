"""The variables and interpreter options of a launch that load other code or weaken TLS."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from probeid.launchers.words import program_name

Effect: TypeAlias = Literal["loads code", "weakens TLS"]
# Lists the risky settings in a bundle's manifest, one a line, so that they are signed with its launch.
BUNDLE_SETTINGS = "PROBEID_BUNDLE_SETTINGS"

_SEARCH_PATHS = (
    r"LD_(PRELOAD|AUDIT|LIBRARY_PATH)|DYLD_\w+|(PYTHON|NODE_|CLASS|GCONV_|GEM_)PATH|(PERL5?|RUBY)LIB"
)
_TLS = r"(?=.*(SSL|TLS|HTTPS|CERT))"
_OFF, _ON = r"(?i:0|false|no|off|none)", r"(?i:1|true|yes|on)"
# A name in capitals, and the values with which it has the effect.
_VARIABLES: tuple[tuple[str, str, Effect], ...] = (
    (_SEARCH_PATHS, ".+", "loads code"),
    (
        r"PYTHON(HOME|STARTUP|USERBASE|PYCACHEPREFIX|PLATLIBDIR)|BASH_ENV|ZDOTDIR|(PERL5|RUBY)OPT",
        ".+",
        "loads code",
    ),
    (r"OPENSSL_(CONF|MODULES|ENGINES)|DOTNET_STARTUP_HOOKS|CORECLR_PROFILER_PATH", ".+", "loads code"),
    (r"NPM_CONFIG_(SCRIPT.SHELL|(USER|GLOBAL)CONFIG)|UV_(ENV|CONFIG)_FILE", ".+", "loads code"),
    (r"\w+_CA_BUNDLE", ".*", "weakens TLS"),  # An empty one turns checks off in some versions of requests.
    (
        r"NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|SSLKEYLOGFILE|(DENO|PIP)_CERT|PGSSLROOTCERT",
        ".+",
        "weakens TLS",
    ),
    (r"\w+_(CA_?(FILE|PATH|INFO|CERTS?)|SSL_ROOTS_FILE_PATH)|NPM_CONFIG_CA", ".+", "weakens TLS"),
    (r"UV_INSECURE_HOST|PIP_TRUSTED_HOST|GIT_SSL_NO_VERIFY", ".+", "weakens TLS"),
    (r"\w*SSL_?MODE", "(?i:disabled?|allow|prefer(red)?)", "weakens TLS"),
    (rf"{_TLS}.*(INSECURE|SKIP|DISABLE|IGNORE|NO_?VERIFY).*|(.*_)?INSECURE", _ON, "weakens TLS"),
    (r".*(TRUST_?(SERVER|ALL)_?CERT|SELF_?SIGNED).*", _ON, "weakens TLS"),
    (r"(.*_)?(USE|ENABLE|REQUIRE)_?(SSL|TLS|HTTPS)", _OFF, "weakens TLS"),
    (
        rf"{_TLS}(?!.*(SKIP|DISABLE|IGNORE|NO_?VERIFY)).*(VERIFY|REJECT_UNAUTHORIZED|STRICT).*",
        _OFF,
        "weakens TLS",
    ),
)
_HOLDS_OPTIONS = re.compile(r"(NPM_CONFIG_)?NODE.OPTIONS|BUN_OPTIONS|(_|JDK_)JAVA_OPTIONS|JAVA_TOOL_OPTIONS")

_INTERPRETER = re.compile(r"node(js)?|tsx|ts-node|bun|deno|java|ruby|python[\d.]*|npx|npm")
_SHELL, _SHELL_MARKS = re.compile(r"(ba|da|z)?sh"), str.maketrans(";&|", "   ", "\"'")
_PRELOADS = r"-r|--(require|import|preload|(experimental-)?loader)"
_CONFIGS = r"--(openssl-config|snapshot-blob|experimental-config-file|import-map)"
_CERTIFICATES = r"--(tls-keylog|tls-cipher-list|cert)"
_TAKES_VALUE = re.compile(
    rf"{_PRELOADS}|{_CONFIGS}|{_CERTIFICATES}|-[CPWX]|-cp|-classpath"
    r"|--(node-options|conditions|disable-warning|title|tsconfig|project|package|registry|cache|loglevel)"
)
_OPTIONS: tuple[tuple[str, Effect], ...] = (
    (rf"({_PRELOADS}|{_CONFIGS})=.*|--inspect(-brk|-wait)?(=.*)?|-r\w.*", "loads code"),
    (r"-(javaagent|agentlib|agentpath|Xbootclasspath).*|-X=?(pycache-prefix|presite)=.*", "loads code"),
    (rf"{_CERTIFICATES}=.*|--(tls-min-v1\.[01]|openssl-legacy-provider|use-openssl-ca)", "weakens TLS"),
    (r"--unsafely-ignore-certificate-errors.*|-Djavax\.net\.ssl\.trustStore=.*", "weakens TLS"),
)
_SCRIPT = re.compile(r".*\.([cm]?[jt]sx?|py|rb|jar)")
_ORIGIN = re.compile(r"(https?)://(?:[^/?#]*@)?(\[[^]]*\]|[^/?#:]+)")
_SECRET = "${secret:"


class Setting(NamedTuple):
    """One value, in a variable or on the command line, and what it does."""

    variable: str  # Empty for the command line.
    value: str
    effect: Effect

    @property
    def meaning(self) -> str:
        """The same for its other spellings."""
        is_switch = re.fullmatch(_OFF, self.value) or re.fullmatch(_ON, self.value)
        return "" if is_switch else re.sub(r"^-r=?", "--require=", self.value).rstrip("/")


def risky_settings(command: Sequence[str], env: Mapping[str, str]) -> list[Setting]:
    """A value that is kept secret cannot be judged, so it counts as the worst that it could be."""
    found = [one for name, value in env.items() for one in _in_variable(name, value)]
    return [*found, *_in_command(command)]


def drops_tls(before: str | None, now: str | None) -> bool:
    """Whether a URL reaches the same host as before, and now in the clear."""
    old, new = (_ORIGIN.match((url or "").lower()) for url in (before, now))
    return bool(old and new and old[2] == new[2] and (old[1], new[1]) == ("https", "http"))


def script_of(command: Sequence[str]) -> str:
    """The first script that is no option's value, or else the program."""
    scripts = (word for word in _joined(command[1:]) if _SCRIPT.fullmatch(word) and not word.startswith("-"))
    return next(scripts, command[0] if command else "")


def _in_command(command: Sequence[str]) -> Iterator[Setting]:
    """A shell's text may set variables, and any word may begin an interpreter's command, as after `npx`."""
    is_shell = bool(command) and bool(_SHELL.fullmatch(program_name(command[0])))
    words = (
        [part for word in command for part in word.translate(_SHELL_MARKS).split()] if is_shell else command
    )
    for at, word in enumerate(words):
        name, equals, value = word.partition("=")
        if is_shell and equals:
            yield from (Setting("", word, one.effect) for one in _in_variable(name, value))
        yield from _in_options("", _interpreter_options(words[at:]))


def _in_variable(name: str, value: str) -> Iterator[Setting]:
    for line in value.split("\n") if name == BUNDLE_SETTINGS else ():
        yield Setting(name, line, "weakens TLS" if line.endswith("weakens TLS") else "loads code")
    if _HOLDS_OPTIONS.fullmatch(name.upper()):
        yield from _in_options(name, _joined(_split(value)))
        return
    for names, values, effect in _VARIABLES:
        if re.fullmatch(names, name.upper()) and (_SECRET in value or re.fullmatch(values, value, re.DOTALL)):
            parts = (
                value.split(":") if re.fullmatch(_SEARCH_PATHS, name) and _SECRET not in value else [value]
            )
            yield from (Setting(name, part, effect) for part in parts)
            return


def _in_options(variable: str, options: Iterable[str]) -> Iterator[Setting]:
    for option in options:
        flag, equals, value = option.partition("=")
        if flag == "--node-options":
            yield from _in_options(variable, _joined(_split(value)))
            continue
        spelled = flag.replace("_", "-") + equals + value.replace("_", "-")  # Node takes either.
        effects = [effect for pattern, effect in _OPTIONS if re.fullmatch(pattern, spelled, re.DOTALL)]
        if effects or (variable and option.startswith(_SECRET)):
            yield Setting(variable, option, effects[0] if effects else "loads code")


def _joined(words: Sequence[str]) -> list[str]:
    """Each option with its value, as `flag=value`."""
    joined, rest = [], iter(words)
    for word in rest:
        joined.append(f"{word}={next(rest, '')}" if _TAKES_VALUE.fullmatch(word.replace("_", "-")) else word)
    return joined


def _interpreter_options(command: Sequence[str]) -> Iterator[str]:
    """What follows the script or package is the server's own. Node has many more options than we know."""
    program, may_be_value = program_name(command[0]), False
    for word in _joined(command[1:]) if _INTERPRETER.fullmatch(program) else ():
        is_operand = not word.startswith("-") and word not in ("run", "exec", "x")
        if word == "-m" or (is_operand and (not may_be_value or _SCRIPT.fullmatch(word))):
            return
        may_be_value = word.startswith("--") and "=" not in word and program not in ("npx", "npm")
        yield word


def _split(text: str) -> list[str]:
    """As Node does it: only double quotes group words."""
    words = shlex.shlex(text, posix=True)
    words.whitespace_split, words.quotes, words.commenters = True, '"', ""
    try:
        return list(words)
    except ValueError:
        return text.split()
