import pytest

from sirenscale.catalogs.formats import contents
from sirenscale.errors import InputError

CLEAN = "id,z,abs_mag\n1,0.5,-20.25\n2,0.125,-21\n3,1.5,-19.5\n"
SPACED = CLEAN.replace(",", " ")
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
HEADERLESS = CLEAN.partition("\n")[2]
AS_SAVED = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": "".join(f"| {line.replace(',', ' | ')} |\n" for line in CLEAN.splitlines()),
    "spaces": SPACED,
    "aligned": "  " + SPACED.replace(" ", " \t  ").replace("\n", " \n  "),
    "space after commas": CLEAN.replace(",", ", "),
    "decimal commas": SEMICOLONS,
    "spaced decimal commas": SPACED.replace(".", ","),
    "quoted decimal commas": '"'
    + SEMICOLONS.strip().replace(";", '","').replace("\n", '"\n"')
    + '"',
    "separator line": "sep=;\n" + SEMICOLONS,
    "commented header": "# Made with care\n# id z abs_mag\n# ---\n" + SPACED.partition("\n")[2],
    "commented CSV header": "#" + CLEAN,
    "comments": "# z is the redshift\n" + CLEAN.replace("\n2", "\n#9,0.7,-20\n  # why, oh, why\n2"),
    "comment at a line's end": SPACED.replace("-21", "-21  # bright"),
    "a comment mark in quotes": SPACED.replace("\n1", '\n"Gal # 1"'),
    "blank rows": "\n,,\n" + CLEAN.replace("\n2", "\n\n,,\n  \n2") + "\n\n",
    "upper case": CLEAN.upper(),
    "units in the header": CLEAN.replace("z,abs_mag", "Redshift,Abs Mag [mag]"),
    "units row": CLEAN.replace("\n1", "\n-,-,mag\n1"),
    "title": "Galaxies with z below 2\nVersion 3\n\n" + CLEAN,
    "padded title": "Survey,2024,\nSecond release,,\n" + CLEAN,
    "title above spaced text": "My z catalogue v2\n" + SPACED,
    "trailing separators": "id,z,abs_mag\n" + HEADERLESS.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("mag", "mag,"),
    "joined files": CLEAN.replace("\n3", "\nid,z,abs_mag\n3"),
    "Fortran and typeset numbers": CLEAN.replace("0.5", "5.0D-01").replace("-21", "−21"),
    "Latin-1 names": CLEAN.replace("\n1", "\nAndrómeda").encode("latin-1"),
    "joined files with byte-order marks": "\ufeff"
    + CLEAN.replace("\n3", "\n\ufeffid,z,abs_mag\n3"),
    "several trailing separators": "id,z,abs_mag\n" + HEADERLESS.replace("\n", ",,,\n"),
    "space before quotes": CLEAN.replace("\n1,", '\n1, "').replace(",-20.25", '", "-20.25"'),
    "title with a column's name": "Redshift survey one\n" + SPACED,
    "commented units": "# " + SPACED.replace("\n1", "\n# - - mag\n1"),
    "VizieR": "#Column\tz\t(F5.3)\n\n"
    + CLEAN.replace("\n1", "\n10+3, ,mag\n--,-----,------\n1").replace(",", "\t")
    + "4\t     \t-20\n",
    "TOPCAT's borders": "+--+--+--+\n"
    + "".join(f"| {line.replace(',', ' | ')} |\n+--+--+--+\n" for line in CLEAN.splitlines()),
    "padded missing values": CLEAN + "4, Null ,-20\n5,0.3,  \n",
    "missing values": CLEAN + "4,\\N,-20\n5,null,-20\n6,0.3,--\n#N/A,#DIV/0!,\n",
}


