## The materials of the four render groups, which take colours and textures from the palette.
extends Node

signal changed

const Http := preload("http.gd")

const GROUPS := ["opaque", "emissive", "cutout", "translucent"]
const SHADERS := [
	preload("shaders/opaque.gdshader"),
	preload("shaders/emissive.gdshader"),
	preload("shaders/cutout.gdshader"),
	preload("shaders/translucent.gdshader"),
]
const TRANSLUCENT_ALPHA := 0.7
const TEXTURES_TIMEOUT_MS := 120000

var http: Http
var wants_textures := true:
	set(value):
		wants_textures = value
		_follow_strip()
var palette: Array = []
## Places in `GROUPS`. An id with no entry is opaque, as on the server.
var group_of_material := PackedByteArray()
var materials: Array[ShaderMaterial] = []

var _strip: Variant
var _strip_url := ""
var _loaded_strip_url := ""


func _init() -> void:
	for shader: Shader in SHADERS:
		materials.append(ShaderMaterial.new())
		materials[-1].shader = shader


func set_parameter(parameter: StringName, value: Variant) -> void:
	for material in materials:
		material.set_shader_parameter(parameter, value)


func is_loading() -> bool:
	return _strip_url != _loaded_strip_url


## `strip` is the update's `textures`.
func set_palette(entries: Array, strip: Variant) -> void:
	palette = entries
	group_of_material.resize(256)
	group_of_material.fill(0)
	for entry: Dictionary in palette:
		group_of_material[int(entry.id)] = GROUPS.find(entry.group)
	_strip = strip
	_follow_strip()
	changed.emit()


func _follow_strip() -> void:
	var url: String = _strip.url if _strip and wants_textures else ""
	if url != _strip_url:
		_strip_url = url
		_loaded_strip_url = ""
		if url:
			_load_strip(url)
	_paint()


# Until the textures have come, the colours are drawn.
func _paint() -> void:
	var colors := PackedColorArray()
	var layers := PackedVector3Array()
	colors.resize(256)
	colors.fill(Color.MAGENTA)
	layers.resize(256)
	layers.fill(-Vector3.ONE)
	for entry: Dictionary in palette:
		var alpha := TRANSLUCENT_ALPHA if entry.group == "translucent" else 1.0
		colors[int(entry.id)] = Color(entry.color, alpha)
		if _loaded_strip_url and entry.layers:
			layers[int(entry.id)] = Vector3(entry.layers.top, entry.layers.side, entry.layers.bottom)
	set_parameter("colors", colors)
	set_parameter("layers", layers)


func _load_strip(url: String) -> void:
	var failures := 0
	while url == _strip_url:
		var answer := await http.send(http.origin() + url, http.headers(), "", TEXTURES_TIMEOUT_MS)
		var strip := Image.new()
		if url == _strip_url and answer.ok and strip.load_png_from_buffer(answer.bytes) == OK:
			set_parameter("textures", _layers_of(strip))
			_loaded_strip_url = url
			_paint()
			return
		await http.sleep(Http.backoff_ms(failures))
		failures += 1


static func _layers_of(strip: Image) -> Texture2DArray:
	var size := strip.get_width()
	var images: Array[Image] = []
	strip.convert(Image.FORMAT_RGBA8)
	for top in range(0, strip.get_height(), size):
		images.append(strip.get_region(Rect2i(0, top, size, size)))
		images[-1].generate_mipmaps()
	var layers := Texture2DArray.new()
	layers.create_from_images(images)
	return layers
