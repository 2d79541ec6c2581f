## A body with its origin at its feet, which falls and walks along x once it is let go.
extends CharacterBody3D

const Terrain := preload("res://addons/chunkserve/terrain.gd")

var is_free := false
var speed := 0.0

var _terrain: Terrain


func _init(terrain: Terrain) -> void:
	_terrain = terrain
	var collider := CollisionShape3D.new()
	collider.shape = CapsuleShape3D.new()
	collider.shape.radius = 0.3
	collider.shape.height = 1.8
	collider.position.y = 0.9
	add_child(collider)


func _physics_process(delta: float) -> void:
	if is_free and _terrain.has_colliders_at(position):
		velocity = Vector3(speed, velocity.y - 20 * delta, 0)
		move_and_slide()
