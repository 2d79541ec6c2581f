"""Changing a world and meshing it, with no server between."""

import asyncio

import numpy as np

from chunkserve.formats.mesh import Mesh, PlacedMesh
from chunkserve.meshes.region_faces import MeshReader, region_faces
from chunkserve.service.service import Service
from chunkserve.voxels.faces import MeshOptions
from tests.support.surfaces import pack

PLAIN = MeshOptions()


def put(world, origin_cell, cells):
    world.transact(lambda draft: draft.write(tuple(origin_cell), np.ascontiguousarray(cells)))


def fill(world, origin_cell, size, material):
    """`size` is along x, y and z."""
    put(world, origin_cell, np.full((size[0], size[2], size[1]), pack(0, material, material)))


def faces(world, region, options=PLAIN):
    return region_faces(MeshReader(world.snapshot(), options), region)[0][: options.planes]


def placed(world, region, options=PLAIN):
    meshed = region_faces(MeshReader(world.snapshot(), options), region)
    return PlacedMesh(region, Mesh.pack(bytes(8), *meshed, planes=options.planes))


def rendered(world, resource):
    return asyncio.run(resource.render(Service(world), world.snapshot())).body.join()
