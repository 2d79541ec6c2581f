## Which rotation a player expects of a shape that they place. Vectors are on the server's axes.
extends RefCounted

const Shapes := preload("shapes.gd")


## `point` and `normal` are a hit's, and `forward` is its ray.
static func rotation_for(shape: String, point: Vector3, normal: Vector3, forward: Vector3) -> int:
	var outwards := _nearest_axis(normal)
	var ahead := _nearest_axis(Vector3(forward.x, 0, forward.z if forward.z else 1e-9))
	var is_upper_half := outwards.y < 0 if outwards.y else fposmod(point.y, 1) > 0.5
	var up := Vector3.DOWN if is_upper_half else Vector3.UP
	var rotation := 0
	match shape:
		"stairs", "stairs_inner", "stairs_outer":
			rotation = _rotation_with(up, ahead)
		"slab":
			rotation = _rotation_with(up, Vector3.ZERO)
		"wedge":
			rotation = _first(func(matrix: Basis) -> bool: return matrix.x + matrix.z == ahead - up)
		"block", "rod":
			rotation = 0 if outwards.y else _rotation_with(outwards.abs(), Vector3.UP)
		"torch", "panel", "sheet", "small":
			rotation = _rotation_with(outwards, -ahead if outwards.y else Vector3.UP)
		"cube", "low", "layer", "cross", "fence", "wall", "pane":
			rotation = 0
		_:
			rotation = _rotation_with(Vector3.UP, -ahead)
	return rotation


## The first that takes a shape's top to `up`, and its −z side to `back` unless that is zero.
static func _rotation_with(up: Vector3, back: Vector3) -> int:
	return _first(func(matrix: Basis) -> bool: return matrix.y == up and (not back or -matrix.z == back))


static func _first(fits: Callable) -> int:
	return range(Shapes.ROTATIONS).map(Shapes.matrix_of).find_custom(fits)


# A ramp counts as a floor.
static func _nearest_axis(vector: Vector3) -> Vector3:
	var axis := Vector3.AXIS_Y
	for next: int in [Vector3.AXIS_X, Vector3.AXIS_Z]:
		if absf(vector[next]) > absf(vector[axis]) * 1.001:
			axis = next as Vector3.Axis
	var nearest := Vector3.ZERO
	nearest[axis] = signf(vector[axis])
	return nearest
