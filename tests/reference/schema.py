"""What a JSON Schema finds wrong with each of some YAML texts."""

import json
import sys

from jsonschema import Draft7Validator
from ruamel.yaml import YAML

given = json.load(sys.stdin)
Draft7Validator.check_schema(given["schema"])
validator = Draft7Validator(given["schema"])
documents = [YAML(typ="safe").load(text) for text in given["texts"]]
json.dump([[error.message for error in validator.iter_errors(document)] for document in documents], sys.stdout)
