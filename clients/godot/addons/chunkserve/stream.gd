## Keeps one WebSocket to the stream open: it resumes after a break, and notices a silent server.
extends RefCounted

const Http := preload("http.gd")

const CHUNK_CELLS := 16
const HYSTERESIS_CELLS := 4
# The default of 64 kB is less than a long `have` or a large update.
const INBOUND_BYTES := 1 << 25
const OUTBOUND_BYTES := 1 << 21
const PING_AFTER_MS := 3000
const PONG_WITHIN_MS := 8000
# A silent socket is kept a while longer: on a slow line, one large message looks the same.
const GIVE_UP_AFTER_MS := 28000

## Why no update comes, as `{status, detail}`. It is empty while all is well.
var problem := {}
## The chunk that the server centres the view on, once it has read all that was sent.
var center_chunk := Vector3i.ZERO
var token := "":
	set = _set_token

var _url := ""
var _have: Callable
var _socket: WebSocketPeer
var _has_moved := false
var _has_updated := false
var _update := {}
var _sync := {"type": "sync", "id": 0, "revision": 0}
var _failures := 0
var _retry_at_ms := 0
var _heard_at_ms := 0
var _pinged_at_ms := 0


## `have` gives the etags of the regions that are held, by id.
func _init(have: Callable) -> void:
	_have = have


static func chunk_of(cell: Vector3i) -> Vector3i:
	return (cell - Vector3i(cell.x & 15, cell.y & 15, cell.z & 15)) / CHUNK_CELLS


## Starts afresh at the next `poll`.
func open(url: String) -> void:
	close()
	_url = url
	_retry_at_ms = 0
	problem = {}


func close() -> void:
	if _socket:
		_socket.close()
	_socket = null
	_has_moved = false
	_has_updated = false
	_update = {}


## Closes the socket. It is opened again later, if waiting can cure the problem.
func fail(why: Dictionary) -> void:
	close()
	problem = why
	_retry_at_ms = Time.get_ticks_msec() + Http.backoff_ms(_failures)
	_failures += 1


func is_open() -> bool:
	return _has_moved


func has_given_up() -> bool:
	return not problem.is_empty() and not Http.is_temporary(problem)


## Asks for an update whose `synced` is the result, once the view is whole and shows `revision`.
func request_sync(revision: int) -> int:
	_sync = {"type": "sync", "id": _sync.id + 1, "revision": revision}
	_send(_sync)
	return _sync.id


func poll(player_cell: Vector3i) -> void:
	if not _socket:
		if not has_given_up() and Time.get_ticks_msec() >= _retry_at_ms:
			_connect()
		return
	_socket.poll()
	if _socket.get_ready_state() == WebSocketPeer.STATE_CLOSED:
		var what := "lost the connection to " if _has_moved else "cannot open a WebSocket to "
		fail(_problem_of_close(what + _url.get_slice("?", 0)))
		return
	if _socket.get_ready_state() == WebSocketPeer.STATE_OPEN:
		_move(player_cell)
	_watch()


## The next update with its binary message as `meshes`, or nothing if none is whole yet.
## `is_first` marks the first of a connection.
func take_update() -> Dictionary:
	while _socket and _socket.get_available_packet_count() > 0:
		_note_heard()
		problem = {}
		var packet := _socket.get_packet()
		if _update and not _socket.was_string_packet():
			var update := _update.merged({"meshes": packet, "is_first": not _has_updated})
			_has_updated = true
			_update = {}
			_failures = 0
			return update
		var message := Http.parse_object(packet)
		match message.get("type"):
			"update":
				_update = message
			"error":
				fail({"status": int(message.status), "detail": message.detail})
	return {}


func _connect() -> void:
	_socket = WebSocketPeer.new()
	_socket.inbound_buffer_size = INBOUND_BYTES
	_socket.outbound_buffer_size = OUTBOUND_BYTES
	_note_heard()
	if not _url.begins_with("http://") and not _url.begins_with("https://"):
		fail({"status": 400, "detail": "the server's address must start with http:// or https://"})
	else:
		_socket.connect_to_url("ws" + _url.trim_prefix("http"))


func _move(cell: Vector3i) -> void:
	var from_middle := Vector3(cell - center_chunk * CHUNK_CELLS) - Vector3.ONE * 7.5
	var furthest := absf(from_middle[from_middle.abs().max_axis_index()])
	if _has_moved and furthest < CHUNK_CELLS / 2.0 + HYSTERESIS_CELLS:
		return
	center_chunk = chunk_of(cell)
	var move := {"type": "move", "position": [cell.x + 0.5, cell.y + 0.5, cell.z + 0.5]}
	if _has_moved:
		_send(move)
		return
	_has_moved = true
	_send(move.merged({"have": _have.call(), "token": token if token else null}))
	if _sync.id:
		_send(_sync)


# The wait for a pong counts from its ping, as the game itself may have stood still.
func _watch() -> void:
	var now_ms := Time.get_ticks_msec()
	var silence := {"status": 0, "detail": "the server has stopped answering"}
	if _socket.get_available_packet_count() > 0:
		_note_heard()
	elif not _pinged_at_ms:
		if now_ms > _heard_at_ms + PING_AFTER_MS:
			_pinged_at_ms = now_ms
			_send({"type": "ping"})
	elif now_ms > _pinged_at_ms + GIVE_UP_AFTER_MS:
		fail(silence)
	elif now_ms > _pinged_at_ms + PONG_WITHIN_MS:
		problem = silence


func _note_heard() -> void:
	_heard_at_ms = Time.get_ticks_msec()
	_pinged_at_ms = 0


# Godot drops the messages that come together with a close, so an error is read from its reason.
func _problem_of_close(otherwise: String) -> Dictionary:
	var reason := _socket.get_close_reason().split(" ", true, 1)
	if reason.size() == 2 and reason[0].is_valid_int():
		return {"status": int(reason[0]), "detail": reason[1]}
	return {"status": 0, "detail": otherwise}


func _send(message: Dictionary) -> void:
	if _has_moved and _socket.get_ready_state() == WebSocketPeer.STATE_OPEN:
		_socket.send_text(JSON.stringify(message))


func _set_token(value: String) -> void:
	if value == token:
		return
	token = value
	if token and not problem:
		_send({"type": "token", "token": token})
	else:
		open(_url)
