"""Regular expressions for values that identify a person, wherever in a text they stand. docs/privacy.md lists them."""

import re

_START, _END = r"(?<![\w.])", r"(?!\w|\.\d)"  # so that no part of a longer number, or of a decimal, matches

EMAIL = r"(?<![\w+%])\w[\w.+%'-]{0,63}(?:@|%40)(?:[\w-]+\.)+[^\W\d_]{2,}"
_PHONE = (
    r"\+\d(?:[ ().-]{0,2}\d){8,14}",  # international
    r"(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}",  # North American
    r"(?!\d\d[./-]\d\d[./-](?:19|20)\d\d\b)\(?0[1-9]\d{0,3}\)?[ ./-]\d(?:[ .-]?\d){5,8}",  # with a trunk 0, and no date
)
_CARD = (r"\d{4}(?:[ -]\d{4}){3}", r"\d{4}[ -]\d{6}[ -]\d{4,5}", r"[3-6]\d{14,15}")
_IBAN = (r"[A-Za-z]{2}\d\d ?[A-Za-z\d]{4}(?: ?\d){7}(?: ?[A-Z\d]){0,19}",)
_SOCIAL_SECURITY = (r"\d{3}[ -]\d\d[ -]\d{4}", r"[A-Z]{2}(?: ?\d\d){3} ?[A-D]")  # of the US, and of the UK
PERSONAL_NUMBER = f"{_START}(?:{'|'.join([*_PHONE, *_CARD, *_IBAN, *_SOCIAL_SECURITY])}){_END}"
_STREET = (
    r"\b\d{1,5}[a-zA-Z]?,? (?:[\w.']+ ){1,3}"
    r"(?i:street|st|road|rd|avenue|ave|lane|ln|boulevard|blvd|terrace|crescent|(?<!wheel )drive)\b"
)
# Whatever column holds it, such a value is about a person.
CONTACT_DETAIL = re.compile(f"{EMAIL}|{PERSONAL_NUMBER}|{_STREET}")

UUID = re.compile(r"[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}")

_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
_DATE_IN_DIGITS = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d(?:\d\d){1,3}\b"
_IDS = (
    rf"{_START}{_OCTET}(?:\.{_OCTET}){{3}}{_END}",  # IPv4
    r"(?:[\da-fA-F]{1,4}:){5,7}[\da-fA-F]{1,4}|\b[\da-fA-F]{4}(?::[\da-fA-F]{1,4})*::",  # IPv6, or a MAC address
    rf"(?<![\d.])(?!{_DATE_IN_DIGITS})\d{{9,}}(?!\.?\d)",  # a phone or account number with no separators
    r"(?<![\da-fA-F.])(?=\d*[a-fA-F])[\da-fA-F]{16}",  # a digest
    r"(?<![A-Za-z\d])(?=[A-Za-z\d]{16})\d*(?:[A-Za-z]+\d+){3}",  # letters and digits mixed at random
    r"\beyJ[\w-]{8}|\b[a-z]{2,4}_(?:live_|test_)?(?=[A-Za-z]*\d)[A-Za-z\d]{14}",  # a JSON web token, or an API key
)
# Such a value may also be a version or a product's code, which its column's name tells.
ID = re.compile("|".join(_IDS))

_INTERVAL = r"\[\s*[-+\d.einf]+\s*,\s*[-+\d.einf]+\s*[\])]$"  # as pandas.cut names a bin
STRUCTURE = re.compile(rf"""\{{.*[:,="]|(?!{_INTERVAL})\[.*[,'"{{]""", re.DOTALL)  # JSON, a list or a struct as text
