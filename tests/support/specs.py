"""Small OpenAPI specs for the tests of their reader."""

import json

from shaketable.openapi.spec.reading import read_api


def spec(paths, version="3.1.0", **keys):
    return {"swagger" if version == "2.0" else "openapi": version, "paths": paths, **keys}


def posting(schema, name="make"):
    """A path item whose one operation takes a JSON body."""
    return {"post": {"operationId": name, "requestBody": {"content": {"application/json": {"schema": schema}}}}}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def read(folder, content, **options):
    return read_api(save(folder / ("api.yaml" if isinstance(content, str) else "api.json"), content), **options)
