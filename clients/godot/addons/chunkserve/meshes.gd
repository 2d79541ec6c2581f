## The regions that are drawn.
extends "regions.gd"

const Look := preload("look.gd")

var look: Look


func _prepare(update: Dictionary) -> void:
	if update.has("palette"):
		look.set_palette(update.palette, update.get("textures"))


func _decode(faces: Quads.Faces, level: int) -> Variant:
	return _geometry.surfaces(faces, level, look.group_of_material)


func _make_resource(decoded: Variant) -> Resource:
	var mesh := ArrayMesh.new()
	for group: int in decoded:
		mesh.add_surface_from_arrays(Mesh.PRIMITIVE_TRIANGLES, decoded[group])
		mesh.surface_set_material(mesh.get_surface_count() - 1, look.materials[group])
	return mesh


func _make_node(resource: Resource) -> Node3D:
	var instance := MeshInstance3D.new()
	instance.mesh = resource
	return instance
