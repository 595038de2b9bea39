from tests.store.inspected_parts import PIT, Inspection

RECENT = "period=week"


def test_the_screen_shows_a_report_and_gives_its_files(context, operator):
    assert "No production is recorded" in operator.get("/reports").text
    line = Inspection(context)
    line.run(), line.run(), line.run(), line.run(PIT), line.run(PIT, purpose="master")
    html = operator.get(f"/reports?{RECENT}&recipe=plate").text
    assert "<dd>75.00%</dd>" in html and "data:image/jpeg" in html
    assert f'href="/reports/file.csv?{RECENT}&amp;recipe=plate"' in html
    sheet, file = (operator.get(f"/reports/file.{ending}?{RECENT}") for ending in ("csv", "html"))
    assert b"plate,4,3,1,0,0.75," in sheet.data and "<dd>75.00%</dd>" in file.text
    assert all(each.headers["Content-Disposition"].startswith("attachment") for each in (sheet, file))


def test_a_wrong_choice_gets_an_answer(operator):
    for query in ("period=soon", "day=x", "shift=<b>", "since=2001-01-01", "until=2025-01-01", "recipe=<b>"):
        answer = operator.get(f"/reports?{query}")
        assert answer.status_code == 409 and "<b>" not in answer.text, query


def test_a_misspelt_class_is_refused_and_one_that_never_occurred_is_not(context, operator):
    Inspection(context).run(PIT)
    answer = operator.get("/reports?kind=pti")
    assert answer.status_code == 409 and "The records have: pit" in answer.text
    assert operator.get("/reports?kind=burr").status_code == 200
