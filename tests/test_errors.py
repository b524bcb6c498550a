from driftloop.errors import nearest, redact


def test_passwords_in_urls_and_connection_strings_are_masked():
    text = "at postgresql://me:hunter@2@db/x and host=db password=hunter2"
    assert redact(text) == "at postgresql://me:***@db/x and host=db password=***"


def test_a_close_name_is_suggested_and_otherwise_the_first_choices_are_listed():
    assert nearest("Windwo", ["name", "window"]) == "Did you mean 'window'?"
    assert nearest("x", ["name", "window"]) == "Choose from: name, window."
    assert nearest("x", map(str, range(40))).endswith("28, 29, ....")


def test_an_error_that_quotes_a_row_loses_its_contact_details_but_not_its_address():
    message = "mysql://ada@db.example.com:3306 at 127.0.0.1 cannot cast 'jane@example.com' or '078-05-1120'"
    assert redact(message) == "mysql://ada@db.example.com:3306 at 127.0.0.1 cannot cast '***' or '***'"
