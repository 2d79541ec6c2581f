## Turns a region's faces into the arrays of a mesh.
##
## COLOR holds the brightness from ambient occlusion, sky / 15 and lamp / 15.
## UV2 holds the material's id, and 0, 1 or 2 for its top, side or bottom texture.
extends RefCounted

enum Field { X, Y, Z, WIDTH, HEIGHT, KIND, MATERIAL, AO, SLOPE, SKY, LAMP = 11 }

const Quads := preload("quads.gd")

const SHAPES := 9
const FIRST_QUARTER_SHAPE := 5
const WIDTH_MASK := 63
## Points 0 to 3 are a rectangle's corners, and this is its centre.
const CENTER := 4
const ALONG_U: PackedFloat64Array = [0, 1, 1, 0, 0.5]
const ALONG_V: PackedFloat64Array = [0, 0, 1, 1, 0.5]
const STEP_CELLS: PackedInt32Array = [1, 1, 3, 9]
## For each direction: its offset, and its edges U and V.
const DIRECTIONS := [
	[Vector3(1, 0, 0), Vector3(0, 1, 0), Vector3(0, 0, 1)],
	[Vector3(0, 0, 0), Vector3(0, 0, 1), Vector3(0, 1, 0)],
	[Vector3(0, 1, 0), Vector3(0, 0, 1), Vector3(1, 0, 0)],
	[Vector3(0, 0, 0), Vector3(1, 0, 0), Vector3(0, 0, 1)],
	[Vector3(0, 0, 1), Vector3(1, 0, 0), Vector3(0, 1, 0)],
	[Vector3(0, 0, 0), Vector3(0, 1, 0), Vector3(1, 0, 0)],
	[Vector3(0, 0, 1), Vector3(1, 0, 0), Vector3(0, 1, -1)],
	[Vector3(0, 1, 0), Vector3(1, 0, 0), Vector3(0, -1, 1)],
	[Vector3(0, 1, 1), Vector3(1, 0, 0), Vector3(0, -1, -1)],
	[Vector3(0, 0, 0), Vector3(1, 0, 0), Vector3(0, 1, 1)],
	[Vector3(1, 0, 0), Vector3(0, 1, 0), Vector3(-1, 0, 1)],
	[Vector3(0, 0, 1), Vector3(0, 1, 0), Vector3(1, 0, -1)],
	[Vector3(0, 0, 0), Vector3(0, 1, 0), Vector3(1, 0, 1)],
	[Vector3(1, 0, 1), Vector3(0, 1, 0), Vector3(-1, 0, -1)],
	[Vector3(0, 1, 0), Vector3(0, 0, 1), Vector3(1, -1, 0)],
	[Vector3(1, 0, 0), Vector3(0, 0, 1), Vector3(-1, 1, 0)],
	[Vector3(1, 1, 0), Vector3(0, 0, 1), Vector3(-1, -1, 0)],
	[Vector3(0, 0, 0), Vector3(0, 0, 1), Vector3(1, 1, 0)],
]

var _offsets := PackedVector3Array()
var _us := PackedVector3Array()
var _vs := PackedVector3Array()
var _normals := PackedVector3Array()
## How the texture's coordinates change with one cell along U, and along V.
var _texture_us := PackedVector2Array()
var _texture_vs := PackedVector2Array()


func _init() -> void:
	for direction: Array in DIRECTIONS:
		var u: Vector3 = direction[1]
		var v: Vector3 = direction[2]
		var normal := u.cross(v).normalized()
		var down := Vector3.BACK if absf(normal.y) == 1 else Vector3.DOWN
		var right := normal.cross(down)
		_offsets.append(direction[0])
		_us.append(u)
		_vs.append(v)
		_normals.append(normal)
		_texture_us.append(Vector2(right.dot(u), down.dot(u)).sign())
		_texture_vs.append(Vector2(right.dot(v), down.dot(v)).sign())


## By render group, the arrays for `ArrayMesh.add_surface_from_arrays`.
func surfaces(faces: Quads.Faces, level: int, group_of_material: PackedByteArray) -> Dictionary:
	var numbers_by_group := {}
	for face in faces.count:
		var group := group_of_material[faces.planes[Field.MATERIAL * faces.count + face]]
		numbers_by_group.get_or_add(group, []).append(face)
	var arrays_by_group := {}
	for group: int in numbers_by_group:
		arrays_by_group[group] = _arrays(faces, numbers_by_group[group], level)
	return arrays_by_group


