"""The keywords that editors complete are the flags."""

import ast

import keywords


def test_the_typed_keywords_are_in_step_with_the_flags():
    written, wanted = (ast.dump(ast.parse(text)) for text in (keywords.TARGET.read_text(), keywords.source()))
    assert written == wanted, "mlsgd/_keywords.py is stale. Run: make keywords"
