## The world's shapes, and the rectangles that each has in a pose. docs/formats.md gives the rules.
extends RefCounted

const CROSS := 10
const SIXTEENTHS := 16
const ROTATIONS := 24
const SIDES := 6
## The part of the rectangles that lie on no side of the cell.
const INSIDE := 6
const WHOLE_ROW := 0xFFFF
## For each side of a cell: the axis across it, and the axes of its edges U and V.
const AXES: Array[Vector3i] = [
	Vector3i(0, 1, 2),
	Vector3i(0, 2, 1),
	Vector3i(1, 2, 0),
	Vector3i(1, 0, 2),
	Vector3i(2, 0, 1),
	Vector3i(2, 1, 0),
]

## As `/v1/world` lists them.
var entries: Array = []:
	set = _set_entries

var _by_id := {}
var _rectangles := {}


## A piece of a shape's surface, in sixteenths of a cell.
class Rectangle:
	var direction: int
	var part: int
	var corner: Vector3
	## Where it lies along its direction's U and V.
	var span: Rect2i


static func matrix_of(rotation: int) -> Basis:
	var top := rotation >> 2
	var tilt := Basis(Vector3.RIGHT, top * PI / 2) if top < 4 else Basis(Vector3.BACK, (2 * top - 7) * PI / 2)
	var matrix := tilt * Basis(Vector3.UP, (rotation & 3) * PI / 2)
	return Basis(matrix.x.round(), matrix.y.round(), matrix.z.round())


static func rotation_of(pose: int) -> int:
	return pose if pose < ROTATIONS else pose & 3


## Those of the shape, or with `is_fill` those of what fills the rest of its cell.
func rectangles(id: int, pose: int, is_fill: bool) -> Array[Rectangle]:
	var key := Vector3i(id, pose, int(is_fill))
	if not _rectangles.has(key):
		var found: Array[Rectangle] = []
		var boxes := _boxes(id, pose)
		for direction in SIDES:
			found.append_array(_cut(boxes, direction, is_fill))
		_rectangles[key] = found
	return _rectangles[key]


func _set_entries(value: Array) -> void:
	entries = value
	_by_id = {}
	_rectangles = {}
	for entry: Dictionary in entries:
		_by_id[int(entry.id)] = entry


func _boxes(id: int, pose: int) -> Array[AABB]:
	var boxes: Array[AABB] = []
	var entry: Dictionary = _by_id.get(id, {"boxes": [[0, 0, 0, 16, 16, 16]], "arms": []})
	for box: Array in entry.boxes:
		boxes.append(_turned(box, rotation_of(pose)))
	var arms := 0 if pose < ROTATIONS else ((pose - ROTATIONS) >> 2) + 1
	for arm in 4:
		for box: Array in entry.arms if arms >> arm & 1 else []:
			boxes.append(_turned(box, arm))
	return boxes


static func _turned(box: Array, rotation: int) -> AABB:
	var middle := Vector3.ONE * SIXTEENTHS / 2
	var matrix := matrix_of(rotation)
	var low := matrix * (Vector3(box[0], box[1], box[2]) - middle) + middle
	var high := matrix * (Vector3(box[3], box[4], box[5]) - middle) + middle
	return AABB(low, high - low).abs()


static func _cut(boxes: Array[AABB], direction: int, is_fill: bool) -> Array[Rectangle]:
	var found: Array[Rectangle] = []
	var axes := AXES[direction]
	var ahead := -1 if direction & 1 else 1
	var outermost := 0 if direction & 1 else SIXTEENTHS - 1
	var marked := _marked_rows(boxes, axes)
	for layer: int in [outermost] if is_fill else range(SIXTEENTHS):
		var rows := PackedInt32Array()
		for v in SIXTEENTHS:
			var here := marked[(layer + 1) * SIXTEENTHS + v]
			var next := marked[(layer + 1 + ahead) * SIXTEENTHS + v]
			rows.append(WHOLE_ROW & ~here if is_fill else here & ~next)
		for span in _spans(rows):
			var rectangle := Rectangle.new()
			rectangle.direction = direction
			rectangle.part = direction if layer == outermost else INSIDE
			rectangle.span = span
			rectangle.corner[axes.x] = layer + maxi(ahead, 0)
			rectangle.corner[axes.y] = span.position.x
			rectangle.corner[axes.z] = span.position.y
			found.append(rectangle)
	return found


## A row has a bit for each sixteenth along U. There is an empty layer before the cell, and one after it.
static func _marked_rows(boxes: Array[AABB], axes: Vector3i) -> PackedInt32Array:
	var rows := PackedInt32Array()
	rows.resize((SIXTEENTHS + 2) * SIXTEENTHS)
	for box in boxes:
		var low := Vector3i(box.position)
		var high := Vector3i(box.end)
		for layer in range(low[axes.x], high[axes.x]):
			for v in range(low[axes.z], high[axes.z]):
				rows[(layer + 1) * SIXTEENTHS + v] |= (1 << high[axes.y]) - (1 << low[axes.y])
	return rows


static func _spans(rows: PackedInt32Array) -> Array[Rect2i]:
	var spans: Array[Rect2i] = []
	for v in SIXTEENTHS:
		var u := 0
		while rows[v]:
			while not rows[v] >> u & 1:
				u += 1
			var width := 1
			while rows[v] >> (u + width) & 1:
				width += 1
			var bits := ((1 << width) - 1) << u
			var height := 0
			while v + height < SIXTEENTHS and (rows[v + height] & bits) == bits:
				rows[v + height] &= ~bits
				height += 1
			spans.append(Rect2i(u, v, width, height))
	return spans
