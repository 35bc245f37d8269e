import re
import shutil
import threading
from datetime import timedelta

import httpx
import pandas as pd
import pytest
from click.testing import CliRunner
from hustings.schemas.errors import SettingsError
from hustings.schemas.settings import Settings
from hustings.services import Model, query, run
from hustings.services.cli import main
from hustings.services.demo import Spectator, demo
from hustings.services.demo.night import TABLES, demo_folder


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    folder = tmp_path_factory.mktemp("night")
    return folder, demo(folder)


def test_the_pipeline_finds_what_was_simulated(night):
    _, found = night
    assert found.politicians.correlation > 0.95 and found.citizens.correlation > 0.75
    assert found.topic_accuracy > 0.9 and found.chatter_kept_out > 0.9
    assert "Eastmere" in found.story.label and found.story.delay < timedelta(minutes=2)
    assert min(found.story.precision, found.story.recall) > 0.9
    assert found.shift.found == pytest.approx(found.shift.true, rel=0.15)
    assert "Shift to the right" in [title for _, title in found.alerts]


def test_it_tracks_two_candidates_and_a_rumour(night):
    folder, found = night
    assert found.voice.found == pytest.approx(found.voice.true)
    assert found.rumour.true > 0.9 and found.rumour.found > 0.9
    assert "First seen: Missing ballot boxes" in [title for _, title in found.alerts]
    copies = query("SELECT max(copy_share) FROM windows('1 hour')", folder / "demo.duckdb")
    assert copies[0][0].as_py() < 0.05


def test_politicians_are_judged_without_their_party(night):
    folder, found = night
    placed = Model.load(folder / "demo.model").politicians_table().to_pandas().set_index("author")
    truth = pd.read_csv(folder / "truth.csv", index_col="author").ideology
    assert found.politicians.correlation == pytest.approx(placed.left_out.corr(truth))


def test_its_files_give_the_same_database(night, tmp_path):
    folder, found = night
    assert (
        run(folder / "posts.jsonl", tmp_path / "again", folder / "demo.model").kept == found.posts
    )
    sql = "FROM volume('1 day') ORDER BY ALL"
    assert query(sql, tmp_path / "again") == query(sql, folder / "demo.duckdb")


def test_without_a_terminal_it_ends_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    result = CliRunner().invoke(main, ["demo"])
    assert result.exit_code == 0
    assert "simulated" in result.stdout and "compiles" in result.stderr
    assert "Eastmere" in result.stdout and "Dashboard:" not in result.stdout
    assert re.search(r"Shift +\+0.26 at 22:25 +\+0.\d\d, or \d+% of it", result.stdout)
    assert not [*tmp_path.iterdir()]


def test_a_replay_serves_with_a_head_start_until_it_is_stopped():
    stop, heard, pages = threading.Event(), [], []

    class Viewer(Spectator):
        def found(self, findings):
            heard.append(findings.posts)

        def serving(self, url):
            pages.append(httpx.get(url, trust_env=False).status_code)
            threading.Timer(1, stop.set).start()

    settings = Settings().updated(server={"port": 0})
    found = demo(serve=True, settings=settings, stop=stop, spectator=Viewer())
    assert pages == [200]
    assert 20_000 < heard[0] < found.posts < heard[0] + 3000
    assert found.story is None and found.shift is None


def test_it_replaces_its_own_files_only_while_they_are_unchanged(night, tmp_path):
    same, changed = (shutil.copytree(night[0], tmp_path / name) for name in ("same", "changed"))
    (same / "notes.txt").write_text("mine")
    with demo_folder(same):
        assert {path.name for path in same.iterdir()} == {"notes.txt", ".hustings-demo"}

    (changed / "seeds.csv").write_text("mine")
    with pytest.raises(SettingsError, match=r"seeds\.csv"):
        demo(changed)
    assert all((changed / name).exists() for name in TABLES)


@pytest.mark.parametrize("name", ["posts.jsonl", "demo.duckdb", "demo.duckdb.key"])
def test_it_never_overwrites_a_users_file(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(SettingsError, match="another --out"):
        demo(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]
