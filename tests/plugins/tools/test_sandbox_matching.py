import random
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from hubbub.plugins.tools.sandbox.lines import commands
from hubbub.plugins.tools.sandbox.paths import File
from hubbub.plugins.tools.sandbox.rules import Rulebook
from hubbub.plugins.tools.sandbox.settings import Config
from hubbub.plugins.tools.sandbox.urls import addresses
from hubbub.schemas import Chat

READERS = {"cmd_exec": commands, "web_fetch": addresses, "fs_read": lambda path: [File(path)]}


def judge(action, default, *rules):
    """Each rule is written `permission pattern`."""
    tables = [dict(zip(("permission", "pattern"), rule.split(" ", 1), strict=False), action=action) for rule in rules]
    book = Rulebook(Config(default=default, rules=tables))
    standing = book.standing(Chat(adapter="chat", id="g"), [frozenset()])
    tool = SimpleNamespace(spec=SimpleNamespace(name="t"), action=action, permission=None)
    return lambda target: book.judge(standing, tool, READERS[action](target)).permission


DODGES = r"""
rm x
rm
ls; rm x
ls && rm x || true
ls | rm x
ls & rm x
(ls; (rm x))
{ rm x; }
! rm x
if true; then rm x; fi
for f in a b; do rm $f; done
for f do rm x; done
echo $(rm x)
echo "a $(echo `rm x`)"
echo ${A:-$(rm x)}
cat <(rm x)
echo hi > "$(rm x)"
A=$(rm x)
'r'"m" x
\rm   x
$'\x72m' x
r{m,} x
/bin/r? x
A=rm; $A x
$(echo rm) x
rm${IFS}x
A=1 B='c d' rm x
2>/dev/null rm x
/usr/bin/rm x
./../bin/RM x
env -i A=1 rm x
env -S 'rm x'
sudo -u root nice -n 5 rm x
timeout -s KILL 5 command rm x
time { rm x; }
echo x | xargs -n 1 rm
echo rm x | xargs env
find . -name x -exec rm {} \;
sh -c 'ls; rm x'
bash -lc "bash -c 'rm x'"
bash -o pipefail -c 'rm x'
echo rm x | sh
echo rm x | . /dev/stdin
eval 'rm' x
trap 'rm x' EXIT
alias l=rm
f() { rm x; }; f
case a in a) rm x;; esac
ls &>/dev/null rm x
test -v 'a[$(rm x)]'
PS4='$(rm x)' bash -xc true
echo 'never closed
""".strip().splitlines()
DODGES += [
    "ls\nrm x",
    "r\\\nm x",
    "ls # it's\nrm x # it's",
    "cat <<E\n$(rm x)\nE",
    "cat <<'E'\nE\nrm x",
    "sh <<E\nrm x\nE",
]


@pytest.mark.parametrize("pattern", ["rm *", r"/^rm\b/"])
@pytest.mark.parametrize("line", DODGES)
def test_a_denied_command_stays_denied_in_any_disguise(line, pattern):
    assert judge("cmd_exec", "allow", f"deny {pattern}")(line) == "deny"


@pytest.mark.parametrize("pattern", ["rm *", r"/^rm\b/"])
@pytest.mark.parametrize(
    "line",
    [
        "echo 'a; rm x' \"b | rm y\" # ; rm z",
        "grep -r rm *.py | sort > out.txt",
        "echo $HOME $(date) ${A:-b} $((1 + 2))",
        "for f in *.py; do wc -l $f; done",
        "[ -f a ] && timeout 5 npm run watch",
        "find . -name '*.py' -exec wc {} + | xargs echo",
        "cat > a.sh <<'E'\nrm $(x)\nE\nbash -x a.sh",
        "ls \\\n  -l &>/dev/null",
    ],
)
def test_a_deny_rule_leaves_other_commands_alone(line, pattern):
    assert judge("cmd_exec", "allow", f"deny {pattern}")(line) == "allow"


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("git", "allow"),
        ("git commit -m 'a; b' 2>&1 >/dev/null", "allow"),
        ("git status && git diff *.py | head", "allow"),
        ("git log; id", "ask"),
        ("git log\nid", "ask"),
        ("git log $(id)", "ask"),
        ('git log "`id`"', "ask"),
        ("git log > .profile", "ask"),
        ("git log < .env", "ask"),
        ("GIT_PAGER=id git log", "ask"),
        ("PATH=.; git log", "ask"),
        ("./git log", "ask"),
        ("gitk", "ask"),
        ("'git x/../../bin/id'", "ask"),
        ("sudo git log", "ask"),
        ("head -1", "ask"),
        ("head $A", "ask"),
        ("find . -exec id ';'", "ask"),
        ("git push", "deny"),
        ("git  'push' origin", "deny"),
        ("git pus?", "deny"),
        ("git $A", "deny"),
    ],
)
def test_an_allowed_prefix_allows_nothing_that_is_chained_to_it(line, verdict):
    assert judge("cmd_exec", "ask", "allow git *", "allow head", "allow find *", "deny git push *")(line) == verdict


