"""A world for Python programs. Each call goes the way of the route that does the same."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, Field, StrictBytes

from chunkserve.errors import Problem
from chunkserve.library.arguments import Coordinates, checked, location_of
from chunkserve.library.cells import cells_to_write, read_box
from chunkserve.library.importing import ImportOptions, import_file
from chunkserve.library.rendering import render
from chunkserve.lod.regions import MAX_LEVEL, Region
from chunkserve.meshes.options import MeshChoices, MeshFormat, ViewChoices
from chunkserve.queries.models import QueryBatch, Result
from chunkserve.queries.service import QueryService
from chunkserve.resources.meshes import MeshResource, ViewResource
from chunkserve.runtime.loop import LOOP
from chunkserve.service.resource import Resource
from chunkserve.service.service import Service
from chunkserve.voxels.cell import is_air
from chunkserve.voxels.palette import Material
from chunkserve.voxels.turning import TURNS
from chunkserve.world import world as worlds
from chunkserve.world.cloning.cloning import CloneOptions, clone_world
from chunkserve.world.config.accepting import hand_edit
from chunkserve.world.config.heightmaps import with_heightmap
from chunkserve.world.config.schema import Seed, WorldOptions
from chunkserve.world.config.start_checks import check_documents
from chunkserve.world.config.texture_editing import put_textures
from chunkserve.world.data.listing import CellWithData, Reader
from chunkserve.world.edits.authors import DEFAULT_AUTHOR, AdminName, PlayerName
from chunkserve.world.edits.batch import EditBatch
from chunkserve.world.edits.draft import Draft
from chunkserve.world.edits.editor import Editor
from chunkserve.world.edits.fields import Corners, Position
from chunkserve.world.edits.importing import add_materials
from chunkserve.world.history.pages import cells_page, history_page
from chunkserve.world.history.requests import CellsRequest, Id, PageRequest, RollbackRequest
from chunkserve.world.history.rollback import Rollback
from chunkserve.world.terrain_files.reading import find_terrain, read_terrain
from chunkserve_storage.backup.archive import back_up
from chunkserve_storage.backup.places import open_place


class _Textures(BaseModel):
    files: dict[str, StrictBytes]
    materials: dict[str, Any]
    stock: bool


class _Opening(BaseModel):
    create: bool
    seed: Seed | None
    generator: str | None
    terrain: str | Path | None
    settings: dict[str, Any]
    heightmap: Path | None


class _Cloning(BaseModel):
    terrain: str | Path | None
    settings: dict[str, Any] = Field(alias="set")
    force: bool
    dry_run: bool
    same_secret: bool


class _Authored(BaseModel):
    author: PlayerName | None


class _Ban(BaseModel):
    sub: PlayerName


class _Writing(_Authored):
    origin: Position
    air: bool


class _Importing(BaseModel):
    path: Path
    at: Position | None
    turn: Annotated[int, Field(ge=0, lt=TURNS)]
    keep_palette: bool
    keep_ground: bool
    map: Path | None
    resource_pack: Path | None


class _Materials(BaseModel):
    entries: list[dict[str, Any]]


class _Entry(CellsRequest):
    id: Id


class _Rollback(RollbackRequest):
    by: AdminName


class _Mesh(MeshChoices):
    level: Annotated[int, Field(ge=0, le=MAX_LEVEL)]
    center_chunk: Position
    format: MeshFormat


class _View(ViewChoices):
    player_chunk: Position
    format: MeshFormat


def open(
    location: str | os.PathLike[str],
    *,
    create: bool = False,
    seed: int | None = None,
    generator: str | None = None,
    terrain: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    heightmap: str | os.PathLike[str] | None = None,
) -> "World":
    """Opens a folder or a store's URL, which servers and other programs may have open too.

    A new world takes `seed`, and a `generator`, the file or preset that `terrain` names, or a `heightmap`.
    `settings` are the generator's. A world that exists must agree with them.
    """
    files = {"terrain": terrain, "heightmap": heightmap}
    asked = checked(_Opening, create=create, seed=seed, generator=generator, settings=settings or {}, **files)
    file = None if asked.terrain is None else read_terrain(find_terrain(asked.terrain))
    generator = asked.generator or ("heightmap" if asked.heightmap else None)
    options = WorldOptions(asked.seed, generator, asked.settings, file=file)
    if asked.heightmap:
        options, _ = with_heightmap(options, asked.heightmap)
    return World(worlds.open_world(location_of(location), options, may_create=asked.create))


class World:
    """What `chunkserve.open` gives. Any thread may call it, and a call shows all commits before it."""

    def __init__(self, world: worlds.OpenWorld) -> None:
        self._world = world
        self._service = Service(world)
        self._editor = Editor(world)
        self._queries = QueryService(self._service)
        self._calls = threading.Condition()
        self._call_count = 0
        self._is_closed = False

    @property
    def revision(self) -> int:
        """Rises with each commit that changes the world."""
        with self._call():
            return self._world.snapshot().revision

    @property
    def palette(self) -> list[dict[str, Any]]:
        """The materials, as `/v1/world` lists them."""
        with self._call():
            return self._world.snapshot().palette.describe()

    @property
    def shapes(self) -> list[dict[str, Any]]:
        """The shapes, as `/v1/world` lists them."""
        with self._call():
            return self._world.snapshot().palette.shapes.describe()

    @property
    def bans(self) -> list[str]:
        """The banned players, in order."""
        with self._call():
            self._world.snapshot()
            return sorted(self._world.bans.subs())

    def read(self, min: Coordinates, max: Coordinates) -> NDArray[np.uint8]:
        """The cells of a box, both corners included, indexed [x, y, z, byte of the cell]."""
        box = checked(Corners, min=min, max=max).box
        with self._call():
            return self._world.read(lambda snapshot: read_box(snapshot, box))

    def data(self, min: Coordinates, max: Coordinates) -> list[CellWithData]:
        """The cells of a box that have data, as `GET /v1/data` lists them for an admin, with no pages."""
        box = checked(Corners, min=min, max=max).box
        with self._call():
            return self._world.read(
                lambda snapshot: list(Reader(snapshot, sees_private=True).cells_in_box(box))
            )

    def write(
        self, origin: Coordinates, cells: ArrayLike, *, author: str | None = None, air: bool = True
    ) -> dict[str, Any]:
        """Replaces the box that starts at the cell `origin`, in one commit.

        `cells` is shaped as `read` gives them, or holds material ids indexed [x, y, z]. Where it is masked,
        the world stays as it is. With `air=False`, it also does where `cells` has air.
        """
        asked = checked(_Writing, origin=origin, author=author, air=air)
        with self._call():
            packed, is_given = cells_to_write(
                asked.origin, cells, self._world.size, self._world.snapshot().palette
            )
            if not asked.air:
                is_given = ~is_air(packed)  # a masked cell is packed as air
            are_ids = np.ndim(cells) == 3
            return self._commit(
                lambda draft: draft.write(asked.origin, packed, is_given, any_rotation=are_ids), asked.author
            )

    def edit(
        self, ops: Sequence[Mapping[str, Any]], *, author: str | None = None, partial: bool = False
    ) -> dict[str, Any]:
        """Applies all the ops or none, and answers as `POST /v1/edits` does."""
        batch, author = checked(EditBatch, ops=ops, partial=partial), checked(_Authored, author=author).author
        with self._call():
            batch.check_limits()
            return self._commit(batch.apply, author)

    def import_file(
        self,
        path: str | os.PathLike[str],
        *,
        at: Coordinates | None = None,
        turn: int = 0,
        keep_palette: bool = False,
        keep_ground: bool = False,
        map: str | os.PathLike[str] | None = None,
        resource_pack: str | os.PathLike[str] | None = None,
    ) -> dict[str, Any]:
        """Does what `chunkserve import` does with these flags. Returns `changed` and its `report`."""
        flags = {"turn": turn, "keep_palette": keep_palette, "keep_ground": keep_ground}
        asked = checked(_Importing, path=path, at=at, map=map, resource_pack=resource_pack, **flags)
        options = ImportOptions(
            asked.at, asked.turn, asked.keep_palette, asked.keep_ground, asked.map, asked.resource_pack
        )
        with self._call():
            changed_count, report = import_file(nullcontext(self._world), asked.path, options)
        return {"changed": changed_count, "report": report}

    def add_materials(self, entries: Sequence[Mapping[str, Any]]) -> list[int]:
        """Adds palette entries in one commit, and returns their ids. One with no `id` gets a free one."""
        tables = checked(_Materials, entries=entries).entries
        materials = [(checked(Material, **{"id": 1} | table), "id" in table) for table in tables]
        with self._call():
            return add_materials(self._world, materials)

    def put_textures(
        self,
        files: Mapping[str, bytes] | None = None,
        *,
        materials: Mapping[str, str | Mapping[str, str]] | None = None,
        stock: bool = False,
    ) -> None:
        """Adds or replaces image `files` by name, and sets the `texture` of `materials`, in one commit.

        A file that is given to a material changes no other. `stock` is as in `chunkserve textures`.
        """
        asked = checked(_Textures, files=files or {}, materials=materials or {}, stock=stock)
        with self._call():
            put_textures(self._world.store, asked.files, asked.materials, stock=asked.stock)

    def history(
        self,
        *,
        after: int | None = None,
        author: str | None = None,
        since: datetime | str | None = None,
        min: Coordinates | None = None,
        max: Coordinates | None = None,
        limit: int = 100,
        newest: bool = False,
        wait: float = 0,
    ) -> dict[str, Any]:
        """Answers as `GET /v1/history` does."""
        matching = {"author": author, "since": since, "min": min, "max": max}
        asked = checked(PageRequest, after=after, limit=limit, newest=newest, wait=wait, **matching)
        with self._call():
            return LOOP.wait_for(history_page(self._world.history, asked, lambda: self._is_closed))

    def history_entry(
        self,
        id: int,
        *,
        after: int = 0,
        min: Coordinates | None = None,
        max: Coordinates | None = None,
        limit: int = 4096,
    ) -> dict[str, Any]:
        """One entry with a page of its cells, as `GET /v1/history/{id}` gives it."""
        asked = checked(_Entry, id=id, after=after, min=min, max=max, limit=limit)
        with self._call():
            return cells_page(self._world.history, asked.id, asked)

    def rollback(
        self,
        *,
        ids: Sequence[int] | None = None,
        author: str | None = None,
        since: datetime | str | None = None,
        min: Coordinates | None = None,
        max: Coordinates | None = None,
        dry_run: bool = False,
        by: str = DEFAULT_AUTHOR,
    ) -> dict[str, Any]:
        """Answers as `POST /v1/rollback` does. `by` is the author of the rollback's own entry."""
        asked = checked(
            _Rollback, ids=ids, author=author, since=since, min=min, max=max, dry_run=dry_run, by=by
        )
        with self._call(), closing(Rollback(self._world.history, asked.selection())) as rollback:
            if asked.dry_run:
                return rollback.run(lambda part: self._editor.preview(part)[0]).document()
            return rollback.run(lambda part: self._editor.commit(part, author=asked.by)).document()

    def ban(self, sub: str) -> None:
        """Makes every server refuse this player's tokens, and end their streams, within a second."""
        with self._call():
            self._world.put_ban(checked(_Ban, sub=sub).sub, is_banned=True)

    def unban(self, sub: str) -> None:
        """Lifts a ban, if there is one."""
        with self._call():
            self._world.put_ban(checked(_Ban, sub=sub).sub, is_banned=False)

    def query(self, queries: Sequence[Mapping[str, Any]]) -> list[Result]:
        """The `results` of `POST /v1/queries`."""
        batch = checked(QueryBatch, queries=queries)
        with self._call():
            return self._queries.answer_here(batch.queries)

    def mesh(
        self, level: int, center_chunk: Coordinates, *, format: MeshFormat = "glb", **options: bool
    ) -> bytes:
        """One region, with the options of `/v1/meshes`."""
        asked = checked(_Mesh, level=level, center_chunk=center_chunk, format=format, **options)
        region = Region(asked.level, *asked.center_chunk)
        return self._render(MeshResource(region, asked.mesh_options(), asked.format))

    def view(self, player_chunk: Coordinates, *, format: MeshFormat = "glb", **options: int | str) -> bytes:
        """All the meshes around a player's chunk, with the options of `/v1/lod`."""
        asked = checked(_View, player_chunk=player_chunk, format=format, **options)
        view, mesh = asked.view_options(), asked.mesh_options()
        return self._render(ViewResource(asked.player_chunk, view, mesh, asked.format, empty=asked.empty))

    def clone(
        self,
        location: str | os.PathLike[str],
        *,
        terrain: str | os.PathLike[str] | None = None,
        set: Mapping[str, Any] | None = None,
        force: bool = False,
        dry_run: bool = False,
        same_secret: bool = False,
    ) -> dict[str, Any]:
        """Copies the world to a new folder or a store's URL, as `chunkserve clone` does with these flags.

        It returns what the clone holds. If a new terrain puts builds at risk, it raises `Conflict`.
        """
        flags = {"force": force, "dry_run": dry_run, "same_secret": same_secret}
        asked = checked(_Cloning, terrain=terrain, set=set or {}, **flags)
        file = None if asked.terrain is None else read_terrain(find_terrain(asked.terrain))
        options = CloneOptions(file, asked.settings, asked.force, asked.dry_run, asked.same_secret)
        with self._call():
            self._check_hand_edit()
            return clone_world(self._world.store, location_of(location), options).document()

    def backup(self, place: str | os.PathLike[str]) -> dict[str, Any]:
        """Writes a backup to a new folder or an s3:// URL. Returns its `revision` and its `chunks`."""
        with self._call():
            self._check_hand_edit()
            manifest = back_up(
                self._world.store, open_place(location_of(place)), check_documents=check_documents
            )
            return {"revision": manifest.revision, "chunks": manifest.chunks}

    def close(self) -> None:
        """Waits for the calls under way, and brings the world's files up to date."""
        with self._calls:
            was_closed, self._is_closed = self._is_closed, True
            self._calls.wait_for(lambda: not self._call_count)
            if not was_closed:
                self._service.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _call(self) -> Iterator[None]:
        with self._calls:
            if self._is_closed:
                raise Problem("the world is closed")
            self._call_count += 1
        try:
            yield
        finally:
            with self._calls:
                self._call_count -= 1
                self._calls.notify_all()

    def _check_hand_edit(self) -> None:
        """A copy with a `world.toml` that a start refuses would be of no use."""
        if edit := hand_edit(self._world.store):
            self._world.check_config(edit)

    def _render(self, resource: Resource) -> bytes:
        with self._call():
            return render(self._service, resource).join()

    def _commit(self, change: Callable[[Draft], int], author: str | None) -> dict[str, Any]:
        return self._editor.commit(change, author=author or DEFAULT_AUTHOR).document()
