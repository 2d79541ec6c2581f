## Turns a region's faces into the arrays of a mesh.
##
## COLOR holds the brightness from ambient occlusion, sky / 15 and lamp / 15.
## UV2 holds the material's id, and 0, 1 or 2 for its top, side or bottom texture.
extends RefCounted

enum Field { X, Y, Z, WIDTH, HEIGHT, KIND, MATERIAL, AO, SLOPE, SKY, LAMP = 11 }

const Quads := preload("quads.gd")
const Shapes := preload("shapes.gd")

const OUTLINES := 9
const FIRST_QUARTER_OUTLINE := 5
const WIDTH_MASK := 63
## From this kind on, a record is a shaped cell. WIDTH is its shape, and HEIGHT says which parts to draw.
const FIRST_SHAPE_KIND := 162
const FILL_PART := 128
const CROSS_DIRECTIONS: PackedInt32Array = [10, 11, 12, 13]
const MIDDLE := Vector3(0.5, 0.5, 0.5)
## Points 0 to 3 are a rectangle's corners, and this is its centre.
const CENTER := 4
const ALONG_U: PackedFloat64Array = [0, 1, 1, 0, 0.5]
const ALONG_V: PackedFloat64Array = [0, 0, 1, 1, 0.5]
const STEP_CELLS: PackedInt32Array = [1, 1, 3, 9]
## A normal of land is (x, LAND_RISE, z), where x and z are two of these.
const LAND_RUNS: PackedInt32Array = [-72, -36, -22, -14, -9, -5, -2, 0, 2, 5, 9, 14, 22, 36, 72]
const LAND_RISE := 24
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

var shapes := Shapes.new()

var _matrices: Array[Basis] = []
var _offsets := PackedVector3Array()
var _us := PackedVector3Array()
var _vs := PackedVector3Array()
## Those of the directions, and then those of land.
var _normals := PackedVector3Array()
## How the texture's coordinates change with one cell along U, and along V.
var _texture_us := PackedVector2Array()
var _texture_vs := PackedVector2Array()


## The vertices and triangles of one render group.
class Surface:
	var positions := PackedVector3Array()
	var normals := PackedVector3Array()
	var shades := PackedColorArray()
	var uvs := PackedVector2Array()
	var paints := PackedVector2Array()
	var indices := PackedInt32Array()

	## Makes one flat face of the positions that were added since the last call.
	func close_fan(normal: Vector3, paint: Vector2) -> void:
		var first := normals.size()
		for _vertex in range(first, positions.size()):
			normals.append(normal)
			paints.append(paint)
		# Godot's front faces wind clockwise.
		for last in range(first + 2, positions.size()):
			indices.append(first)
			indices.append(last)
			indices.append(last - 1)

	func to_arrays() -> Array:
		var arrays := []
		arrays.resize(Mesh.ARRAY_MAX)
		arrays[Mesh.ARRAY_VERTEX] = positions
		arrays[Mesh.ARRAY_NORMAL] = normals
		arrays[Mesh.ARRAY_COLOR] = shades
		arrays[Mesh.ARRAY_TEX_UV] = uvs
		arrays[Mesh.ARRAY_TEX_UV2] = paints
		arrays[Mesh.ARRAY_INDEX] = indices
		return arrays


func _init() -> void:
	for rotation in Shapes.ROTATIONS:
		_matrices.append(Shapes.matrix_of(rotation))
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
	for x in LAND_RUNS:
		for z in LAND_RUNS:
			_normals.append(Vector3(x, LAND_RISE, z).normalized())


## By render group, the arrays for `ArrayMesh.add_surface_from_arrays`.
func surfaces(faces: Quads.Faces, level: int, group_of_material: PackedByteArray) -> Dictionary:
	var numbers_by_group := {}
	for face in faces.count:
		var group := group_of_material[faces.planes[Field.MATERIAL * faces.count + face]]
		numbers_by_group.get_or_add(group, []).append(face)
	var arrays_by_group := {}
	for group: int in numbers_by_group:
		arrays_by_group[group] = _surface(faces, numbers_by_group[group], level, false).to_arrays()
	return arrays_by_group


## Three corners for each triangle, for `ConcavePolygonShape3D.set_faces`.
func triangles(faces: Quads.Faces, level: int) -> PackedVector3Array:
	var surface := _surface(faces, range(faces.count), level, true)
	var corners := PackedVector3Array()
	for index in surface.indices:
		corners.append(surface.positions[index])
	return corners


func _surface(faces: Quads.Faces, numbers: PackedInt32Array, level: int, is_collider: bool) -> Surface:
	var surface := Surface.new()
	var planes := faces.planes
	var count := faces.count
	for face in numbers:
		if planes[Field.KIND * count + face] < FIRST_SHAPE_KIND:
			_add_face(surface, planes, count, face, level)
		else:
			_add_shape(surface, planes, count, face, is_collider)
	return surface


