"""The app's edits, each from the request to the new report, beside the first run."""

import json
import tempfile
import time
from pathlib import Path
from urllib.request import Request, urlopen

from lxml import html

from benchmarks.whole_run import table_file
from tests.app import running_app


def run(n_rows=5_000, n_columns=25):
    with tempfile.TemporaryDirectory() as name:
        path = table_file(Path(name), n_rows, n_columns)
        _edits(path)  # compiles
        first, *edits = _edits(path).items()
    print(f"{f'app, {n_rows:,} x {n_columns}: {first[0]}':<44} {first[1]:8.4f} s")
    for work, elapsed in edits:
        share = elapsed / first[1]
        print(
            f"{work:<44} {elapsed:8.4f} s  {share:.2f} of the first run  "
            f"target under 0.5{'' if share < 0.5 else '  SHORT'}"
        )


def _edits(path):
    with running_app(path.parent, str(path)) as (_, address):

        def get(page):
            with urlopen(address + page) as answer:
                return answer.read()

        def wait():
            while json.loads(get("status"))["task"]:
                time.sleep(0.005)

        def timed(page, **entries):
            pairs = [[name, each] for name, texts in entries.items() for each in texts.split("|")]
            start = time.perf_counter()
            urlopen(Request(address + page, json.dumps(pairs).encode())).close()
            wait()
            get("runs/1/report")
            return time.perf_counter() - start

        def edit(**entries):
            before = get("runs/1/report")
            (numbering, *_) = html.fromstring(get("runs/1")).xpath("//*[@name='numbering']/@value")
            elapsed = timed("runs/1/edit", numbering=numbering, **entries)
            assert get("runs/1/report") != before
            return elapsed

        wait()
        return {
            "the first run": timed("tables/1/start/analyze", row_names="on"),
            "rename": edit(action="name", cluster="1", name="The largest"),
            "another k": edit(action="k", k="5"),
            "merge": edit(action="merge", cluster="1|2"),
        }
