## Does with the Godot add-on what the test says. Each line that it is sent is [method, arguments].
extends SceneTree

const Terrain := preload("res://addons/chunkserve/terrain.gd")
const Character := preload("character.gd")

var terrain: Terrain
var character: Character
var tally := {}

var _test := StreamPeerTCP.new()


func _initialize() -> void:
	Engine.max_fps = 60
	_test.connect_to_host("127.0.0.1", int(OS.get_cmdline_user_args()[0]))
	var line := ""
	while _test.poll() == OK and _test.get_status() != StreamPeerTCP.STATUS_NONE:
		if _test.get_status() == StreamPeerTCP.STATUS_CONNECTED and _test.get_available_bytes() > 0:
			line += _test.get_string(_test.get_available_bytes())
		if line.ends_with("\n"):
			var order: Array = JSON.parse_string(line)
			var result: Variant = await callv("do_" + order[0], order[1])
			_test.put_data((Terrain.Http.to_json([result]) + "\n").to_utf8_buffer())
			line = ""
		await process_frame
	quit()


func do_start(server: String, settings: Dictionary) -> void:
	tally = {"puts": 0, "retries": 0, "caught_up": 0, "shifts": 0, "data_changes": 0}
	terrain = Terrain.new()
	terrain.server = server
	do_configure(settings)
	character = Character.new(terrain)
	terrain.player = character
	terrain.regions_changed.connect(func(put, _removed): tally.puts += put.size())
	terrain.edit_retrying.connect(func(_problem): tally.retries += 1)
	terrain.data_changed.connect(func(cells): tally.data_changes += cells.size())
	terrain.caught_up.connect(func(): tally.caught_up += 1)
	terrain.origin_shifted.connect(func(_offset): tally.shifts += 1)


func do_stop() -> void:
	for node in root.get_children():
		node.free()


func do_configure(settings: Dictionary) -> void:
	for setting: String in settings:
		terrain.set(setting, settings[setting])


func do_set_token(token: String) -> void:
	terrain.token = token


func do_move(x: int, y: int, z: int) -> void:
	if not terrain.is_inside_tree():
		root.add_child(terrain)
		root.add_child(character)
	character.position = terrain.position_of(Vector3i(x, y, z)) + Vector3(0.5, 0.5, 0.5)


func do_has_colliders_at(x: int, y: int, z: int) -> bool:
	return terrain.has_colliders_at(terrain.position_of(Vector3i(x, y, z)))


func do_settled() -> bool:
	return await terrain.settled()


## All batches are given in one frame.
func do_edit(...batches: Array) -> Array:
	var answers := []
	for ops: Array in batches:
		(func(): answers.append(await terrain.edit(ops))).call()
	while answers.size() < batches.size():
		await process_frame
	return answers


func do_edit_partially(ops: Array) -> Dictionary:
	return await terrain.edit(ops, true)


func do_data_at(x: int, y: int, z: int) -> Variant:
	return terrain.data_at(Vector3i(x, y, z))


## Each click is [shape, point, normal, forward].
func do_rotations_for(clicks: Array) -> Array:
	return clicks.map(func(click): return terrain.rotation_for.callv([click[0]] + click.slice(1).map(_vector)))


func do_report() -> Dictionary:
	var report := {
		"state": Terrain.State.keys()[terrain.state].to_lower(),
		"detail": terrain.problem.get("detail"),
		"etags": terrain._meshes.etags(),
		"materials": terrain.palette.size(),
		"shapes": terrain.shapes.size(),
		"feet": character.position,
		"origin_cell": terrain.origin_cell,
		"is_on_floor": character.is_on_floor(),
	}
	return report.merged(tally)


## By id: the corners of the triangles in cells, counter-clockwise.
func do_colliders() -> Dictionary:
	var by_id := {}
	for body: StaticBody3D in terrain._colliders.get_children():
		var corners: PackedVector3Array = body.shape_owner_get_shape(0, 0).get_faces()
		corners.reverse()
		by_id[body.name.replace(" ", "/")] = Array(body.transform * corners)
	return by_id


## A row for each corner of each triangle, counter-clockwise.
func do_corners(id: String) -> Array:
	var mesh: Mesh = terrain._meshes.get_node(id.replace("/", " ")).mesh
	var rows := []
	for surface in mesh.get_surface_count():
		var arrays := mesh.surface_get_arrays(surface)
		for index: int in arrays[Mesh.ARRAY_INDEX]:
			var at: Vector3 = arrays[Mesh.ARRAY_VERTEX][index]
			var normal: Vector3 = arrays[Mesh.ARRAY_NORMAL][index]
			var shade: Color = arrays[Mesh.ARRAY_COLOR][index]
			var uv: Vector2 = arrays[Mesh.ARRAY_TEX_UV][index]
			var material: float = arrays[Mesh.ARRAY_TEX_UV2][index].x
			rows.append([at, normal, [material, shade.r, 15 * shade.g, 15 * shade.b], [uv.x, uv.y]])
	rows.reverse()
	return rows


func do_let_go(speed: float) -> void:
	character.speed = speed
	character.is_free = true


func do_dig_below() -> Dictionary:
	var ray := PhysicsRayQueryParameters3D.create(character.position, character.position + Vector3.DOWN)
	ray.from.y += 1
	ray.exclude = [character.get_rid()]
	var hit := root.world_3d.direct_space_state.intersect_ray(ray)
	return await terrain.edit(
		[{"op": "set", "at": terrain.cell_behind(hit.position, hit.normal), "cell": "air"}]
	)


## The cell that a ray hits, and the cell to build in.
func do_cast(from: Array, to: Array) -> Array:
	await physics_frame
	var ray := PhysicsRayQueryParameters3D.create(_vector(from), _vector(to))
	ray.exclude = [character.get_rid()]
	var hit := root.world_3d.direct_space_state.intersect_ray(ray)
	return [terrain.cell_behind(hit.position, hit.normal), terrain.cell_before(hit.position, hit.normal)]


func do_request(path: String, body: Dictionary) -> Dictionary:
	return await terrain.request(path, body)


func do_load_glb(path: String) -> void:
	var document := GLTFDocument.new()
	var state := GLTFState.new()
	document.append_from_file(path, state)
	root.add_child(document.generate_scene(state))


## Under an even white light, in which a surface shows its own colour.
func do_photograph(path: String, eye: Array, target: Array) -> void:
	var camera := Camera3D.new()
	camera.environment = Environment.new()
	camera.environment.background_mode = Environment.BG_COLOR
	camera.environment.background_color = Color.SKY_BLUE
	camera.environment.ambient_light_source = Environment.AMBIENT_SOURCE_COLOR
	camera.environment.ambient_light_color = Color.WHITE
	camera.environment.reflected_light_source = Environment.REFLECTION_SOURCE_DISABLED
	root.add_child(camera)
	camera.look_at_from_position(_vector(eye), _vector(target))
	camera.make_current()
	for _frame in 3:
		await RenderingServer.frame_post_draw
	root.get_texture().get_image().save_png(path)
	camera.free()


func _vector(parts: Array) -> Vector3:
	return Vector3(parts[0], parts[1], parts[2])