def test_a_pattern_can_span_commands_and_a_later_rule_still_makes_exceptions():
    verdict = judge("cmd_exec", "allow", "deny wget * | python", "deny git *", "allow git status", "allow git diff")
    lines = ["wget a|python", "wget a", "git status && git diff", "nice git diff", "git diff; git gc"]
    assert list(map(verdict, lines)) == ["deny", "allow", "allow", "allow", "deny"]
    assert judge("cmd_exec", "ask", "deny *", "allow timeout 5 make")("timeout 5 make") == "allow"


@pytest.mark.parametrize("line", ["$(" * 9999, "ls;" * 9999, "sudo -n " * 9999, "ls " + "a" * 2**20], ids=len)
def test_a_line_beyond_the_limits_gets_the_strictest_verdict_that_could_apply(line):
    assert judge("cmd_exec", "allow", "ask rm *")(line) == "ask"
    assert judge("cmd_exec", "allow")(line) == "allow"


PIECES = [
    *["good", "good a", "mark", "ma", "rk", "env", "sh -c", "eval", "time", "A=mark", "$A", "${A}", "<<E\n", "\nE\n"],
    *[" ", " ", " ", ";", "&&", "|", "&", "\n", "'", '"', "\\", "`", "$(", "(", ")", "{ ", "; }", "#", "!", "$", "<("],
    *["'mark'", '"$(mark)"', "`mark`", " 2>&1", " >/dev/null ", " &>/dev/null ", "\\\n", "''", "if good; then ", ";fi"],
]


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_a_line_that_is_allowed_runs_nothing_else_in_a_real_shell(shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    for name, text in (("good", ""), ("mark", f": > '{tmp_path}/marked'")):
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    for name, program in (("sh", shell), ("env", "env")):
        (tmp_path / name).symlink_to(shutil.which(program))
    policies = judge("cmd_exec", "allow", "deny mark *"), judge("cmd_exec", "deny", "allow good *")
    chance, ran = random.Random(4), 0
    for _ in range(4000):
        line = "".join(piece + chance.choice(["", " "]) for piece in chance.choices(PIECES, k=chance.randint(2, 7)))
        if "rk" in line and any(verdict(line) == "allow" for verdict in policies):
            ran += 1
            how = {"env": {"PATH": str(tmp_path)}, "cwd": tmp_path, "input": b"", "capture_output": True, "timeout": 10}
            subprocess.run([shutil.which(shell), "-c", line], **how)
            assert not (tmp_path / "marked").exists(), line
    assert ran > 100


@pytest.mark.parametrize(
    ("pattern", "url", "allowed"),
    [
        ("https://a.test/docs/**", "HTTPS://A.test.:443/docs/x/y?q=1#top", True),
        ("https://a.test/docs/**", "https://a.test/docs", True),
        ("https://a.test/docs/*", "https://a.test/docs/x/y", False),
        ("https://a.test/docs/**", "https://a.test/docs/../admin", False),
        ("https://a.test/docs/**", "https://a.test/docs/%2e%2E/admin", False),
        ("https://a.test/docs/**", "https://a.test/docs/..%2fadmin", False),
        ("https://a.test/docs/**", "https://a.test/docs/..;/admin", False),
        ("https://a.test/**", "https://a.test@b.test/", False),
        ("https://a.test/**", "https://a.test\\@b.test/", False),
        ("https://a.test/**", "https://a.test:8443/", False),
        ("https://a.test/**", "http://a.test/", False),
        ("https://a.test:*/**", "https://a.test:8443/", True),
        ("a.test", "http://a.test/x", True),
        ("https://a.test*", "https://a.test/x", True),
        ("https://a.test*", "https://a.test.b.test/", False),
        ("https://*a.test/**", "https://nota.test/", False),
        ("https://*.a.test/**", "https://x.y.a.test/", True),
        ("https://*.a.test/**", "https://b.test/x.a.test/", False),
        ("https://**.a.test/**", "https://b.test?x.a.test/", False),
        ("https://bücher.test", "https://xn--bcher-kva.test/", True),
        ("https://a.test/find?q=*", "https://a.test/find?q=tea", True),
        ("https://a.test/find?q=*", "https://a.test/find?delete=1", False),
        ("**/*.pdf", "https://a.test/x/y.pdf", True),
        ("https://*", "https://a.test:8443/x", True),
        (r"/^https://a\.test//", "https://a.test:x@b.test/", False),
        (r"/^https://a\.test//", "https://user@A.test:443", True),
    ],
)
def test_an_allowing_url_pattern_is_not_fooled(pattern, url, allowed):
    assert judge("web_fetch", "ask", f"allow {pattern}")(url) == ("allow" if allowed else "ask")


@pytest.mark.parametrize(
    ("pattern", "url"),
    [
        *[
            ("https://a.test/admin/*", url)
            for url in (
                "https://x@A.TEST./admin/x",
                "http://a.test:8080/admin/x/y",
                "https://a.test//%61dmin/x",
                "https://a.test/x/../Admin/x",
                "https://ａ。test/admin/x",
                "https://b.test\\@a.test/admin/x",
                "a.test/admin/x",
            )
        ],
        *[("http://127.0.0.1", url) for url in ("http://0x7f.1/", "http://2130706433", "http://[::ffff:7f00:1]/")],
        (r"/^https://a\.test//", "https://a.test:8443/"),
    ],
)
def test_a_denying_url_pattern_is_not_dodged(pattern, url):
    verdict = judge("web_fetch", "allow", f"deny {pattern}")
    assert (verdict(url), verdict("https://b.test/admin/x")) == ("deny", "allow")


def test_a_scheme_can_be_denied_and_a_port_excepted():
    verdict = judge("web_fetch", "allow", "deny http://**", "deny a.test", "allow http://a.test:8080")
    urls = ["https://b.test", "http://b.test", "http://a.test:8080/x", "https://a.test:9/"]
    assert list(map(verdict, urls)) == ["allow", "deny", "allow", "deny"]


@pytest.mark.parametrize(
    ("pattern", "matching", "other"),
    [
        ("/etc/passwd", "/etc/passwd", "/a/etc/passwd"),
        ("/workspace/", "/workspace/a/b", "my-workspace-notes"),
        ("/home/*/", "/home/a/b", "/a/home/b"),
        ("docs/*", "docs/a\nb", "docs/a/b"),
        ("./docs/**", "docs", "docs2"),
        ("**/*.key", "a.key", "a.keys"),
        ("a[1]+.md", "a[1]+.md", "a1.md"),
        (r"/\.(key|pem)$/", "a/b.pem", "a/b.pem\n"),
        (r"/^readme/i", "README.md", "a/readme"),
    ],
)
def test_globs_and_regexes_over_paths(pattern, matching, other):
    verdict = judge("fs_read", "ask", f"allow {pattern}")
    assert (verdict(matching), verdict(other)) == ("allow", "ask")


def test_another_spelling_of_a_path_is_denied_but_not_allowed():
    assert judge("fs_read", "allow", "deny café/**")("CAFE\u0301/a") == "deny"
    assert judge("fs_read", "ask", "allow docs/**")("DOCS/a") == "ask"


@pytest.mark.parametrize("pattern", ["/^(a+)+b/", "*a*a*a*a*a*a*b"])
def test_a_pattern_that_would_backtrack_for_ever_ends(pattern):
    assert judge("fs_read", "allow", f"deny {pattern}")("a" * 2**20) == "allow"
