## A copy of the data on the view's cells, kept as docs/stream.md describes.
extends RefCounted

signal changed(cells: Array[Vector3i])

## By cell: `{at, cell, data}`.
var entries: Dictionary[Vector3i, Dictionary] = {}


func apply(update: Dictionary) -> void:
	var touched := {}
	# Each connection sends all of the data again.
	if update.is_first:
		for cell in entries:
			touched[cell] = true
		entries.clear()
	for entry: Dictionary in update.get("data", []):
		var cell := Vector3i(int(entry.at[0]), int(entry.at[1]), int(entry.at[2]))
		touched[cell] = true
		if entry.data == null:
			entries.erase(cell)
		else:
			entries[cell] = entry
	if touched:
		var cells: Array[Vector3i] = []
		cells.assign(touched.keys())
		changed.emit(cells)
