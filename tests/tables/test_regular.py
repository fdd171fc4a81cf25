"""The quick route for long files gives the usual reader's table, or steps aside."""

import numpy as np
import pandas as pd
import pytest

import klaster as kl
from klaster.tables.reading.formats import regular

N_ROWS = 20_000
UNSEEN = 700  # a line between two pieces of the excerpt


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(regular, "_LEAST_BYTES", 0)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "code": [f"{number:05}" for number in range(N_ROWS)],
            "region": rng.choice(["NA", "North", "north ", "'=1+1", ""], N_ROWS),
            "day": rng.choice(["31.01.2024", "01.02.2024"], N_ROWS),
            "count": rng.integers(100, size=N_ROWS),
            "spend": np.where(rng.random(N_ROWS) < 0.1, np.nan, rng.normal(size=N_ROWS).round(4)),
        }
    )

    def write(line=None, at=UNSEEN, encoding="utf-8", **form):
        lines = table.to_csv(index=False, lineterminator="\n", **form).splitlines()
        lines[at:at] = [] if line is None else [line]
        (path := tmp_path / "long.csv").write_text("\n".join(lines) + "\n", encoding)
        return path

    return write


@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"}])
def test_a_regular_file_takes_the_quick_route(write, form):
    path = write(**form)
    pd.testing.assert_frame_equal(regular.read_regular(path), kl.read_source(path).table)


@pytest.mark.parametrize(
    "change",
    [
        {"line": ""},
        {"line": ",,,,"},
        {"line": "code,region,day,count,spend"},
        {"line": "1,North,31.01.2024,n/a,(2.5)"},
        {"line": "1,North,31.01.2024,4"},
        {"line": "1,Тверская область,31.01.2024,4,5", "encoding": "cp1251"},
        {"line": "Sales in 2024", "at": 0},
        {"line": "Total,,,990000,12.5", "at": N_ROWS + 1},
    ],
)
def test_an_irregular_file_gives_the_usual_table(write, change):
    path = write(**change)
    pd.testing.assert_frame_equal(kl.read_table(path), kl.read_source(path).table)


@pytest.mark.parametrize("cells", ["4,about 5", "4,inf", "4,5,6", "True,5"])
def test_a_fault_is_still_named_with_its_line(write, cells):
    with pytest.raises(kl.KlasterError, match=f"line {UNSEEN + 1}"):
        kl.read_table(write(f"1,North,31.01.2024,{cells}"))
