"""The served collision meshes as one trimesh."""

import io

import trimesh


def served_ground(server, chunk, radius):
    """Levels 0 and 1, which are exact, within `radius` chunks."""
    view = server.get("/v1/lod/{}/{}/{}.glb".format(*chunk), radius=radius, collision=True)
    return trimesh.load_scene(io.BytesIO(view.content), "glb").to_mesh()
