import pytest
from hustings.schemas.errors import SettingsError
from hustings.schemas.settings import Settings


def loaded(tmp_path, text):
    (tmp_path / "settings.toml").write_text(text)
    return Settings.load(tmp_path / "settings.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[input]\nkeywords = "vote"', "input.keywords: write a list"),
        ('[input]\ntimezone = "Paris"', "input.timezone: not a time zone"),
        ('[input]\nlanguage = "en"', "input.language: no such setting"),
        ('store = "keep"', "store: write a table"),
        ("[store]\nidentities = keep", "not TOML.*line 2"),
    ],
)
def test_a_fault_is_named_in_the_files_own_terms(tmp_path, text, message):
    with pytest.raises(SettingsError, match=message):
        loaded(tmp_path, text)


def test_a_path_may_start_at_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    settings = loaded(tmp_path, '[store]\nkey_file = "~/a.key"\n[kafka]\nca_file = "~/ca.pem"')
    assert settings.store.key_file == tmp_path / "a.key"
    assert settings.updated(text={"language": "de"}).kafka.ca_file == tmp_path / "ca.pem"