## Three corners for each triangle, for `ConcavePolygonShape3D.set_faces`.
func triangles(faces: Quads.Faces, level: int) -> PackedVector3Array:
	var arrays := _arrays(faces, range(faces.count), level)
	var positions: PackedVector3Array = arrays[Mesh.ARRAY_VERTEX]
	var corners := PackedVector3Array()
	for index: int in arrays[Mesh.ARRAY_INDEX]:
		corners.append(positions[index])
	return corners


func _arrays(faces: Quads.Faces, numbers: PackedInt32Array, level: int) -> Array:
	var positions := PackedVector3Array()
	var normals := PackedVector3Array()
	var shades := PackedColorArray()
	var uvs := PackedVector2Array()
	var paints := PackedVector2Array()
	var indices := PackedInt32Array()
	var planes := faces.planes
	var count := faces.count
	var step := STEP_CELLS[level]
	var has_slopes := planes.size() > Field.SLOPE * count
	for face in numbers:
		var kind := planes[Field.KIND * count + face]
		@warning_ignore("integer_division")
		var direction := kind / SHAPES
		var sample := Vector3(planes[face], planes[count + face], planes[2 * count + face])
		var start := (sample + _offsets[direction]) * step
		var width := (planes[Field.WIDTH * count + face] & WIDTH_MASK) * step
		var height := planes[Field.HEIGHT * count + face] * step
		var slope := planes[Field.SLOPE * count + face] if has_slopes else 0
		var normal := _normals[direction]
		if slope:
			normal = (_normals[slope] + normal / 8).normalized()
		var side := 1 - signf(normal.y) if level < 2 else 0.0
		var paint := Vector2(planes[Field.MATERIAL * count + face], side)
		var point_shades := _shades(planes, count, face)
		var first := positions.size()
		for point in _points(kind % SHAPES, planes[Field.AO * count + face]):
			var along_u := ALONG_U[point] * width
			var along_v := ALONG_V[point] * height
			positions.append(start + _us[direction] * along_u + _vs[direction] * along_v)
			uvs.append(_texture_us[direction] * along_u + _texture_vs[direction] * along_v)
			normals.append(normal)
			shades.append(point_shades[point])
			paints.append(paint)
		# Godot's front faces wind clockwise.
		for last in range(first + 2, positions.size()):
			indices.append(first)
			indices.append(last)
			indices.append(last - 1)

	var arrays := []
	arrays.resize(Mesh.ARRAY_MAX)
	arrays[Mesh.ARRAY_VERTEX] = positions
	arrays[Mesh.ARRAY_NORMAL] = normals
	arrays[Mesh.ARRAY_COLOR] = shades
	arrays[Mesh.ARRAY_TEX_UV] = uvs
	arrays[Mesh.ARRAY_TEX_UV2] = paints
	arrays[Mesh.ARRAY_INDEX] = indices
	return arrays


## Those of a shape, as a fan. A rectangle is split along its brighter diagonal.
static func _points(shape: int, ao: int) -> PackedByteArray:
	if shape >= FIRST_QUARTER_SHAPE:
		return [shape - FIRST_QUARTER_SHAPE, (shape - FIRST_QUARTER_SHAPE + 1) % 4, CENTER]
	if shape > 0:
		return [shape - 1, shape % 4, (shape + 1) % 4]
	if (ao & 3) + (ao >> 4 & 3) > (ao >> 2 & 3) + (ao >> 6):
		return [1, 2, 3, 0]
	return [0, 1, 2, 3]


## The COLOR of each of a face's five points.
static func _shades(planes: PackedByteArray, count: int, face: int) -> PackedColorArray:
	var ao := planes[Field.AO * count + face]
	var sky := 0xFFFF
	var lamp := 0
	if planes.size() > Field.SKY * count:
		sky = planes[Field.SKY * count + face] | planes[(Field.SKY + 1) * count + face] << 8
		lamp = planes[Field.LAMP * count + face] | planes[(Field.LAMP + 1) * count + face] << 8
	var shades := PackedColorArray()
	for corner in 4:
		var brightness := 1 - 0.2 * (ao >> 2 * corner & 3)
		shades.append(Color(brightness, (sky >> 4 * corner & 15) / 15.0, (lamp >> 4 * corner & 15) / 15.0))
	shades.append((shades[0] + shades[1] + shades[2] + shades[3]) / 4)
	return shades
