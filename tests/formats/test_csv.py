"""Rows, headers and separators. `table`, `items` and `error_of` try every split size."""

import pytest

from mrjobs.errors import UsageError
from mrjobs.formats.columns import check_columns
from tests.formats.splits import at_every_split, error_of, items, read_file, table

pytestmark = pytest.mark.usefixtures("either_parser")

SALES = {"city": str, "amount": float}


def test_line_breaks_in_quotes():
    reading = at_every_split('id,t\n1,"p\n7,q\n8,r"\n2,s\n')
    assert reading.items == [{"id": "1", "t": "p\n7,q\n8,r"}, {"id": "2", "t": "s"}]
    assert (reading.lines, reading.texts) == ([2, 5], ['1,"p\n7,q\n8,r"', "2,s"])


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ('id,t\n1,5" disk\n2,b\n3,3" disk\n', [("1", '5" disk'), ("2", "b"), ("3", '3" disk')]),
        ("x\n1\n2\n4\n8\n", [("1",), ("2",), ("4",), ("8",)]),
        ("word\ncat\nword\n", [("cat",), ("word",)]),
        ("k\n007\n7\nNA\n", [("007",), ("7",), ("NA",)]),
        ("", []),
        ("\n \n,\n", []),
        ("x\n", []),
        ("x", []),
        ("x\n5", [("5",)]),
        ('x\n""\n\n a \n', [("",), (" a ",)]),
        ('a,b\r\n"1\r\n",""""\r\n', [("1\r\n", '"')]),
        ("a,b\nx^,1\n\ufeff,2\n", [("x^", "1"), ("\ufeff", "2")]),  # Zlib's first bytes; a BOM.
    ],
)
def test_rows(data, expected):
    assert table(data) == expected


@pytest.mark.parametrize("columns", [None, {"a": int}, {"b": int}])
@pytest.mark.parametrize(
    ("data", "line", "record"),
    [
        ("a,b\n1,2\n3\n", 3, "3"),
        ("a,b\n1,2,3\n", 2, "1,2,3"),
        ("a,b\n0,0\n1,2,3\n4\n", 3, "1,2,3"),  # The separators add up.
        ("a,b\n0,0\n1,2,3\n\n", 3, "1,2,3"),
        ("a,b\n0,0\n1,2,\n", 3, "1,2,"),  # May be an unquoted comma before an empty cell.
    ],
)
def test_a_ragged_row_is_an_error_whichever_columns_are_read(data, line, record, columns):
    error = error_of(data, form="frames", columns=columns)
    assert (error.line, error.record) == (line, record)
    assert "the header names 2" in error.message


@pytest.mark.parametrize(
    ("data", "line", "cause"),
    [
        ('a,b\n1,2\n3,"x\n4,y\n', 3, "never closed"),
        ('a,b\n1,"x"y\n', 2, "closing quote"),
        ("a,b\n1,x\ry\n", 2, "carriage return"),
        ('"a,b\n1,2\n', 1, "quote"),
        ("a,a\n1,2\n", 1, "2 columns are named 'a'"),
        ("Sales\n\na,b\n1,2\n", 3, "skip_rows"),
        ("a;b,c\n1;2,3\n", 1, "--read separator="),
    ],
)
def test_faults_name_their_line_and_cause(data, line, cause):
    error = error_of(data)
    assert error.line == line
    assert cause in error.message


@pytest.mark.parametrize(
    "data",
    [
        "Sales 2026;;\n\nCity; Amount ;\nKöln;1,5;\n;;\n",
        '\ufeff"city",amount\r\nKöln,1.5\r\n',
        "city,amount\rKöln,1.5\r",
        "city,amount\r\r\nKöln,1.5\r\r\n",
        "AMOUNT\tx\tcity\n1.5\t\tKöln\n",
        "city|amount\n \nKöln| 1.5 \n",
        'city, amount\n "Köln", "1,5"\n',
        "amount, city\n1.5, Köln\n",
        "city,amount\nKöln,1.5,\n",
        "city,amount,,\nKöln,1.5\n",
        "sep=:\ncity:amount\nKöln:1.5\n",
        '5" city\ncity,amount\nKöln,1.5\n',
        '"a\nb",city,amount\n,Köln,1.5\n',
        "x,x,city,amount\n,,Köln,1.5\n",
    ],
)
def test_files_as_people_save_them(data):
    data = data.encode()
    for split in (None, 1, 2, 3, 7):
        for form in ("records", "frames"):
            reading = read_file(data, form=form, split=split, columns=SALES)
            assert (reading.items, reading.error) == ([{"city": "Köln", "amount": 1.5}], None)


def test_a_spreadsheet_export_at_every_split_size():
    assert table("Sales 2026;;\n\nCity; Amount ;\nKöln;1,5;\n;;\n", columns=SALES) == [
        ("Köln", 1.5)
    ]


def test_each_file_has_its_own_column_order():
    columns = {"a": int, "b": int}
    assert table("a,b\n1,100\n", columns=columns) == [(1, 100)]
    assert table("b,a\n200,2\n", columns=columns) == [(2, 200)]


def test_names_without_declared_columns():
    assert items('\ufeff"id", v ,,w,\n1,2,3,4,\n') == [
        {"id": "1", "v": "2", "column_3": "3", "w": "4"}
    ]
    assert items("a;b, c\n1;2\n") == [{"a": "1", "b, c": "2"}]
    assert items("a,b\tc\n1,2\t3\n", "t.tsv") == [{"a,b": "1,2", "c": "3"}]
    assert items("*,^a$\n1,2\n", form="frames") == [{"*": "1", "^a$": "2"}]


