## The regions of one stream, as child nodes. Each update is decoded on a worker thread,
## turned into resources over some frames, and then swapped in within one.
@abstract
extends Node3D

## `put` and `removed` are ids.
signal swapped(put: PackedStringArray, removed: PackedStringArray, update: Dictionary)

const Geometry := preload("geometry.gd")
const Quads := preload("quads.gd")
const Stream := preload("stream.gd")

const FRAME_BUDGET_USEC := 3000

var stream := Stream.new(etags)
## The last of `stream.request_sync` that has been answered.
var synced := 0
var origin_cell := Vector3i.ZERO:
	set(value):
		origin_cell = value
		for region: Region in _held.values():
			region.node.position = region.origin_cell - origin_cell

var _geometry := Geometry.new()
var _url := ""
var _held: Dictionary[String, Region] = {}
var _is_whole := false
var _center_chunk := Vector3i.ZERO
# The update under way, its regions, and how many of them have their resource.
var _update := {}
var _coming: Array[Region] = []
var _finished := 0
var _task := -1


class Region:
	var id: String
	var etag: String
	var level: int
	var origin_cell: Vector3i
	var faces: Quads.Faces
	## What `_decode` gave, and then what `_make_resource` made of that.
	var content: Variant
	var node: Node3D


func _exit_tree() -> void:
	_abandon()
	stream.close()


func etags() -> Dictionary:
	var by_id := {}
	for id in _held:
		by_id[id] = _held[id].etag
	return by_id


func shapes() -> Array:
	return _geometry.shapes.entries


## Whether these are exactly the regions around the player.
func is_whole() -> bool:
	return _is_whole and stream.is_open() and _center_chunk == stream.center_chunk


## Drops all regions, until the next `follow`.
func clear() -> void:
	_url = ""
	_start_afresh()
	for id: String in _held.keys():
		_drop(id)


## Call it in each frame.
func follow(url: String, player_cell: Vector3i) -> void:
	if url != _url:
		_url = url
		_start_afresh()
	if not _update:
		_begin(stream.take_update())
	if _update and _finish_some():
		_swap()
	# An update of a lost connection must be in before the next one says what is held.
	if not _update or stream.is_open():
		stream.poll(player_cell)
	_is_whole = _is_whole and stream.is_open()


## On the main thread, before an update is decoded.
func _prepare(_arrived: Dictionary) -> void:
	pass


## On a worker thread.
@abstract func _decode(faces: Quads.Faces, level: int) -> Variant

@abstract func _make_resource(decoded: Variant) -> Resource

@abstract func _make_node(resource: Resource) -> Node3D


# What is held stays in sight, but under no etag, so that the server replaces all of it.
func _start_afresh() -> void:
	_abandon()
	for region: Region in _held.values():
		region.etag = ""
	stream.open(_url)


func _abandon() -> void:
	if _task >= 0:
		WorkerThreadPool.wait_for_task_completion(_task)
	_task = -1
	_update = {}
	_coming = []
	_finished = 0


func _begin(update: Dictionary) -> void:
	if not update:
		return
	if not Quads.is_readable(update.meshes):
		stream.fail({"status": 400, "detail": "the server's meshes are not .quads of version 1 to 3"})
		return
	for entry: Dictionary in update.put:
		var cell := Vector3i(int(entry.origin[0]), int(entry.origin[1]), int(entry.origin[2]))
		_coming.append(_new_region(entry, int(entry.level), cell))
	for entry: Dictionary in update.get("patch", []):
		var old: Region = _held.get(entry.id)
		if not old or old.etag != entry.base:
			_start_afresh()
			return
		_coming.append(_new_region(entry, old.level, old.origin_cell))
		_coming[-1].faces = old.faces
	_update = update
	if update.has("shapes"):
		_geometry.shapes.entries = update.shapes
	_prepare(update)
	_task = WorkerThreadPool.add_task(_decode_all.bind(update.meshes, _coming))


static func _new_region(entry: Dictionary, level: int, cell: Vector3i) -> Region:
	var region := Region.new()
	region.id = entry.id
	region.etag = entry.etag
	region.level = level
	region.origin_cell = cell
	return region


func _decode_all(meshes: PackedByteArray, regions: Array[Region]) -> void:
	var quads := Quads.new(meshes)
	for region in regions:
		region.faces = quads.next_patched(region.faces) if region.faces else quads.next_region()
		region.content = _decode(region.faces, region.level)


## Tells whether all of the update's resources are made.
func _finish_some() -> bool:
	if not WorkerThreadPool.is_task_completed(_task):
		return false
	var deadline_usec := Time.get_ticks_usec() + FRAME_BUDGET_USEC
	while _finished < _coming.size():
		if Time.get_ticks_usec() > deadline_usec:
			return false
		_coming[_finished].content = _make_resource(_coming[_finished].content)
		_finished += 1
	return true


func _swap() -> void:
	var update := _update
	var put := PackedStringArray()
	for id: String in update.remove:
		_drop(id)
	for region in _coming:
		_drop(region.id)
		region.node = _make_node(region.content)
		region.node.name = region.id.replace("/", " ")
		region.node.position = region.origin_cell - origin_cell
		add_child(region.node)
		_held[region.id] = region
		put.append(region.id)
	_abandon()
	_center_chunk = Vector3i(int(update.player[0]), int(update.player[1]), int(update.player[2]))
	_is_whole = update.pending == 0
	synced = int(update.get("synced", synced))
	swapped.emit(put, PackedStringArray(update.remove), update)


func _drop(id: String) -> void:
	if _held.has(id):
		remove_child(_held[id].node)
		_held[id].node.queue_free()
		_held.erase(id)
