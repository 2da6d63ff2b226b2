import gzip
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fcwatch.errors import InputError
from fcwatch.logs import delimited
from fcwatch.logs.layout import LogLayout
from fcwatch.logs.options import LogOptions
from fcwatch.logs.reader import read_log, read_whole
from fcwatch.profile import Profile, Signal

SIGNALS = {"heat": Signal("°C"), "pressure": Signal("kPa")}
CLEAN = "time,heat,pressure,label\n0,20.5,1200.25,healthy\n1,21.5,1300.5,healthy\n2,22.5,1400,air_leak\n"
VALUES = [[20.5, 1200.25], [21.5, 1300.5], [22.5, 1400]]
MARCH_14 = datetime(2026, 3, 14, 13, 5, tzinfo=UTC).timestamp()


@pytest.fixture
def read(tmp_path):
    def read(content, signals=SIGNALS, period=1, layout=None, labels=None, **options):
        path = tmp_path / "log"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if labels:
            (tmp_path / "labels.csv").write_text(labels)
        profile = Profile(name="rig", period=period, signals=signals, log=layout or LogLayout())
        return read_whole(
            path, profile, labels=labels and tmp_path / "labels.csv", options=LogOptions(**options)
        )

    return read


def log_at(*times, title="time"):
    return f"{title};heat;pressure\n" + "".join(f"{time};20.5;100.5\n" for time in times)


SAVED_FORMS = {
    "clean": CLEAN,
    "windows": b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace(",", ";").replace(".", ",").replace(";1", ";1."),
    "spaces": CLEAN.replace(",", "   "),
    "titles": "Rig 4 export\nOperator,anyone\nStart,2026-03-14\n\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "units in header": CLEAN.replace("heat,pressure", "Heat (°C),PRESSURE [kPa]").encode("cp1252"),
    "units below": CLEAN.replace("label\n", "label\ns,degC,kPa,-\n"),
    "units above": "s,°C,kPa,\n" + CLEAN,
    "trailing separators": CLEAN.replace("y\n", "y,\n").replace("k\n", "k,\n"),
    "no last line end": CLEAN.strip(),
    "numpy header": "# " + CLEAN,
    "other label spelling": CLEAN.replace("air_leak", " Air Leak ").replace("healthy", "Normal"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_form_reads_as_the_clean_log_with_no_complaint(read, form, caplog):
    log = read(SAVED_FORMS[form])
    assert_array_equal(log.times, [0, 1, 2])
    assert_array_equal(log.values, VALUES)
    assert log.labels.tolist() == ["healthy", "healthy", "air_leak"]
    assert not caplog.messages


def test_list_in_another_column_does_not_turn_points_into_thousands(read):
    log = read("time;heat;pressure;codes\n0;20.125;100.375;1,2\n1;20.125;100.375;1,2\n")
    assert log.values[0].tolist() == [20.125, 100.375]


def test_other_code_page_needs_its_name(read):
    content, signals = "time,温度(℃)\n0,1.5\n1,2.5\n".encode("gb18030"), {"温度": Signal("K")}
    with pytest.raises(InputError, match="--encoding"):
        read(content, signals)
    assert_allclose(read(content, signals, encoding="gb18030").values, [[274.65], [275.65]])


def test_workbook_sheet_is_found_by_its_columns(read, tmp_path):
    book = openpyxl.Workbook()
    for row in (["Notes", "none"], ["Rig", 4]):
        book.active.append(row)
    sheet = book.create_sheet("Run")
    sheet.append(["time", "heat", "pressure"])
    for second, row in enumerate(VALUES):
        sheet.append([datetime(2026, 3, 14, 13, 5, second), *row])
    book.save(tmp_path / "log.xlsx")
    log = read((tmp_path / "log.xlsx").read_bytes())
    assert_array_equal(log.times - MARCH_14, [0, 1, 2])
    assert_array_equal(log.values, VALUES)
    with pytest.raises(InputError, match="did you mean 'Run'"):
        read((tmp_path / "log.xlsx").read_bytes(), sheet="run ")


@pytest.mark.parametrize(
    "kind", [pa.timestamp("ns"), pa.timestamp("ms", "Asia/Tokyo"), pa.int64(), pa.duration("s")]
)
def test_parquet_keeps_times_and_nulls(read, tmp_path, kind):
    times = pa.array([int(MARCH_14), int(MARCH_14) + 1])
    times = times.cast(pa.timestamp("s")) if pa.types.is_timestamp(kind) else times
    columns = {"time": times.cast(kind), "heat": [1, None], "pressure": ["1,5", "Bad"]}
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "log.parquet")
    log = read((tmp_path / "log.parquet").read_bytes())
    assert_array_equal(log.times - MARCH_14, [0, 1])
    assert_array_equal(log.values, [[1, 1.5], [np.nan, np.nan]])


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%S",
        "%Y-%m-%d %H:%M:%S.%f",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d 15:%M:%S+02:00",
        "%Y-%m-%d 08:%M:%S -0500",
        "%Y%m%dT%H%M%S",
        "%Y%m%d%H%M%S",
        "%Y/%m/%d %H:%M:%S",
        "%d.%m.%y %H:%M:%S,000",
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%d-%b-%y %H:%M:%S",
        "%B %d, %Y %H:%M:%S",
    ],
)
def test_date_form(read, form):
    moments = [datetime.fromtimestamp(MARCH_14 + second, UTC).strftime(form) for second in range(70)]
    assert_array_equal(read(log_at(*moments)).times - MARCH_14, range(70))


