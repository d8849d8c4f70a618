"""What only the embedded search index has to deal with."""

import pytest
from structlog.testing import capture_logs

from feedloom.backends.tantivy import TantivyIndex
from feedloom.model.errors import Unavailable
from feedloom.model.search import Match, Span
from tests.site import run


def test_damage_is_named_in_the_log_and_not_to_the_caller(tmp_path, cleanup):
    index = TantivyIndex(tmp_path)
    cleanup.callback(lambda: run(index.close()))
    run(index.identity())
    next(tmp_path.glob("posts-*/meta.json")).write_text("")
    with capture_logs() as logged, pytest.raises(Unavailable) as refusal:
        run(index.newest("posts", Match(), Span(), 10))
    assert any("meta.json" in line.get("error", "") for line in logged)
    assert "meta.json" not in str(refusal.value)
