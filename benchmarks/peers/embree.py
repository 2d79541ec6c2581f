"""Embree 3 (Debian's `libembree3-3`), called directly: its Python bindings have no wheel for Arm."""

import ctypes
import ctypes.util
from ctypes import c_int, c_size_t, c_uint, c_void_p

import numpy as np

LIBRARY = ctypes.util.find_library("embree3")

# From rtcore_*.h.
_TRIANGLES, _INDEX_BUFFER, _VERTEX_BUFFER, _UINT3, _FLOAT3 = 0, 0, 1, 0x5003, 0x9003
_NO_ID = 0xFFFFFFFF
_RAY_HIT = np.dtype(
    {
        "names": ["origin", "direction", "far", "mask", "geometry"],
        "formats": ["3f4", "3f4", "f4", "u4", "u4"],
        "offsets": [0, 16, 32, 36, 72],
        "itemsize": 80,
    }
)


class _Context(ctypes.Structure):
    _fields_ = (("flags", c_int), ("filter", c_void_p), ("instance", c_uint))


class Scene:
    def __init__(self, vertices, triangles):
        embree = self._embree = ctypes.CDLL(LIBRARY)
        for name in ("rtcNewDevice", "rtcNewScene", "rtcNewGeometry", "rtcSetNewGeometryBuffer"):
            getattr(embree, name).restype = c_void_p
        device = c_void_p(embree.rtcNewDevice(b"threads=1"))
        self._scene = c_void_p(embree.rtcNewScene(device))
        geometry = c_void_p(embree.rtcNewGeometry(device, _TRIANGLES))
        for kind, layout, rows in (
            (_VERTEX_BUFFER, _FLOAT3, np.ascontiguousarray(vertices, np.float32)),
            (_INDEX_BUFFER, _UINT3, np.ascontiguousarray(triangles, np.uint32)),
        ):
            buffer = embree.rtcSetNewGeometryBuffer(
                geometry, kind, 0, layout, c_size_t(12), c_size_t(len(rows))
            )
            ctypes.memmove(buffer, rows.ctypes.data, rows.nbytes)
        embree.rtcCommitGeometry(geometry)
        embree.rtcAttachGeometry(self._scene, geometry)
        embree.rtcCommitScene(self._scene)

    def distances(self, origins, directions, max_distance):
        """Infinite for a miss."""
        rays = np.zeros(len(origins), _RAY_HIT)
        rays["origin"], rays["direction"], rays["far"] = origins, directions, max_distance
        rays["mask"] = rays["geometry"] = _NO_ID
        context = ctypes.byref(_Context(0, None, _NO_ID))
        self._embree.rtcIntersect1M(
            self._scene, context, c_void_p(rays.ctypes.data), len(rays), c_size_t(_RAY_HIT.itemsize)
        )
        return np.where(rays["geometry"] == _NO_ID, np.inf, rays["far"])