@pytest.mark.parametrize(
    ("title", "times", "expected"),
    [
        ("Timestamp", [MARCH_14 * 1000, MARCH_14 * 1000 + 1000], [MARCH_14, MARCH_14 + 1]),
        ("time", [int(MARCH_14) * 10**9, int(MARCH_14 + 1) * 10**9], [MARCH_14, MARCH_14 + 1]),
        ("time", [46095.5451388889, 46095.545150463], [MARCH_14, MARCH_14 + 1]),
        ("Time (h)", [0.5, 1], [1800, 3600]),
        ("time_ms", [0, 1000], [0, 1]),
        ("time", ["23:59:59", "0:00:00"], [86399, 86400]),
        ("Date;Time", ["14.03.2026;13:05:00", "14.03.2026;13:05:01"], [MARCH_14, MARCH_14 + 1]),
    ],
)
def test_time_form(read, title, times, expected):
    assert_allclose(read(log_at(*times, title=title)).times, expected, rtol=0, atol=1e-6)


def test_repeated_autumn_hour_runs_forward(read):
    clock = ["01:50", "02:10", "02:50", "02:10", "02:50", "03:10"]
    log = read(log_at(*(f"2026-10-25 {time}" for time in clock)), zone="Europe/Berlin")
    assert log.times[0] == datetime(2026, 10, 24, 23, 50, tzinfo=UTC).timestamp()
    assert_array_equal(np.diff(log.times) / 60, [20, 40, 20, 40, 20])


def test_date_order_is_taken_from_far_down_the_log(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 200)
    moments = [datetime(2026, 3, 1, tzinfo=UTC) + timedelta(hours=6 * step) for step in range(60)]
    log = read(log_at(*(moment.strftime("%d/%m/%Y %H:%M") for moment in moments)))
    assert log.times.tolist() == [moment.timestamp() for moment in moments]


