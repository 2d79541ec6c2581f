## Requests to one world. An answer is the server's JSON object with `ok` and `status` added,
## or `bytes` for other content. The status is 0 if no answer came.
extends Node

const TEMPORARY_STATUSES := [0, 408, 429, 500, 502, 503, 504]
const FIRST_BACKOFF_MS := 250
const MOST_BACKOFF_MS := 5000

## The world's address, with no slash at its end.
var base := ""
var token := ""


static func is_temporary(problem: Dictionary) -> bool:
	# A `key` names a damaged chunk, which no waiting mends.
	return int(problem.status) in TEMPORARY_STATUSES and not problem.has("key")


## With jitter, so that the players of a restarted server do not all come at once.
static func backoff_ms(failures: int) -> int:
	return int(minf(FIRST_BACKOFF_MS * 2.0 ** failures, MOST_BACKOFF_MS) * randf_range(0.5, 1))


## Empty unless the bytes are a JSON object.
static func parse_object(bytes: PackedByteArray) -> Dictionary:
	var json := JSON.new()
	var is_json := json.parse(bytes.get_string_from_utf8()) == OK
	return json.data if is_json and json.data is Dictionary else {}


## Vectors become arrays, where `JSON.stringify` would make strings of them.
static func to_json(value: Variant) -> String:
	return JSON.stringify(_plain(value), "", true, true)


## The paths that the server gives out have the world's prefix, and follow this.
func origin() -> String:
	return "/".join(base.split("/").slice(0, 3))


func headers() -> PackedStringArray:
	return ["Authorization: Bearer " + token] if token else []


func sleep(milliseconds: int) -> void:
	await (Engine.get_main_loop() as SceneTree).create_timer(milliseconds / 1000.0, true, false, true).timeout


## A POST if there is a body.
func send(url: String, header_lines: PackedStringArray, body: String, timeout_ms: int) -> Dictionary:
	var request := HTTPRequest.new()
	add_child(request)
	var method := HTTPClient.METHOD_POST if body else HTTPClient.METHOD_GET
	var lines := header_lines + PackedStringArray(["Content-Type: application/json"])
	var outcome := []
	request.request_completed.connect(func(...given: Array) -> void: outcome.assign(given))
	# The request's own timeout runs on game time, and a request that leaves the tree never ends.
	var deadline_ms := Time.get_ticks_msec() + timeout_ms
	if request.request(url, lines, method, body) == OK:
		while not outcome and Time.get_ticks_msec() < deadline_ms:
			await (Engine.get_main_loop() as SceneTree).process_frame
	request.queue_free()
	if not outcome or outcome[0] != HTTPRequest.RESULT_SUCCESS:
		return {"ok": false, "status": 0, "detail": "got no answer from " + origin()}
	return _answer(outcome[1], outcome[2], outcome[3])


static func _answer(status: int, header_lines: PackedStringArray, bytes: PackedByteArray) -> Dictionary:
	var by_name := {}
	for line in header_lines:
		by_name[line.get_slice(":", 0).to_lower()] = line.get_slice(":", 1).strip_edges()
	var answer := parse_object(bytes) if "json" in by_name.get("content-type", "") else {"bytes": bytes}
	answer.merge({"ok": status == HTTPClient.RESPONSE_OK, "status": status}, true)
	if not answer.ok:
		answer.merge({"detail": "the server answered %d" % status})
	if by_name.has("retry-after"):
		answer.retry_after_ms = 1000 * int(by_name["retry-after"])
	return answer


static func _plain(value: Variant) -> Variant:
	if value is Vector3 or value is Vector3i:
		return [value.x, value.y, value.z]
	# Godot reads every number as a float, and the server wants ids and cells back as whole numbers.
	if value is float and value == floorf(value) and absf(value) < 2.0 ** 53:
		return int(value)
	if value is Array:
		return Array(value, TYPE_NIL, "", null).map(_plain)
	if value is Dictionary:
		var members := {}
		for key: Variant in value:
			members[key] = _plain(value[key])
		return members
	return value
