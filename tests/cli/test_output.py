import json

from driftloop.cli.output import print_rows
from tests.support import day


def test_json_is_valid_for_any_number_of_rows(capsys):
    for count in range(3):
        print_rows([{"at": day(0)}] * count, ["at"], "json")
        assert json.loads(capsys.readouterr().out) == [{"at": "2025-01-06T00:00:00Z"}] * count


def test_csv_defuses_formulas_but_not_negative_numbers(capsys):
    print_rows([{"text": " =1+1", "number": -1.5}], ["text", "number"], "csv")
    assert capsys.readouterr().out == "text,number\n' =1+1,-1.5\n"


def test_a_table_shows_markup_as_text_and_no_control_codes(capsys):
    print_rows([{"name": "[red]a\x1b[2J"}], ["name"], "table")
    assert capsys.readouterr().out.split() == ["name", "[red]a?[2J"]