@pytest.mark.parametrize("text", AS_SAVED.values(), ids=AS_SAVED)
@pytest.mark.parametrize("batch_bytes", [5, contents.BATCH_BYTES])
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, monkeypatch, text, batch_bytes):
    monkeypatch.setattr(contents, "BATCH_BYTES", batch_bytes)
    galaxies = read(text, needs=["abs_mag"])
    assert galaxies.z.tolist() == [0.125, 0.5, 1.5]
    assert galaxies.columns["abs_mag"].tolist() == [-21, -20.25, -19.5]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("z\n0,5\n1,25\n", {}),
        ("0,5\n1,25\n", {"z": 0}),
        ("1;0,5\n2;1,25\n", {"z": 1}),
        ("z 0.5 null\nz 1.25 3\n", {"z": 1}),
        ("name,z\nNGC 12,0.5\nNGC 13,1.25\n", {}),
        ('name z\n"NGC 12" 0.5\n"NGC 13" 1.25\n', {}),
        ('z,note\n0.5,"two\nlines"\n1.25,b\n', {}),
        ("# My catalogue\n0.5, 1\n1.25, 2\n", {"z": 0}),
        ("a | NA | 0,5\nb | NA | 1,25\n", {"z": 2}),
        (
            "DR 7.2 galaxies\nid\tra\tz\n0\t1.5\t0.5\n1\t1.5\t1.25\n"
            + "2\t1.5\t0\n" * 30
            + "3\t1.5\t\n",
            {},
        ),
        ("z,2020\n0.5,1\n1.25,2\n", {}),
        ("Catalogue\nzed\n0.5\n1.25\n", {"z": "ZED"}),
        ("id,z\n" + "1,\n" * 100 + "2,0.5\n3,1.25\n", {}),
        ("z\n" + "NaN\n" * 100 + "0.5\n1.25\n", {}),
        ("id;z\n" + "1;0\n" * 100 + "2;0,5\n3;1,25\n", {}),
    ],
)
def test_awkward_layouts_keep_every_row(read, text, columns):
    assert read(text, columns=columns).z.tolist() == [0.5, 1.25]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "# end\n4,0.2\n", "line 6 has 2 fields where 3"),
        (CLEAN + "4,0,2,-20\n", "line 5 has 4 fields where 3"),
        ("z,n\n0.1,1\n0.2,2\n1,25,\n", "line 4 has 3 fields where 2"),
        ("# 1 ID number\n# 2 A radius\n# 3 Z_PHOT estimate\n1 2.5 0.1\n", "no header"),
        ("z\n0.5\n1_0\n", "line 3 has '1_0'"),
        ('z,n\n0.1,"a\nb"\n0.2,far\n\n# c\nfar,d\nnear,e\n', "line 7 has 'far'"),
        ('z,n\n0.1,a\n0.2,"\n0.3,"\n0.4,b\n', "line 3 opens a quotation mark"),
        (CLEAN.replace("0.5", "about 0.5"), "line 2 has 'about 0.5' in column 'z'"),
        ("z\n~0.5\n0.6\n0.7\n", "line 2 has '~0.5'"),
        (SEMICOLONS + "4;1.234;-20\n", "line 5 has '1.234'.*like 0,25"),
        ("z abs_mag\n1 0.5 -20\n2 0.6 -21\n", "line 2 has 3 fields where 2"),
        ('z,note\n0.1,a\n0.2,"b\n0.3,c\n', "line 3 opens a quotation mark"),
        (HEADERLESS, "no header: give a number from 0 to 2"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        ("z,2020\n", "no header"),
        ("id,z\n", "no rows of numbers"),
        ("", "no rows of numbers"),
    ],
)
@pytest.mark.parametrize("batch_bytes", [20, contents.BATCH_BYTES])
def test_a_doubtful_file_is_refused_with_the_cause(read, monkeypatch, text, message, batch_bytes):
    monkeypatch.setattr(contents, "BATCH_BYTES", batch_bytes)
    with pytest.raises(InputError, match=f"galaxies.csv: .*{message}"):
        read(text)


def test_a_short_first_row_is_not_taken_for_a_title(read):
    with pytest.raises(InputError, match="line 1 has 2 fields where 3"):
        read("1 0.1\n2 0.2 -21\n3 0.3 -21\n", columns={"z": 1})


def test_text_that_spells_a_missing_number_can_still_be_filtered_on(read):
    assert read("z,bar\n0.1,None\n0.2,weak\n", where={"bar": "none"}).z.tolist() == [0.1]


def test_a_column_that_is_not_needed_may_hold_anything(read):
    assert len(read(CLEAN.replace("-21", "faint"))) == 3
