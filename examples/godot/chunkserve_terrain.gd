## Keeps the terrain around a player loaded, with colliders near by. For Godot 4.
## Attach it to a Node3D at the scene's origin and set `player`.
extends Node3D

## Fires when the view is whole. Keep the player from falling until the first time.
signal caught_up

const RETRY_SECONDS := 2.0
const BUFFER_BYTES := 1 << 24

@export var server := "http://127.0.0.1:8000"
@export var player: Node3D
@export var radius := 8
## Needed only by a server that runs with --private.
@export var token := ""
## The cell at the scene's origin. Change it with shift_origin().
@export var origin_cell := Vector3i.ZERO

var _socket := WebSocketPeer.new()
var _http := HTTPRequest.new()
var _regions := {}  # id -> {etag, node}
var _reported := Vector3.INF


func _ready() -> void:
	add_child(_http)
	# The default of 64 kB is less than a long `have` or a large update.
	_socket.inbound_buffer_size = BUFFER_BYTES
	_socket.outbound_buffer_size = BUFFER_BYTES
	while is_inside_tree():
		await _follow_stream()
		await get_tree().create_timer(RETRY_SECONDS).timeout


func _process(_delta: float) -> void:
	_socket.poll()
	if _socket.get_ready_state() != WebSocketPeer.STATE_OPEN:
		return
	var here := to_local(player.global_position)
	if here.distance_to(_reported) < 1.0:
		return
	# Added part by part, because a Vector3 has only 32-bit floats.
	var cells := [origin_cell.x + here.x, origin_cell.y + here.y, origin_cell.z + here.z]
	var move := {"type": "move", "position": cells}
	if not _reported.is_finite():
		move["have"] = {}
		for id in _regions:
			move["have"][id] = _regions[id].etag
		if token:
			move["token"] = token
	_socket.send_text(JSON.stringify(move))
	_reported = here


## Moves the scene's origin by whole cells. Move the rest of your scene by -cells too.
func shift_origin(cells: Vector3i) -> void:
	origin_cell += cells
	player.global_position -= Vector3(cells)
	for region in _regions.values():
		region.node.position -= Vector3(cells)


func _follow_stream() -> void:
	_reported = Vector3.INF
	var address := "ws" + server.trim_prefix("http")
	_socket.connect_to_url("%s/v1/stream?format=urls&ao=true&radius=%d" % [address, radius])
	var in_step := true
	while _socket.get_ready_state() != WebSocketPeer.STATE_CLOSED:
		await get_tree().process_frame
		while in_step and _socket.get_available_packet_count() > 0:
			in_step = await _apply(JSON.parse_string(_socket.get_packet().get_string_from_utf8()))
			if not in_step:
				_socket.close()
	push_warning("chunkserve: the stream closed. " + _socket.get_close_reason())


func _apply(message: Dictionary) -> bool:
	if message.type == "error":
		push_error("chunkserve: " + message.detail)
		return false
	var nodes: Array[Node3D] = []
	for entry in message.put:
		var node := await _load_region(entry)
		if node == null:
			for unused in nodes:
				unused.free()
			return false
		nodes.append(node)

	# Nothing is awaited from here on, so no frame shows a hole or an overlap.
	for id in message.remove:
		_drop(id)
	for index in nodes.size():
		var entry: Dictionary = message.put[index]
		var origin := Vector3i(int(entry.origin[0]), int(entry.origin[1]), int(entry.origin[2]))
		nodes[index].position = Vector3(origin - origin_cell)
		_drop(entry.id)
		_regions[entry.id] = {"etag": entry.etag, "node": nodes[index]}
		add_child(nodes[index])
	if message.pending == 0:
		caught_up.emit()
	return true


func _drop(id: String) -> void:
	if _regions.has(id):
		_regions[id].node.queue_free()
		_regions.erase(id)


func _load_region(entry: Dictionary) -> Node3D:
	var node := await _load_glb(entry.url)
	if node == null:
		return null
	for mesh in _meshes_in(node):
		for surface in mesh.get_surface_count():
			# Without this the terrain is white: all its colour is in the vertices.
			var material := mesh.surface_get_material(surface) as BaseMaterial3D
			material.vertex_color_use_as_albedo = true
	if entry.has("collider_url"):
		var solid := await _load_glb(entry.collider_url)
		if solid == null:
			node.free()
			return null
		var body := StaticBody3D.new()
		for mesh in _meshes_in(solid):
			var collider := CollisionShape3D.new()
			collider.shape = mesh.create_trimesh_shape()
			body.add_child(collider)
		node.add_child(body)
		solid.free()
	return node


func _load_glb(path: String) -> Node3D:
	var headers := PackedStringArray(["Authorization: Bearer " + token] if token else [])
	if _http.request(server + path, headers) != OK:
		return null
	var answer: Array = await _http.request_completed  # result, status, headers, body
	var document := GLTFDocument.new()
	var state := GLTFState.new()
	if answer[1] != 200 or document.append_from_buffer(answer[3], "", state) != OK:
		push_error("chunkserve: could not load %s (status %d)" % [path, answer[1]])
		return null
	var holder := Node3D.new()
	var scene := document.generate_scene(state)
	if scene:
		holder.add_child(scene)
	return holder


func _meshes_in(node: Node) -> Array[Mesh]:
	var meshes: Array[Mesh] = []
	for instance in node.find_children("*", "MeshInstance3D", true, false):
		meshes.append(instance.mesh)
	return meshes
