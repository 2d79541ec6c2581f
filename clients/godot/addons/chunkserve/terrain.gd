## The terrain of a chunkserve world around one player: meshes, colliders and edits.
class_name ChunkserveTerrain
extends Node3D

## `problem` says why the state is OFFLINE, LOCKED or FAILED.
signal state_changed(state: State)
## The state has become READY.
signal caught_up
## The ids of the drawn regions that came or were replaced, and of those that went.
signal regions_changed(put: PackedStringArray, removed: PackedStringArray)
signal palette_changed
## The cells whose data came, changed or went. After a lost connection, all are named again.
signal data_changed(cells: Array[Vector3i])
## An attempt to send a batch has failed, and another will follow.
signal edit_retrying(problem: Dictionary)
## The terrain and the player have moved by `offset`. Move the rest of the scene by it too.
signal origin_shifted(offset: Vector3)

## OFFLINE ends by itself, LOCKED with a new `token`, and FAILED with other settings.
## A ban is LOCKED, and a world that was removed is FAILED.
enum State { READY, LOADING, OFFLINE, LOCKED, FAILED }

const CellData := preload("cell_data.gd")
const Colliders := preload("colliders.gd")
const Edits := preload("edits.gd")
const Http := preload("http.gd")
const Look := preload("look.gd")
const Meshes := preload("meshes.gd")
const Placing := preload("placing.gd")
const Regions := preload("regions.gd")

const REQUEST_TIMEOUT_MS := 30000
const INTO_SURFACE_CELLS := 0.01
# A slope's normal has 0.71 along an axis, and any other has 1.
const LEAST_STRAIGHTNESS := 0.85

## The world's address, with its prefix if it has one.
@export var server := "http://127.0.0.1:8000"
## The node to follow. With none, the terrain follows the current camera.
@export var player: Node3D
## How far the view reaches, in chunks of 16 cells.
@export_range(0, 127) var radius := 8
## Keeps a copy of the data on nearby cells, for `data_at`.
@export var data := false

@export_group("Look")
@export var textures := true:
	set(value):
		textures = value
		_look.wants_textures = value
## Shades by the sky's and the lamps' light, which the server bakes.
@export var light := true
@export var ambient_occlusion := true
## Dims the baked light of the sky, and leaves that of lamps.
@export_range(0.0, 1.0) var daylight := 1.0:
	set(value):
		daylight = value
		_look.set_parameter("daylight", value)

@export_group("Colliders")
## How far colliders reach, in chunks. 0 gives none.
@export_range(0, 4) var collider_radius := 2
@export_flags_3d_physics var collision_layer := 1

@export_group("Origin")
## The cell at this node's position.
@export var origin_cell := Vector3i.ZERO:
	set(value):
		origin_cell = value
		_meshes.origin_cell = value
		_colliders.origin_cell = value
## Calls `shift_origin` when the player is this many cells from the origin. 0 never does.
@export_range(0, 8192) var shift_distance := 0

@export_group("Edits")
## How long a batch is tried, in seconds.
@export_range(1.0, 600.0) var edit_timeout := 60.0

## For edits, and for a private server. Set a new one before the old one expires.
## It is not exported, so that it is never saved with a scene.
var token := ""
var state := State.LOADING
## `{status, detail}`, or empty while all is well.
var problem := {}
## The world's materials, as `/v1/world` lists them.
var palette: Array:
	get:
		return _look.palette
## The world's shapes, as `/v1/world` lists them.
var shapes: Array:
	get:
		return _meshes.shapes()

var _player_cell := Vector3i.ZERO
var _data := CellData.new()
var _http := Http.new()
var _look := Look.new()
var _edits := Edits.new()
var _meshes := Meshes.new()
var _colliders := Colliders.new()


func _init() -> void:
	_look.http = _http
	_edits.http = _http
	_meshes.look = _look
	_look.changed.connect(palette_changed.emit)
	_edits.retrying.connect(edit_retrying.emit)
	_data.changed.connect(data_changed.emit)
	_meshes.swapped.connect(func(_put, _removed, update: Dictionary) -> void: _data.apply(update))
	_meshes.swapped.connect(regions_changed.emit.unbind(1))
	for part: Node in [_http, _look, _edits, _meshes, _colliders]:
		add_child(part, false, INTERNAL_MODE_FRONT)
	# A stream that is not read while the game is paused would be dropped.
	process_mode = PROCESS_MODE_ALWAYS


func _process(_delta: float) -> void:
	var followed := _followed()
	if followed:
		_player_cell = cell_at(followed.global_position)
		if shift_distance and _player_cell.distance_to(origin_cell) > shift_distance:
			shift_origin(_player_cell - origin_cell)
	_pass_on_settings()
	var url := _http.base + "/v1/stream?patches=true&"
	var look := [radius, light, ambient_occlusion, "&data=true" if data else ""]
	_meshes.follow(url + "radius=%d&textures=true&normals=true&light=%s&ao=%s%s" % look, _player_cell)
	if collider_radius:
		var reach := [collider_radius, collider_radius]
		_colliders.follow(url + "collision=true&radius=%d&near=%d" % reach, _player_cell)
	else:
		_colliders.clear()
	_announce([_meshes, _colliders] if collider_radius else [_meshes])


