"""Mesh and view options as users give them: to the library, in a URL or as flags.

An option is defined once, as a field of `MeshOptions` or `ViewOptions`.
"""

import typing
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from chunkserve.lod.view import ViewOptions
from chunkserve.voxels.faces import MeshOptions

MeshFormat = Literal["glb", "json", "quads"]


def _model_of(options: type[MeshOptions | ViewOptions]) -> type[BaseModel]:
    hints = typing.get_type_hints(options, include_extras=True)
    fields: dict[str, Any] = {name: (hint, options._field_defaults[name]) for name, hint in hints.items()}
    return create_model(options.__name__, __config__=ConfigDict(extra="forbid"), **fields)


if typing.TYPE_CHECKING:

    class _MeshFields(BaseModel): ...

    class _ViewFields(BaseModel): ...

else:
    _MeshFields, _ViewFields = _model_of(MeshOptions), _model_of(ViewOptions)


class MeshChoices(_MeshFields):
    """The checked options of a request for one mesh."""

    def mesh_options(self) -> MeshOptions:
        return MeshOptions._make(getattr(self, name) for name in MeshOptions._fields)


class ViewChoices(_ViewFields, MeshChoices):
    """The checked options of a request for a view, which include those of its meshes."""

    empty: bool = Field(False, description="Include regions that have no face.")

    def view_options(self) -> ViewOptions:
        options = ViewOptions._make(getattr(self, name) for name in ViewOptions._fields)
        options.check()
        return options
