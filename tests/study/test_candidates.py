"""A sheet of candidates gives the clean table's space, or a message that names the cause."""

import io

import pandas as pd
import pytest

import additive_bo as abo
from additive_bo.space.description import describe
from tests.study.test_tables import through_csv, through_xlsx

CLEAN = pd.DataFrame({"solvent": ["THF", "DMF", "DMF"], "T": [25, 40, 60], "c": [0.1, 0.25, 0.1]})


def read(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


@pytest.mark.parametrize(
    "table",
    [
        through_csv(CLEAN),
        through_csv(through_csv(CLEAN.set_axis([3, 8, 9]))),
        through_xlsx(CLEAN),
        through_xlsx(CLEAN, startcol=2, index=False),
        read("solvent, T ,c,\nTHF, 25,0.1,\n DMF ,40,0.25,\nDMF,60,0.1,\n"),
        CLEAN.convert_dtypes(),
    ],
)
def test_an_untidy_sheet_is_the_clean_one(table):
    assert describe(abo.Study(table).space) == describe(abo.Study(CLEAN).space)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (through_xlsx(pd.DataFrame({"T": ["rt", 40, 60]})), "column 'T' has 'rt', as text among"),
        (read("T\nrt\n40\n"), "column 'T' has 'rt', as text among"),
        (read("cat\n1%\n2.5%\n5%\n"), "column 'cat' has '1%', as a number that is written as text"),
        (read("time\n30 min\n1 h\n"), "column 'time' has '30 min'"),
        (read('c\n"0,1"\n"0,25"\n'), "column 'c' has '0,1'"),
        (read("s;T;c\nTHF;25;0,1\nDMF;40;0,25\n"), "separated by semicolons"),
        (read("s\tT\nTHF\t25\n"), "separated by tabs"),
        (read("Plate 1,,\n" + CLEAN.to_csv(index=False)), "column 2, 'Unnamed: 1', has no name"),
        (read("Plate 1\n" + CLEAN.to_csv(index=False)), "the only column is 'Plate 1'"),
        (through_xlsx(CLEAN, startrow=1, index=False), "has no name"),
        (read("s,T\n-,°C\nTHF,25\nDMF,40\n"), "row 0, column 'T' has '°C'"),
        (read("s,T\nname,°C\nTHF,25\n", header=[0, 1]), "the header has 2 rows"),
        (read(CLEAN.to_csv(index=False, header=False)), "the header is missing"),
        (read("s,b\nTHF,x\ns,b\nDMF,y\n"), "row 1, column 's' repeats the header"),
        (read("s\nDMF\nTHF\nDMF.\n"), "an earlier row has 'DMF'"),
        (read("s\né\ne\u0301\n"), "an earlier row has 'é'"),
        (read("T,T\n1,2\n3,4\n"), "two columns 'T'"),
        (read("s,T\nTHF,25\nDMF,40\nTotal,65\n"), "the row of totals"),
        (read("c\n5 mg/mL\n10 mg/mL\n"), "column 'c' has '5 mg/mL'"),
        (read("F\n5 kN\n10 kN\n"), "column 'F' has '5 kN'"),
        (read("u\n3 furlongs\n4 furlongs\n"), "column 'u' has '3 furlongs'"),
        (read("T\n–78\n25\n"), "column 'T' has '–78'"),
        (read("s\nTHF\n#REF!\n"), "the spreadsheet's error '#REF!'"),
        (read("s,T\nLiCl,25\nNone,40\n"), "keep_default_na=False"),
        (read(CLEAN.to_csv(index=False), sep=";"), "separated by commas"),
        (read(CLEAN.to_csv(index=False, sep=" ")), "separated by spaces"),
        (CLEAN.set_index("solvent"), "repeats its values"),
        (CLEAN.assign(**{"Run No": [7, 2, 4]}), "'Run No' numbers the rows"),
        (CLEAN.reset_index(), "'index' numbers the rows"),
        (pd.DataFrame({"day": pd.date_range("2020-01-01", periods=3)}), "'day' holds dates"),
        (read("s,T\nTHF,25\n,40\nDMF,\n"), "row 1, column 's' is empty"),
    ],
)
def test_a_misread_sheet_is_refused_by_its_cause(table, message):
    with pytest.raises(ValueError, match=message):
        abo.Study(table)


def test_labels_that_look_like_numbers_stay_labels():
    labels = {"a": ["1a", "2a", "3b", "4"], "b": ["2-MeTHF", "1,4-dioxane", "L1", "sum of two"]}
    table = pd.DataFrame(labels | {"c": pd.Categorical(["rt", "40", "60", "5%"])})
    parameters = abo.Study(table).space.parameters
    assert {name: p.choices for name, p in parameters.items()} == table.to_dict("list")
