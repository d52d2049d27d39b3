"""A plugin that cannot load is named with its remedy, by `check`, `run` and `plugins`."""

import pytest
from running import Home, json_lines

SOUND = "from hubbub.kernel import hookimpl\n@hookimpl\ndef tools():\n    return []\n"
OTHER_API = """from hubbub.kernel import Manifest, hookimpl
@hookimpl
def manifest():
    return Manifest(api={})
@hookimpl
def widgets(): ...
@hookimpl
def tools(agent): ...
"""
LATE = """from hubbub.kernel import hookimpl
class Part:
    def __init__(self):
        import left_out
@hookimpl
def services():
    return [Part]
"""


@pytest.fixture
def home(tmp_path):
    (tmp_path / "plugins.toml").write_text('[agents.a]\nplugins = ["dice"]')
    with Home(tmp_path, {"PYTHONPATH": str(tmp_path / "site")}) as home:
        yield home


@pytest.fixture
def install(tmp_path):
    def install(source, package="acme", points="[hubbub.plugins]\ndice = {}", requires=""):
        (info := tmp_path / "site" / f"{package}-1.0.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n{requires}")
        (info / "entry_points.txt").write_text(points.format(package))
        if source is not None:
            (info.parent / f"{package}.py").write_text(source)

    return install


def error_of(listing, name="dice"):
    return next(row["error"] for row in json_lines(listing.stdout) if row["name"] == name)


@pytest.mark.parametrize(
    ("source", "told"),
    [
        ("import left_out", "acme.py, line 1). Install the package that provides `left_out`"),
        ("x = 1\ndef f(:", "acme.py, line 2). It may need a newer Python"),
        ("from hubbub.kernel import hook_impl", "has no `hubbub.kernel.hook_impl`. Did you mean `hookimpl`? Upgrade"),
        ("from hubbub.kernel import Store", "It is in `hubbub.schemas`."),
        ("from hubbub import schemas\nschemas.Xyzzy", "has no `hubbub.schemas.Xyzzy`."),
        ("import hubbub.gone", "has no `hubbub.gone`. Upgrade the plugin (`pip install -U acme`)"),
        ("1 / 0", "tell its author, or take it out of the config."),
        (None, "Its entry point names `acme`, which is not there. Reinstall acme"),
        (OTHER_API.format(2), "it wants plugin API 2, and this is 1. Upgrade Hubbub"),
        (OTHER_API.format(0), "it wants plugin API 0, and this is 1. Upgrade the plugin (`pip install -U acme`)."),
        (OTHER_API.format('"1"'), "as in `Manifest(api=1)`"),
    ],
)
def test_each_cause_has_its_remedy(home, install, source, told):
    install(source)
    [fault] = home.run("check", code=2).stderr.splitlines()
    assert fault.startswith("plugins.toml: plugins.dice: `dice` (from acme 1.0)")
    assert told in fault


def test_all_three_commands_name_a_requirement_that_is_missing(home, install):
    requires = ["trio>=0.1", "left-out-kit[fast]>=2", 'docs-only; extra == "docs"']
    install("import left_out", requires="".join(f"Requires-Dist: {line}\n" for line in requires))
    told = [home.run("check", code=2).stderr, home.run("run", code=2).stderr, home.run("plugins").stdout]
    assert all("run `pip install left-out-kit`." in text for text in told), told


def test_all_three_commands_name_two_packages_with_one_entry_point(home, install):
    install(SOUND)
    install(SOUND, "apex", "[hubbub.plugins]\ndice = apex\nsqlite = apex")
    listing = home.run("plugins", "--json")
    told = [home.run("check", code=2).stderr, home.run("run", code=2).stderr, error_of(listing)]
    assert all("Uninstall one: `pip uninstall acme` or `pip uninstall apex`." in text for text in told), told
    assert error_of(listing, "sqlite").endswith("each install `sqlite`. Uninstall one: `pip uninstall apex`.")


def test_plugins_imports_what_is_not_enabled_only_when_asked(home, install):
    install("print('imported')\n1 / 0")
    (home.folder / "plugins.toml").unlink()
    assert ((listing := home.run("plugins", "--json")).stderr, error_of(listing)) == ("", None)
    checked = home.run("plugins", "--json", "--check", code=2)
    assert ("ZeroDivisionError" in error_of(checked), error_of(checked, "sqlite")) == (True, None)


def test_plugins_names_a_local_file_and_lists_the_rest_whatever_the_config(home):
    (home.folder / "cup.py").touch()
    (home.folder / "dice.py").write_text("import cup")
    (home.folder / "plugins.toml").write_text('plugins.dice.use = "./dice.py"\nagents.a.plugins = ["dice"]')
    assert "cannot import the one beside it" in error_of(home.run("plugins", "--json"), "./dice.py")
    (home.folder / "plugins.toml").write_text("[")
    listing = home.run("plugins")
    assert ("sqlite" in listing.stdout, "not valid TOML" in listing.stderr) == (True, True)


def test_an_import_that_fails_only_at_the_start_has_its_remedy_too(home, install):
    install(LATE)
    told = home.run("run", code=1).stderr
    assert "a.dice.Part failed to start" in told
    assert "Install the package that provides `left_out`" in told


def test_a_terminal_command_that_cannot_be_had_spoils_no_other(home, install):
    install("import left_out", points="[hubbub.commands]\nroll = acme:roll\nflip = acme:flip")
    install("", "apex", "[hubbub.commands]\nflip = apex:flip")
    assert "Install the package that provides `left_out`" in home.run("roll", "--sides", "6", code=1).stderr
    assert "acme and apex each install `flip`" in home.run("flip", code=1).stderr
    assert "check" in home.run("--help").stdout
