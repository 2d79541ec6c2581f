## Reads the stream's binary message: a `.quads` file, and then patches.
extends RefCounted

const HEADER_BYTES := 12
const REGION_HEADER_BYTES := 44
const LIGHT_FLAG := 16
const TEXTURES_FLAG := 32
const LZ4_LEAST_MATCH := 4

var _bytes: PackedByteArray
var _at := HEADER_BYTES
var _plane_count := 8


## A region's expanded block: field k of face i is `planes[k * count + i]`.
class Faces:
	var planes := PackedByteArray()
	var count := 0


func _init(bytes: PackedByteArray) -> void:
	_bytes = bytes
	var flags := bytes.decode_u16(6)
	if flags & (LIGHT_FLAG | TEXTURES_FLAG):
		_plane_count = 13 if flags & LIGHT_FLAG else 9


static func is_readable(bytes: PackedByteArray) -> bool:
	return (
		bytes.size() >= HEADER_BYTES
		and bytes.slice(0, 4).get_string_from_ascii() == "CSQD"
		and bytes.decode_u16(4) in [1, 2, 3, 4]
	)


func next_region() -> Faces:
	var faces := Faces.new()
	faces.count = _bytes.decode_u32(_at + 28)
	var end := _at + REGION_HEADER_BYTES + _bytes.decode_u32(_at + 40)
	_at += REGION_HEADER_BYTES
	faces.planes = _expand_lz4(end)
	return faces


## Patches follow the last region.
func next_patched(old: Faces) -> Faces:
	var splices := PackedInt64Array()
	for _number in 3 * _varint():
		splices.append(_varint())
	var faces := Faces.new()
	for plane in _plane_count:
		var from := plane * old.count
		for splice in range(0, splices.size(), 3):
			var keep := splices[splice]
			var add := splices[splice + 2]
			faces.planes.append_array(old.planes.slice(from, from + keep))
			faces.planes.append_array(_bytes.slice(_at, _at + add))
			from += keep + splices[splice + 1]
			_at += add
		faces.planes.append_array(old.planes.slice(from, (plane + 1) * old.count))
		if plane == 0:
			faces.count = faces.planes.size()
	return faces


# Godot has no LZ4. Runs are copied as slices, as a loop over bytes is slow in GDScript.
func _expand_lz4(end: int) -> PackedByteArray:
	var out := PackedByteArray()
	while _at < end:
		var token := _bytes[_at]
		_at += 1
		var literals := _lz4_length(token >> 4)
		out.append_array(_bytes.slice(_at, _at + literals))
		_at += literals
		if _at >= end:
			break
		var from := out.size() - _bytes.decode_u16(_at)
		_at += 2
		var size := out.size() + _lz4_length(token & 15) + LZ4_LEAST_MATCH
		# A match that overlaps its own output repeats, and so doubles with each round.
		while out.size() < size and from < out.size():
			out.append_array(out.slice(from, from + size - out.size()))
	return out


func _lz4_length(nibble: int) -> int:
	var length := nibble
	var goes_on := nibble == 15
	while goes_on:
		length += _bytes[_at]
		goes_on = _bytes[_at] == 255
		_at += 1
	return length


func _varint() -> int:
	var value := 0
	var shift := 0
	var goes_on := true
	while goes_on:
		value |= (_bytes[_at] & 127) << shift
		goes_on = _bytes[_at] > 127
		shift += 7
		_at += 1
	return value
