"""The version of the package, and of the JSON that it writes."""

VERSION = "0.1.0"
JSON_FORMAT = 1
