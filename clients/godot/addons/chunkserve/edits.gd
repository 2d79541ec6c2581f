## Sends batches in their order, each under one idempotency key until its outcome is known.
extends Node

signal retrying(problem: Dictionary)

const Http := preload("http.gd")

const FIRST_ATTEMPT_MS := 4000
# The server would have given a batch's first answer instead of these, so no attempt was applied.
const CONCLUSIVE_STATUSES := [409, 422]

var http: Http
## How many batches were given, and how many of those have ended, well or not.
var given := 0
var ended := 0
## The newest that any of them made.
var revision := 0


func send(batch: Dictionary, timeout_ms: int) -> Dictionary:
	var body := Http.to_json(batch)
	var deadline_ms := Time.get_ticks_msec() + timeout_ms
	given += 1
	await until_ended(given - 1)
	var answer := await _deliver(body, deadline_ms)
	if answer.ok:
		revision = int(answer.revision)
	ended += 1
	return answer


func until_ended(batches: int) -> void:
	while ended < batches:
		await (Engine.get_main_loop() as SceneTree).process_frame


func _deliver(body: String, deadline_ms: int) -> Dictionary:
	# A key belongs to its author, so all attempts keep the token too.
	var url := http.base + "/v1/edits"
	var headers := http.headers()
	headers.append("Idempotency-Key: " + Crypto.new().generate_random_bytes(16).hex_encode())
	var answer := {"ok": false, "status": 0, "detail": "the edit ran out of time"}
	var is_uncertain := false
	var attempts := 0
	while Time.get_ticks_msec() < deadline_ms:
		attempts += 1
		var timeout_ms := mini(FIRST_ATTEMPT_MS * attempts, deadline_ms - Time.get_ticks_msec())
		answer = await http.send(url, headers, body, timeout_ms)
		if answer.ok or answer.status in CONCLUSIVE_STATUSES:
			is_uncertain = false
			break
		if not Http.is_temporary(answer):
			break
		is_uncertain = is_uncertain or answer.status != HTTPClient.RESPONSE_TOO_MANY_REQUESTS
		var pause_ms: int = answer.get("retry_after_ms", Http.backoff_ms(attempts - 1))
		if Time.get_ticks_msec() + pause_ms >= deadline_ms:
			break
		retrying.emit(answer)
		await http.sleep(pause_ms)
	return answer.merged({"is_uncertain": is_uncertain})
