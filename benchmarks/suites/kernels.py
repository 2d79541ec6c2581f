"""Noise, chunks and meshing on one thread, in memory."""

import functools
import random

import numba
import numpy as np
import zmesh
from pyfastnoiselite.pyfastnoiselite import FastNoiseLite, NoiseType

from benchmarks.peers import luanti
from benchmarks.timing import best_seconds, seconds
from chunkserve.meshing.cubes import find_cube_faces
from chunkserve.meshing.lines import Layout
from chunkserve.meshing.masks import build_masks
from chunkserve.meshing.mesher import Mesher
from chunkserve.meshing.occlusion import find_occlusion
from chunkserve.meshing.order import make_bins
from chunkserve.terrain.landscape.generator import Landscape
from chunkserve.terrain.landscape.new_fields import make_fields
from chunkserve.terrain.landscape.recipe import LandscapeSettings
from chunkserve.terrain.noise import sample_noise
from chunkserve.voxels.coordinates import Grid
from chunkserve.voxels.faces import MeshOptions
from chunkserve.voxels.palette import Palette
from tests.support.programs import ROOT

VOLUMES = ROOT.parent / "shared/data/mesher_volumes.npz"
# cgerikj/binary-greedy-meshing (C++, masks given) took 43 and 141 µs on these volumes, on an Arm machine
# where zmesh took 5,800 and 8,300 µs. zmesh runs here to carry those figures over.
CPP_SHARE_OF_ZMESH = {"hills": 43 / 5800, "caves": 141 / 8300}
# The same from cells, with a plain loop to make its masks.
CPP_FROM_CELLS_SHARE_OF_ZMESH = {"hills": 196 / 5800, "caves": 289 / 8300}


def run(report):
    noise(report)
    chunks(report)
    meshing(report)


def noise(report):
    peer, side = FastNoiseLite(1), 256
    peer.noise_type, peer.frequency = NoiseType.NoiseType_Perlin, 1 / 16
    points = np.indices((side, side), np.float32).reshape(2, -1)
    gradients = np.random.default_rng().random((256, 256, 2), np.float32)
    octave = np.array([[256, 0, 0, 0]])
    theirs = best_seconds(lambda: peer.gen_from_coords(points))
    ours = best_seconds(lambda: sample_noise(gradients, octave, (0, 0, side, side, 1)))
    report.figure("noise, a sample", 1e9 * ours / side**2, "ns")
    report.figure("FastNoiseLite, a sample", 1e9 * theirs / side**2, "ns")
    report.target("noise against FastNoiseLite", theirs / ours, at_least=3)


def chunks(report):
    """Luanti's box of 35 × 15 × 35, one chunk a call, each as its 16,384 bytes."""
    seed = random.randrange(10**6)
    generator = Landscape(seed, LandscapeSettings(), make_fields(seed))
    box = [(x, y, z) for x in range(-17, 18) for z in range(-17, 18) for y in range(-7, 8)]
    generator.sample(Grid.of_chunk((99, 0, 99)))

    def generate():
        for chunk in box:
            generator.sample(Grid.of_chunk(chunk)).tobytes()

    rate = len(box) / seconds(generate)
    report.figure("whole chunks", rate, "a second")
    if not luanti.program():
        report.skip("Luanti (minetest-server) is not installed")
        return
    peer = luanti.generate(threads=1)
    report.figure("Luanti on one thread", peer.blocks / peer.generation_seconds, "a second")
    report.target("whole chunks against Luanti", rate * peer.generation_seconds / peer.blocks, at_least=5)


@numba.njit
def _masks(cells, hides):
    return build_masks(cells.reshape(cells.size), Layout(*cells.shape), hides)


@numba.njit
def _merge(cells, masks, hides, ao, greedy):
    layout = Layout(*cells.shape)
    occlusion = find_occlusion(cells.reshape(cells.size), layout, masks, hides, ao)
    nothing_hidden = np.empty((6, 0), np.int64)
    return find_cube_faces(layout, masks, occlusion, greedy, nothing_hidden, make_bins(6 * cells.size))


def meshing(report):
    if not VOLUMES.exists():
        report.skip("the reference volumes are absent")
        return
    for name, materials in np.load(VOLUMES).items():
        _mesh_volume(report, name, materials)


def _mesh_volume(report, name, materials):
    cells, hides = materials.astype(np.uint32) * 0x01010000, (np.arange(256) > 0).astype(np.uint8)
    masks = _masks(cells, hides)

    def yardstick():
        mesher = zmesh.Mesher((1, 1, 1))
        mesher.mesh(materials)
        return [mesher.get(label) for label in mesher.ids()]

    scale = best_seconds(yardstick)
    cpp, cpp_from_cells = CPP_SHARE_OF_ZMESH[name] * scale, CPP_FROM_CELLS_SHARE_OF_ZMESH[name] * scale
    merge = functools.partial(_merge, cells, masks, hides, False, True)
    merging = best_seconds(merge)
    mesher = Mesher(Palette(), MeshOptions(ao=False))
    mesher.hides = hides
    whole = best_seconds(lambda: mesher.mesh(cells))
    report.figure(f"{name}: {merge():,} quads, masks given", 1e6 * merging, "µs")
    report.figure(f"{name}: from cells to packed faces", 1e6 * whole, "µs")
    report.figure(f"{name}: the C++ mesher, masks given, scaled by zmesh", 1e6 * cpp, "µs")
    report.figure(f"{name}: the C++ mesher, from cells, scaled by zmesh", 1e6 * cpp_from_cells, "µs")
    report.target(f"{name}: against the C++ mesher, masks given", cpp / merging, at_least=1)
    report.target(f"{name}: against the C++ mesher, from cells", cpp_from_cells / whole, at_least=1.5)
