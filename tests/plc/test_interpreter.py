"""The comparison is worth only as much as the interpreter is right and strict."""

import pytest

from tests.plc.interpreter import Source, StError


def run(body):
    unit = Source(f"""
        FUNCTION_BLOCK Sample
        VAR_INPUT given : INT; END_VAR
        VAR i, n : INT; u : UINT; w : WORD; b : BOOL; a : ARRAY[1..2] OF INT; END_VAR
        {body}
        END_FUNCTION_BLOCK
    """).units["Sample"]
    variables = unit.instance()
    unit.body(variables)
    return variables["n"]


@pytest.mark.parametrize(
    ("body", "n"),
    [
        ("n := 7; n := n - 2 - n MOD 4 * 2;", -1),
        ("IF TRUE OR b AND b THEN n := 1; END_IF;", 1),
        ("IF NOT b AND b THEN n := 1; ELSIF b THEN n := 2; ELSE n := 3; END_IF;", 3),
        ("FOR i := 1 TO 9 DO IF i > 3 THEN EXIT; END_IF; n := n + i; END_FOR; n := n * 2;", 12),
        ("FOR i := 0 TO n - 1 DO n := 5; END_FOR;", 0),
        ("n := SEL(TRUE, INT#1, 16#10);", 16),
    ],
)
def test_it_computes_as_the_standard_says(body, n):
    assert run(body) == n


@pytest.mark.parametrize(
    "body",
    [
        "n := u;",
        "w := 1;",
        "w := w + w;",
        "u := 65536;",
        "u := u - 1;",
        "u := 40000; n := UINT_TO_INT(u);",
        "b := FALSE AND (a[n] = 0);",
        "IF n THEN n := 1; END_IF;",
        "given := 1;",
        "missing := 1;",
        "FOR i := 1 TO 2 DO i := 2; END_FOR;",
        "WHILE TRUE DO n := 1; END_WHILE;",
        "n := ABS(n);",
    ],
)
def test_it_refuses_what_is_wrong_or_not_portable(body):
    with pytest.raises(StError):
        run(body)
