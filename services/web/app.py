"""The routes, and the pages."""

from pathlib import Path

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from ...schemas import api
from ...schemas.errors import HustingsError, StoreError
from . import downloads, posting, routes
from .access import Guard
from .queries import Queries

STATIC = Path(__file__).with_name("static")


def application(queries: Queries, token: str | None) -> FastAPI:
    app = FastAPI(
        title="Hustings",
        version="1",
        summary="The topics of an election's posts, and the leanings of their authors.",
        docs_url=None,  # FastAPI's own pages load their scripts from another host
        redoc_url=None,
        responses={"4XX": {"model": api.Problem}, 503: {"model": api.Problem}},
    )
    app.state.queries = queries
    app.add_middleware(
        Guard, token=token, most_bytes=int(queries.settings.server.max_body_mb * 1e6)
    )
    app.add_exception_handler(HustingsError, _explained)
    app.add_exception_handler(RequestValidationError, _invalid)

    # `Guard` checks the token; this only tells OpenAPI of it.
    documented = [Depends(HTTPBearer(auto_error=False))] if token else []
    for module in (routes, downloads, posting):
        app.include_router(module.router, prefix="/api", dependencies=documented)
    app.include_router(routes.operations)

    @app.get("/", include_in_schema=False)
    async def dashboard() -> FileResponse:
        return FileResponse(STATIC / "index.html")

    @app.get("/docs", include_in_schema=False)
    async def reference() -> FileResponse:
        return FileResponse(STATIC / "reference.html")

    app.mount("/static", StaticFiles(directory=STATIC, follow_symlink=True))
    return app


def _explained(_: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 503 if isinstance(error, StoreError) else 422)


def _invalid(_: Request, error: Exception) -> JSONResponse:
    assert isinstance(error, RequestValidationError)
    problems = (f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors())
    return JSONResponse({"detail": f"{'; '.join(problems)}. See /docs."}, 422)
