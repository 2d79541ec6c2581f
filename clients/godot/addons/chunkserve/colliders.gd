## The boundary of solid materials near the player, as static bodies.
extends "regions.gd"

var radius_chunks := 0
var collision_layer := 1:
	set(value):
		if value != collision_layer:
			for body: StaticBody3D in get_children():
				body.collision_layer = value
		collision_layer = value

# The chunks whose colliders are all in, corners included.
var _low_chunk := Vector3i.ONE
var _high_chunk := Vector3i.ZERO


func _init() -> void:
	swapped.connect(_note_cover)


func clear() -> void:
	super()
	_low_chunk = _high_chunk + Vector3i.ONE


func covers(cell: Vector3i) -> bool:
	var chunk := Stream.chunk_of(cell)
	return chunk.max(_low_chunk) == chunk and chunk.min(_high_chunk) == chunk


func _note_cover(_put: PackedStringArray, _removed: PackedStringArray, _applied: Dictionary) -> void:
	var low := _center_chunk - Vector3i.ONE * radius_chunks
	var high := _center_chunk + Vector3i.ONE * radius_chunks
	_low_chunk = low if _is_whole else low.max(_low_chunk)
	_high_chunk = high if _is_whole else high.min(_high_chunk)


func _decode(faces: Quads.Faces, level: int) -> Variant:
	return _geometry.triangles(faces, level)


func _make_resource(decoded: Variant) -> Resource:
	var shape := ConcavePolygonShape3D.new()
	shape.set_faces(decoded)
	return shape


func _make_node(resource: Resource) -> Node3D:
	var body := StaticBody3D.new()
	body.collision_layer = collision_layer
	body.shape_owner_add_shape(body.create_shape_owner(body), resource)
	return body