## Applies a batch after the earlier ones, and at most once however often it must be sent.
## The answer has `ok`. If that is false, nothing was changed, unless it `is_uncertain`.
## With `partial`, cells that the token may not change are left, and counted in `skipped`.
func edit(ops: Array, partial := false) -> Dictionary:
	_pass_on_settings()
	var batch := {"ops": ops, "partial": true} if partial else {"ops": ops}
	return await _edits.send(batch, int(1000 * edit_timeout))


## Any other route of the world, such as "/v1/world". It is a POST if there is a body.
func request(path: String, body := {}) -> Dictionary:
	_pass_on_settings()
	var text := Http.to_json(body) if body else ""
	return await _http.send(_http.base + path, _http.headers(), text, REQUEST_TIMEOUT_MS)


## Waits until the view is whole and shows this node's edits so far, through any lost connection.
## Gives false if the state is LOCKED or FAILED instead.
func settled() -> bool:
	await _edits.until_ended(_edits.given)
	var tree := Engine.get_main_loop() as SceneTree
	# After two of these the server has been told of the settings and the position as they are now.
	await tree.process_frame
	await tree.process_frame
	var mesh_sync := _meshes.stream.request_sync(_edits.revision)
	var collider_sync := _colliders.stream.request_sync(_edits.revision)
	while state != State.LOCKED and state != State.FAILED:
		var has_colliders := collider_radius == 0 or _colliders.synced >= collider_sync
		if _meshes.synced >= mesh_sync and has_colliders and not _look.is_loading():
			return true
		await tree.process_frame
	return false


## With `data`: the members of a cell's data that the token may see, or null if the cell has none.
func data_at(cell: Vector3i) -> Variant:
	return _data.entries[cell].data if _data.entries.has(cell) else null


## The cell that holds a point of the scene.
func cell_at(point: Vector3) -> Vector3i:
	return origin_cell + Vector3i(to_local(point).floor())


## The cell that a ray hit.
func cell_behind(point: Vector3, normal: Vector3) -> Vector3i:
	return cell_at(point - normal * INTO_SURFACE_CELLS)


## The cell to build in: the next one, also from a face inside a shaped cell. On a wedge's slope, the wedge's.
func cell_before(point: Vector3, normal: Vector3) -> Vector3i:
	var way := (global_basis.inverse() * normal).normalized()
	var is_slope := way.abs()[way.abs().max_axis_index()] < LEAST_STRAIGHTNESS
	return cell_behind(point, normal) + (Vector3i.ZERO if is_slope else Vector3i(way.round()))


## The rotation that a player expects of a shape that they place at a hit. `forward` is the ray's direction.
func rotation_for(shape: String, point: Vector3, normal: Vector3, forward: Vector3) -> int:
	var inverse := global_basis.inverse()
	return Placing.rotation_for(shape, to_local(point), inverse * normal, inverse * forward)


## Where a cell's lowest corner is in the scene.
func position_of(cell: Vector3i) -> Vector3:
	return to_global(cell - origin_cell)


## Whether the ground at a point has come. Until it has, hold a body there still.
func has_colliders_at(point: Vector3) -> bool:
	return _colliders.covers(cell_at(point))


## Adds to `origin_cell`, and moves the player so that it stays in its cell. Nothing reloads.
func shift_origin(cells: Vector3i) -> void:
	var offset := global_basis * -Vector3(cells)
	origin_cell += cells
	var followed := _followed()
	if followed:
		followed.global_position += offset
		followed.reset_physics_interpolation()
	reset_physics_interpolation()
	origin_shifted.emit(offset)


func _followed() -> Node3D:
	if is_instance_valid(player):
		return player if player.is_inside_tree() else null
	return get_viewport().get_camera_3d()


func _pass_on_settings() -> void:
	_http.base = server.strip_edges().rstrip("/")
	_http.token = token.strip_edges()
	_meshes.stream.token = _http.token
	_colliders.stream.token = _http.token
	_colliders.radius_chunks = collider_radius
	_colliders.collision_layer = collision_layer


func _announce(parts: Array) -> void:
	var states := parts.map(_state_of)
	var now: State = states.max()
	problem = parts[states.find(now)].stream.problem
	if now == state:
		return
	state = now
	if state == State.FAILED:
		push_error("chunkserve: " + problem.detail)
	state_changed.emit(state)
	if state == State.READY:
		caught_up.emit()


static func _state_of(part: Regions) -> State:
	if part.stream.has_given_up():
		return State.LOCKED if part.stream.problem.status == 401 else State.FAILED
	if part.stream.problem:
		return State.OFFLINE
	return State.READY if part.is_whole() else State.LOADING