func _add_face(surface: Surface, planes: PackedByteArray, count: int, face: int, level: int) -> void:
	var step := STEP_CELLS[level]
	var kind := planes[Field.KIND * count + face]
	@warning_ignore("integer_division")
	var direction := kind / OUTLINES
	var sample := Vector3(planes[face], planes[count + face], planes[2 * count + face])
	var start := (sample + _offsets[direction]) * step
	var width := (planes[Field.WIDTH * count + face] & WIDTH_MASK) * step
	var height := planes[Field.HEIGHT * count + face] * step
	var slope := planes[Field.SLOPE * count + face] if planes.size() > Field.SLOPE * count else 0
	var normal := _normals[slope if slope else direction]
	var side := 1 - signf(normal.y) if level < 2 else 0.0
	var point_shades := _shades(planes, count, face)
	for point in _points(kind % OUTLINES, planes[Field.AO * count + face]):
		var along_u := ALONG_U[point] * width
		var along_v := ALONG_V[point] * height
		surface.positions.append(start + _us[direction] * along_u + _vs[direction] * along_v)
		surface.uvs.append(_texture_us[direction] * along_u + _texture_vs[direction] * along_v)
		surface.shades.append(point_shades[point])
	surface.close_fan(normal, Vector2(planes[Field.MATERIAL * count + face], side))


func _add_shape(surface: Surface, planes: PackedByteArray, count: int, face: int, is_collider: bool) -> void:
	var cell := Vector3(planes[face], planes[count + face], planes[2 * count + face])
	var id := planes[Field.WIDTH * count + face]
	var parts := planes[Field.HEIGHT * count + face]
	var pose := planes[Field.KIND * count + face] - FIRST_SHAPE_KIND
	var material := planes[Field.MATERIAL * count + face]
	var corner_shades := _shades(planes, count, face)
	var is_fill := (parts & FILL_PART) != 0
	var matrix := _matrices[0 if is_fill else Shapes.rotation_of(pose)]
	if id == Shapes.CROSS and not is_collider and not is_fill:
		_add_cross(surface, cell, matrix, material, corner_shades[0])
		return
	var back := matrix.transposed()
	for rectangle in shapes.rectangles(id, pose, is_fill):
		if not parts >> rectangle.part & 1:
			continue
		var direction := rectangle.direction
		# Textures lie on the shape as it was before it was turned.
		var unturned := _normals.find(back * _normals[direction])
		for point in 4:
			var along := Vector2(ALONG_U[point], ALONG_V[point]) * Vector2(rectangle.span.size)
			var in_cell := (rectangle.corner + _us[direction] * along.x + _vs[direction] * along.y) / 16
			var before := back * (in_cell - MIDDLE) + MIDDLE
			var tile := _texture_us[unturned] * before.dot(_us[unturned])
			surface.positions.append(cell + in_cell)
			surface.uvs.append(tile + _texture_vs[unturned] * before.dot(_vs[unturned]))
			surface.shades.append(_blended(corner_shades, (Vector2(rectangle.span.position) + along) / 16))
		surface.close_fan(_normals[direction], Vector2(material, 1 - _normals[unturned].y))


func _add_cross(surface: Surface, cell: Vector3, matrix: Basis, material: int, shade: Color) -> void:
	for direction in CROSS_DIRECTIONS:
		for point in 4:
			var in_cell := _offsets[direction] + _us[direction] * ALONG_U[point] + _vs[direction] * ALONG_V[point]
			surface.positions.append(cell + matrix * (in_cell - MIDDLE) + MIDDLE)
			surface.uvs.append(_texture_us[direction] * ALONG_U[point] + _texture_vs[direction] * ALONG_V[point])
			surface.shades.append(shade)
		surface.close_fan(matrix * (Vector3.UP + _normals[direction] / 8).normalized(), Vector2(material, 1))


## The COLOR at a place on a cell's side, from that of its corners. It is rounded as the server does.
static func _blended(corners: PackedColorArray, place: Vector2) -> Color:
	var mean := corners[0].lerp(corners[1], place.x).lerp(corners[3].lerp(corners[2], place.x), place.y)
	var steps := (Vector3(20 * (1 - mean.r), 15 * mean.g, 15 * mean.b) + Vector3.ONE * 0.501).floor()
	return Color(1 - steps.x / 20, steps.y / 15, steps.z / 15)


## Those of an outline, as a fan. A rectangle is split along its brighter diagonal.
static func _points(outline: int, ao: int) -> PackedByteArray:
	if outline >= FIRST_QUARTER_OUTLINE:
		return [outline - FIRST_QUARTER_OUTLINE, (outline - FIRST_QUARTER_OUTLINE + 1) % 4, CENTER]
	if outline > 0:
		return [outline - 1, outline % 4, (outline + 1) % 4]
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
