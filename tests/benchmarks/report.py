"""How long the report and the word counts take, as whole commands."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from tests.reference import reference


def hustings(*arguments):
    """Seconds on the clock, seconds of CPU, and peak megabytes."""
    started = time.monotonic()
    process = subprocess.Popen(
        ["hustings", *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def show(name, figures):
    print("| {} | {:.1f} | {:.1f} | {:.0f} |".format(name, *figures), flush=True)


def best(*arguments):
    return min(hustings(*arguments) for _ in range(3))


def main(folder):
    print("| Command | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|")
    hustings("demo", "--out", folder)
    page = "--out", folder / "report.html", "--tables", folder / "tables"
    night = "--db", folder / "demo.duckdb", "--model", folder / "demo.model"
    show("`report` on the demo", best("report", *night, *page))

    data, db, model = reference("data/us2020"), folder / "us.duckdb", folder / "us.model"
    congress, seeds = data / "congress.jsonl.gz", reference("data/seeds/crs_bills.jsonl.gz")
    roster = "--politicians", data / "politicians.csv", "--order", "D,R"
    hustings("fit", congress, *roster, "--seeds", seeds, "--out", model)
    campaign = "--db", db, "--model", model
    hustings("run", congress, data / "public.jsonl.gz", *campaign)
    show("`report` on us2020", best("report", *campaign, *page))
    debate = "--since", "2020-10-23T01:00", "--until", "2020-10-23T03:00"
    show("`report` on its last debate", best("report", *campaign, *debate, *page))
    words = "--by", "topic,side", "--out", folder / "words.parquet"
    show("`words --by topic,side` on us2020", best("words", "--db", db, *words))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