def test_rows_that_share_a_second_are_spread_across_blocks(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 300)
    assert_allclose(read(log_at(*(row // 10 for row in range(100))), period=0.1).times, np.arange(100) / 10)


@pytest.mark.parametrize(
    ("content", "message", "option", "last"),
    [
        (
            log_at("01/02/1970 0:00", "01/02/1970 0:01"),
            "line 2.*--date-order",
            {"date_order": "mdy"},
            [86460, 20.5],
        ),
        (log_at(0, 1000), "--time-unit ms", {"time_unit": "ms"}, [1, 20.5]),
        ("time;heat;pressure\n0;1,234;5\n", "line 2.*'1,234'.*--decimal", {"decimal": "comma"}, [0, 1.234]),
    ],
)
def test_doubt_is_refused_with_the_setting_that_decides_it(read, content, message, option, last):
    with pytest.raises(InputError, match=message):
        read(content)
    log = read(content, **option)
    assert [log.times[-1], log.values[-1, 0]] == last


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("time,heat,pressure\n", "only a header"),
        ("0,1.5,2\n1,1.5,2\n", "no row of column names"),
        (CLEAN.replace("pressure", "presure"), r"'pressure' \(nearest: 'presure'\)"),
        (CLEAN.replace("label", "heat"), "both called 'heat'"),
        (CLEAN.replace("heat", "heat (V)"), "cannot be converted to '°C'"),
        (CLEAN.replace("pressure", "pressure (inH2O)"), "column_unit"),
        (CLEAN + "time,pressure,heat,label\n3,1500,23,healthy\n", "line 5: the columns change"),
        (CLEAN.replace("1300.5,", '1300.5,"'), "line 3: a quoted cell"),
        (log_at(*range(9, 0, -1)), "newest rows come first"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged gzip"),
        (b"PK\x03\x04 no workbook", "not a readable workbook"),
        (b"PAR1 no table", "damaged Parquet"),
        pytest.param("x" * 3 * 2**20, "a line is over", id="endless line"),
    ],
)
def test_bad_log_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_every_loss_is_counted_and_placed(read, caplog):
    log = read(CLEAN + "3,100..0,inf,healthy\n4,1\nTotal,9,9,\n5,n/a,1,healthy\n6,23.")
    assert_array_equal(log.times, [0, 1, 2, 3, 5])
    assert_array_equal(log.values[3:], [[np.nan, np.nan], [np.nan, 1]])
    for report in (
        "1 row without the header's 4 cells (first at line 6",
        "1 row with no readable time (first at line 7",
        "1 row cut off at the end of the file (first at line 9",
        "1 cell of 'heat', read as missing (first at line 5: '100..0')",
    ):
        assert report in caplog.text


def test_line_cut_inside_its_last_number_is_skipped(read):
    assert len(read(log_at(*range(30))[:-4]).times) == 29


@pytest.mark.parametrize(
    ("header", "column_unit", "expected"),
    [
        ("time,PT1", "bar", 200),
        ("time,PT1 (bar)", None, 200),
        ("time,PT1_bar", None, 200),
        ("time,PT1 (bar)", "barg", 301.325),
        ("time,PT1 (MPa)", "bar", 2000),
        ("time,PT1 (counts)", "0.1 bar", 20),
        ("time,pressure", "bar", 2),
    ],
)
def test_column_is_converted_to_the_signals_unit(read, header, column_unit, expected):
    signals = {"pressure": Signal("kPa", column="PT1", column_unit=column_unit)}
    assert read(f"{header}\n0,2\n1,2\n", signals).values[0, 0] == pytest.approx(expected)


def test_own_saved_log_is_not_converted_twice(read):
    signals = {"pressure": Signal("kPa", column_unit="bar")}
    log = read("time (s),pressure\n7,2\n8,2\n", signals, layout=LogLayout(time_unit="ms"))
    assert (log.times[0], log.values[0, 0]) == (7, 2)


def test_numeric_labels_follow_the_profile(read):
    content = CLEAN.replace("healthy", "0.0").replace("air_leak", "1.0")
    assert read(content, layout=LogLayout(classes={"1": "leak"})).labels.tolist() == [
        "healthy",
        "healthy",
        "leak",
    ]


@pytest.mark.parametrize(
    "labels",
    [
        "start,end,label\n0,2,healthy\n2,3,leak\n5,,rupture\n",
        "Label;From;To\nrupture;14.03.2026 13:05:05;\nhealthy;14.03.2026 13:05;14.03.2026 13:05:01\n"
        "leak;14.03.2026 13:05:02;14.03.2026 13:05:03\n",
        f"start,end,label\n,{MARCH_14 + 1},ok\n{MARCH_14 + 2},{MARCH_14 + 3},leak\n{MARCH_14 + 5},,rupture\n",
    ],
)
def test_labels_file(read, labels):
    log = read(log_at(*(f"2026-03-14 13:05:0{second}" for second in range(6))), labels=labels)
    assert log.labels.tolist() == ["healthy", "healthy", "leak", "leak", "", "rupture"]


def test_labels_file_shares_the_logs_time_unit(read):
    log = read(log_at(1, 2, 3, title="time (h)"), labels="start,end,label\n2,3,leak\n")
    assert log.labels.tolist() == ["", "leak", "leak"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,2,healthy\n1,3,leak\n", "line 3: overlaps line 2"),
        ("2,1,leak\n", "line 2: the end is before the start"),
        ("0,1,healthy\nsoon,2,leak\n", "line 3: 'soon'"),
        ("100,200,leak\n", "miss all of"),
        ("0,1,healthy\n1,2,healthy\n2,leak\n", "line 4"),
    ],
)
def test_bad_labels_file_is_refused(read, rows, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN, labels="start,end,label\n" + rows)


def test_long_log_comes_in_chunks_whatever_the_block_borders(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 500)
    notes = ['"two\nlines"' if row % 7 == 0 else "" for row in range(500)]
    rows = "".join(f"{row},{row}.5,1,{note}\n" for row, note in enumerate(notes))
    (tmp_path / "log.csv").write_text("time,heat,pressure,note\n" + rows)
    chunks = list(read_log(tmp_path / "log.csv", Profile(name="rig", period=1, signals=SIGNALS)))
    assert max(len(chunk.times) for chunk in chunks) < 100
    assert_array_equal(np.concatenate([chunk.values[:, 0] for chunk in chunks]), np.arange(500) + 0.5)


@settings(max_examples=200, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.sampled_from(list(SAVED_FORMS.values())),
    st.integers(0, 120),
    st.integers(0, 30),
    st.binary(max_size=6),
)
def test_damaged_log_is_read_or_refused_but_never_crashes(read, form, start, length, junk):
    content = form.encode() if isinstance(form, str) else form
    try:
        log = read(content[:start] + junk + content[start + length :])
    except InputError:
        return
    assert np.isfinite(log.times).all()
    assert log.values.shape == (len(log.times), 2)


def test_importing_the_reader_loads_no_table_library():
    heavy = {"pyarrow", "python_calamine", "charset_normalizer"}
    code = f"import sys, fcwatch.logs.reader; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
