"""The generated descriptions of the adapter protocol. tests/test_surface.py fails when the files drift from them."""

import json
import re

import jsonschema
import pytest
import wire
from outside import ROOT, npm_package

from hubbub import schemas

FILES = {path.stem: json.loads(text) for path, text in wire.generated().items()}
EXAMPLES = re.findall(r"^```json (\w+)\n(.*?)^```", (ROOT / "docs/adapters.md").read_text("utf-8"), re.S | re.M)


def test_the_asyncapi_document_fits_the_official_schema_and_its_references_lead_somewhere():
    official = json.loads((npm_package("@asyncapi/specs") / "schemas/3.0.0-without-$id.json").read_bytes())
    validator = jsonschema.Draft7Validator(official)
    validator.validate(document := FILES["asyncapi"])
    assert not validator.is_valid(document | {"operations": {"in": {"action": "shout"}}})
    for reference in re.findall(r'"\$ref": "#/(.*?)"', json.dumps(document)):
        target = document
        for key in reference.split("/"):
            target = target[key]
        assert target


def test_no_schema_is_left_over():
    assert {path.stem for path in (wire.SCHEMAS / "json").iterdir()} <= {event.__name__ for event in wire.EVENTS}


@pytest.mark.parametrize("event", wire.EVENTS, ids=lambda event: event.__name__)
def test_each_event_has_a_documented_example_that_its_schema_and_hubbub_both_take(event):
    examples = [text for name, text in EXAMPLES if name == event.__name__]
    assert examples
    for text in examples:
        jsonschema.validate(json.loads(text), FILES[event.__name__])
        written = schemas.encode(schemas.decode(text.encode(), event))
        jsonschema.validate(json.loads(written), FILES[event.__name__])