def test_an_exact_name_wins_over_one_in_another_case():
    assert table("A,a\n1,2\n", columns={"a": int, "A": object}) == [(2, "1")]
    assert "2 columns" in error_of("AB,Ab\n1,2\n", columns={"ab": int}).message


def test_a_missing_column_is_named_beside_those_there_are():
    message = error_of("Title\ncity;total\nx;1\n", columns=SALES).message
    assert "'city', 'total', but not 'amount'" in message


def test_without_a_header():
    assert items("1;2\n", header=False) == [{"column_1": "1", "column_2": "2"}]
    assert table("x,2\ny,3\n", header=False, columns=SALES) == [("x", 2.0), ("y", 3.0)]
    assert table("x,2,z\n", header=False, columns={"column_2": int}) == [(2,)]
    assert "declare them all" in error_of("x,2,z\n", header=False, columns=SALES).message


def test_separator_comment_and_skip_rows():
    data = 'a:b\n#"\nc:d\n1:"x\n#y"\n#2:"\n3:4\n'
    reading = at_every_split(data, separator=":", comment="#", skip_rows=1)
    assert reading.items == [{"c": "1", "d": "x\n#y"}, {"c": "3", "d": "4"}]
    assert reading.lines == [4, 7]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize("text", ["größe,b\n1,x\n", "größe,ü\n1,ä\n"])
def test_another_encoding(encoding, text):
    data, columns = text.encode(encoding), {"größe": int}
    assert "--read encoding=" in error_of(data, columns=columns).message
    assert "--read encoding=" in error_of(data).message
    assert table(data, encoding=encoding, columns=columns) == [(1,)]


def test_bad_records_are_set_aside_in_order():
    data = b'a,b\n1,x\nz,y\n2\n3,"p\n4,\xff\n5,q\n'
    reading = at_every_split(data, form="frames", columns={"a": int}, lenient=True)
    assert (reading.items, reading.lines) == ([{"a": 1}, {"a": 5}], [2, 7])
    assert [(bad.line, bad.record) for bad in reading.bad] == [
        (3, "z,y"),
        (4, "2"),
        (5, '3,"p'),
        (6, "4,\\xff"),
    ]
    first = error_of(data, columns={"a": int})
    assert first.line == 3
    assert "column 'a': 'z'" in first.message


def test_a_header_wider_than_the_head_of_a_file():
    names = [f"a_rather_long_column_name_{n}" for n in range(3000)]
    data = (",".join(names) + "\n" + ("1," * 2999 + "2\n") * 3).encode()
    assert read_file(data, split=40_000, columns={names[-1]: int}).items == [{names[-1]: 2}] * 3


def test_splits_inside_quoted_text_mostly_guess_right():
    data = b"id,text\n" + (b'1,"Dear all,\n' + b'2,said ""no"" to this\n' * 8 + b'end"\n') * 300
    reading = read_file(data, split=1009)
    assert len(reading.items) == 300
    assert reading.reruns <= 2


@pytest.mark.parametrize("columns", [{}, ["a"], {"a": list}, {1: int}, {"a": "int"}])
def test_wrong_declarations(columns):
    with pytest.raises(UsageError, match="columns"):
        check_columns(columns)


@pytest.mark.parametrize("separator", ";\t|")
@pytest.mark.parametrize(
    "text", ["City\ncity;n\nx;1\n", "City\nby month\n\ncity;n\nx;1\nSource: us\n"]
)
def test_a_title_of_one_cell_is_not_the_header(text, separator):
    text = text.replace(";", separator)
    error = error_of(text)
    assert error.line == 1 and "skip_rows" in error.message
    assert table(text.removesuffix("Source: us\n"), columns={"city": str}) == [("x",)]


def test_one_column_whose_cells_hold_separators():
    assert table("note\na\nb; c\nd\n") == [("a",), ("b; c",), ("d",)]
    assert table('tags\n"a;b"\n"c;d"\n') == [("a;b",), ("c;d",)]
    assert table("tags\na;b\nc;d\n", separator=",") == [("a;b",), ("c;d",)]
    assert table("tags\na;b\nc;d\n", columns={"tags": str}) == [("a;b",), ("c;d",)]


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize("titles", [['"Weird" Al', '"Yes"'], ['"Open', 'Shut"'], ['"Open', "b"]])
def test_a_tsv_whose_quotes_are_text(titles):
    text = "id\ttitle\n" + "".join(f"{n}\t{title}\n" for n, title in enumerate(titles))
    error = error_of(text, "t.tsv")
    assert error.line == 2 and "--read quote=none" in error.message
    rows = table(text, "t.tsv", columns={"id": int, "title": str}, quote="none")
    assert rows == list(enumerate(titles))


@pytest.mark.usefixtures("either_parser")
def test_a_tsv_whose_quotes_enclose_cells():
    assert table('id\tt\n1\t"a\nb"\n2\t"c\td"\n', "t.tsv") == [("1", "a\nb"), ("2", "c\td")]
    assert table('id\tt\n1\t"a\n2\tb"\n', "t.tsv", quote='"') == [("1", "a\n2\tb")]
