"""Records whose JSON Schema describes each field by the docstring under it."""

import ast
import inspect
import itertools
from typing import Any

from pydantic import BaseModel, ConfigDict, GetJsonSchemaHandler


class Described(BaseModel):
    # Pydantic's `use_attribute_docstrings` would parse the source at every start.
    model_config = ConfigDict(defer_build=True)

    @classmethod
    def __get_pydantic_json_schema__(cls, core: Any, handler: GetJsonSchemaHandler) -> Any:
        fields = handler.resolve_ref_schema(schema := handler(core))["properties"]
        for kind in cls.__mro__[: cls.__mro__.index(Described)]:
            for name, meaning in field_docstrings(kind).items():
                fields[name].setdefault("description", meaning)
        return schema


def field_docstrings(kind: type) -> dict[str, str]:
    """Of the fields that the class itself declares."""
    definition: Any = ast.parse(inspect.getsource(kind)).body[0]
    return {
        ast.unparse(field.target): inspect.cleandoc(ast.literal_eval(under.value))
        for field, under in itertools.pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(under, ast.Expr)
    }
