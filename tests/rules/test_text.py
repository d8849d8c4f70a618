import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedloom.rules.text import Entities, entities, post_length

PIECES = ["#", "@", "＃", "a", "é", "_", "1", " ", ".", "/", "(", ")", "http://", "example.com", "熱", "\u200c", "🇩"]
texts = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=30).map("".join)


@pytest.mark.parametrize(
    ("text", "tags"),
    [
        ("#one, (#two) and#not #3 #4u", ["one", "two", "4u"]),
        ("#نرم\u200cافزار #ප්\u200dරවෘත්ති", ["نرم\u200cافزار", "ප්\u200dරවෘත්ති"]),
        ("晴れ。＃東京タワー！", ["東京タワー"]),
        ("see https://example.com/page#part &#39; #️⃣", []),
    ],
)
def test_hashtags(text, tags):
    assert [each.tag for each in (entities(text) or Entities()).hashtags] == tags


@pytest.mark.parametrize(
    ("text", "handles"),
    [
        ("@ada, hi @Bo_2's", ["ada", "Bo_2"]),
        ("ada@example.com @ada@example.com @josé https://example.com/@ada", []),
        (f"@{'a' * 64} @{'b' * 65}", ["a" * 64]),
    ],
)
def test_mentions(text, handles):
    assert [each.handle for each in (entities(text) or Entities()).mentions] == handles


@pytest.mark.parametrize(
    ("text", "urls"),
    [
        ("(see https://example.com/a_(b)).", ["https://example.com/a_(b)"]),
        ("example.org, www.example.museum/x!", ["https://example.org", "https://www.example.museum/x"]),
        ('<a href="http://example.com/x">', ["http://example.com/x"]),
        ("setup.py is late.so javascript:alert(1) ada@example.com", []),
    ],
)
def test_links(text, urls):
    assert [each.url for each in (entities(text) or Entities()).links] == urls


@given(texts)
def test_offsets_mark_the_entities_and_never_overlap(text):
    found = entities(text) or Entities()
    assert all(text[each.start + 1 : each.end] == each.tag for each in found.hashtags)
    assert all(text[each.start + 1 : each.end] == each.handle for each in found.mentions)
    assert all(each.url.endswith(text[each.start : each.end]) for each in found.links)
    spans = sorted((each.start, each.end) for each in found.hashtags + found.mentions + found.links)
    edges = [edge for span in spans for edge in span]
    assert edges == sorted(edges)


@given(st.lists(st.sampled_from(["a", "e\u0301", "熱", "🇧🇷", "👩\u200d👩\u200d👧", "👍🏽", "\r\n", "กั"]), max_size=200))
def test_length_counts_what_a_person_sees(characters):
    assert post_length("".join(characters)) == len(characters)


def test_a_link_counts_23_unless_it_is_absurd():
    assert post_length("go a.com") == post_length("go https://example.com/" + "x" * 500) == 26
    assert post_length("https://example.com/" + "x" * 3000) == 3020
