"""The routes, and the pages."""

from pathlib import Path

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from ...schemas import api
from ...schemas.errors import HustingsError, QueryError, StoreError
from . import downloads, editing, posting, routes
from .access import Guard, Tokens
from .queries import Queries

STATIC = Path(__file__).with_name("static")


# /docs shows this, a paragraph at a time.
ABOUT = """\
Tokens. If the server has any, send one as `Authorization: Bearer TOKEN`. The viewer's token reads \
figures. The editor's may also post, edit, make embeds and read kept text. Without tokens, only \
this machine is served, as an editor.

Errors. Each is `{{"detail": "the cause and the remedy"}}`. 401: the token is missing or wrong. \
403: it only views, or the request came from another site. 409: the server was not started in a \
way that allows this. 413: the body is too large. 422: a parameter is unknown or wrong, or the \
body cannot be read. 503: the run has stopped.

Limits. A body may have {megabytes:g} MB, and a text to score 100,000 characters. A period has \
about 100 windows or fewer. Nothing is said of fewer than ten people. Figures are refreshed at \
most once a second, and those of a past period once a minute. Times are ISO 8601, in UTC.
"""


def application(queries: Queries, tokens: Tokens) -> FastAPI:
    settings = queries.settings.server
    app = FastAPI(
        title="Hustings",
        version="1",
        summary="The topics of an election's posts, and the leanings of their authors.",
        description=ABOUT.format(megabytes=settings.max_body_mb),
        docs_url=None,  # FastAPI's own pages load their scripts from another host
        redoc_url=None,
        responses={"4XX": {"model": api.Problem}, 503: {"model": api.Problem}},
    )
    app.state.queries, app.state.tokens = queries, tokens
    app.add_middleware(Guard, tokens=tokens, settings=settings)
    app.add_exception_handler(HustingsError, _explained)
    app.add_exception_handler(RequestValidationError, _invalid)

    # `Guard` checks the token; this only tells OpenAPI of it.
    documented = [Depends(HTTPBearer(auto_error=False))] if tokens.required else []
    for module in (routes, downloads, editing, posting):
        app.include_router(module.router, prefix="/api", dependencies=documented)
    app.include_router(routes.operations)

    @app.get("/", include_in_schema=False)
    @app.get("/embed", include_in_schema=False)
    async def dashboard() -> FileResponse:
        return FileResponse(STATIC / "index.html")

    @app.get("/docs", include_in_schema=False)
    async def reference() -> FileResponse:
        return FileResponse(STATIC / "reference.html")

    app.mount("/static", StaticFiles(directory=STATIC, follow_symlink=True))
    return app


def _explained(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, QueryError):
        fault = {"start": error.start, "end": error.end}
        return JSONResponse({"detail": error.problem, "fault": fault}, 422)
    return JSONResponse({"detail": str(error)}, 503 if isinstance(error, StoreError) else 422)


def _invalid(_: Request, error: Exception) -> JSONResponse:
    assert isinstance(error, RequestValidationError)
    problems = []
    for problem in error.errors():
        unknown = problem["type"] == "extra_forbidden"
        fault = "there is no such parameter" if unknown else problem["msg"]
        problems.append(f"{problem['loc'][-1]}: {fault.removeprefix('Value error, ').rstrip('.')}")
    return JSONResponse({"detail": f"{'; '.join(problems)}. See /docs."}, 422)
