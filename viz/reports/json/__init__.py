"""The types of each command's JSON, and the functions that fill them in.

Programs depend on the fields: add fields freely, and rename or remove none. The comment after a field is its line in
docs/json.md, which `make golden` writes.
"""
