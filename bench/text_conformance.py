"""Check entity extraction against twitter-text's conformance cases (Twitter, Inc.; Apache-2.0).

python bench/text_conformance.py path/to/extract.yml
"""

import sys
from pathlib import Path

import yaml

from feedloom.rules.text import Entities, entities

GROUPS = {
    "hashtags": ["hashtags", "hashtags_from_astral", "hashtags_with_indices"],
    "mentions": ["mentions", "mentions_with_indices"],
    "links": ["urls", "urls_with_indices", "urls_with_directional_markers", "tco_urls_with_params"],
}


def passes(kind, case):
    text, expected = case["text"], case["expected"]
    found = getattr(entities(text) or Entities(), kind)
    if expected and isinstance(expected[0], dict):
        return [[each.start, each.end] for each in found] == [each["indices"] for each in expected]
    return [text[each.start + (kind != "links") : each.end] for each in found] == expected


if __name__ == "__main__":
    tests = yaml.safe_load(Path(sys.argv[1]).read_text())["tests"]
    for kind, groups in GROUPS.items():
        cases = [case for group in groups for case in tests[group]]
        failed = [case for case in cases if not passes(kind, case)]
        print(f"{kind}: {len(cases) - len(failed)} of {len(cases)}")
        for case in failed:
            print("  differs:", case["description"])
