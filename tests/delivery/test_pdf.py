import re

import pytest
from outside import pdf_text

from nightrun.formats.pdf import write_pdf
from nightrun.model import limits
from nightrun.model.errors import Refused


def test_columns_stay_aligned_in_every_script_and_a_lacking_character_is_named():
    names = ["Müller", "Ελένη", "Жуков", "Jose\u0301", "12 €"]
    lines = [f"{name}\t\t|end" for name in names] + [
        "東京\t\t|end",
        "plain           |end",
        "\uff21" * 8 + "|end",
    ]
    pdf = write_pdf("\n".join(lines).encode() + b"\n\xff\t\t|end", "list")
    rights = re.findall(r'xMax="([\d.]+)"[^>]*>[^<]*\|end', pdf_text(pdf, "-bbox"))
    assert (len(rights), len(set(rights))) == (9, 1)
    page, key, _ = pdf_text(pdf).split("\f")
    assert all(word in page for word in ("Müller", "Ελένη", "Жуков", "José", "€", "see the last page"))
    assert all(word in key for word in ("U+6771", "U+4EAC", "the byte FF"))


def test_form_feeds_and_full_pages_begin_a_page_and_no_line_is_lost():
    numbers = [f"n{number}" for number in range(100)]
    pages = pdf_text(write_pdf(("\fone\n\ftwo\f" + "\r\n".join(numbers) + "\n\f").encode(), "t")).split("\f")[
        :-1
    ]
    assert [page.split()[0] for page in pages[:3]] == ["one", "two", "n0"]
    assert pages[-1].split()[-1] == "4/4"
    assert re.findall(r"n\d+", "".join(pages)) == numbers


def test_a_wide_line_is_not_cut_off_and_too_much_is_refused(monkeypatch):
    assert pdf_text(write_pdf(b"x" * 1000, "t")).count("x") == 1000
    monkeypatch.setattr(limits, "PDF_PAGES", 2)
    with pytest.raises(Refused, match="at most 2 pages"):
        write_pdf(b"a\fb\fc", "t")
