"""The OpenAPI spec: Litestar's own, with what the gateway adds to every route."""

from typing import Any

from litestar import Router, get
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import OpenAPIRenderPlugin
from litestar.routes import HTTPRoute
from msgspec.json import schema_components

from feedloom import __version__
from feedloom.api import shapes
from feedloom.api.admission import GUARDED, OPEN
from feedloom.api.call import Call
from feedloom.api.problems import MEDIA_TYPE
from feedloom.api.web import CLIENT, DOCS_POLICY


class _Page(OpenAPIRenderPlugin):
    """Litestar's own pages load from outside hosts, and show the spec without what `get_spec` adds."""

    def render(self, request: object, openapi_schema: object) -> bytes:
        return (CLIENT / "docs.html").read_bytes()


CONFIG = OpenAPIConfig(
    title="Feedloom",
    version=__version__,
    openapi_router=Router(
        "/docs", route_handlers=[], include_in_schema=False, response_headers={"Content-Security-Policy": DOCS_POLICY}
    ),
    render_plugins=[_Page(path="/")],
    use_handler_docstrings=True,
    operation_id_creator=lambda handler, *_: handler.handler_name,
)

_ACT_AS = {"name": "Act-As", "description": "With the admin key: the userId or @handle to act for"}
_KEY = {"name": "Idempotency-Key", "description": "For 24 hours, a repeat with this key returns the first result"}


@get("/openapi.json", include_in_schema=False, media_type="application/json")
async def get_spec(request: Call) -> dict[str, Any]:
    spec = request.app.openapi_schema.to_schema()
    (problem,), schemas = schema_components([shapes.Problem], ref_template="#/components/schemas/{name}")
    spec["components"]["schemas"] |= schemas
    for schema in spec["components"]["schemas"].values():
        for field in schema.get("properties", {}).values():
            field.pop("default", None)  # generators of clients would make such a field required
    spec["components"]["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
    failure = {"description": "What went wrong, and with which field", "content": {MEDIA_TYPE: {"schema": problem}}}
    creating = {
        handler.handler_name
        for route in request.app.routes
        if isinstance(route, HTTPRoute)
        for handler in route.route_handlers
        if handler.opt.get("creates")
    }
    for path, operations in spec["paths"].items():
        for method, operation in operations.items():
            operation["responses"].pop("400", None)
            operation["responses"] |= {"4XX": failure, "5XX": failure}
            if path.startswith(GUARDED):
                operation["security"] = [{"bearer": []}, *([{}] if (method.upper(), path) in OPEN else [])]
                headers = [_ACT_AS, _KEY] if operation["operationId"] in creating else [_ACT_AS]
                parameters = operation.setdefault("parameters", [])
                parameters += [{**header, "in": "header", "schema": {"type": "string"}} for header in headers]
    return spec
