"""The manual's script, in a project that Godot's editor has imported."""

import os
import re
import subprocess

from tests.support.editing import bearer
from tests.support.programs import ROOT

SCENE = """[gd_scene format=3]
[ext_resource type="Script" path="res://addons/chunkserve/terrain.gd" id="terrain"]
[ext_resource type="Script" path="res://player.gd" id="player"]
[ext_resource type="Script" path="res://hand.gd" id="hand"]
[sub_resource type="CapsuleShape3D" id="capsule"]
radius = 0.3
[node name="Game" type="Node3D"]
script = ExtResource("hand")
[node name="Terrain" type="Node3D" parent="." node_paths=PackedStringArray("player")]
script = ExtResource("terrain")
server = "{url}"
player = NodePath("../Player")
radius = 2
[node name="Player" type="CharacterBody3D" parent="."]
script = ExtResource("player")
[node name="Shape" type="CollisionShape3D" parent="Player"]
shape = SubResource("capsule")
"""

HAND = """extends Node3D
func _ready():
	Engine.max_fps = 60
	await $Terrain.caught_up
	while not $Player.is_on_floor():
		await get_tree().physics_frame
	var height = $Player.position.y
	Input.action_press("ui_accept")
	while $Player.position.y > height - 0.4:
		await get_tree().physics_frame
	print("fell in")
	get_tree().quit()
"""


def test_the_manuals_player_lands_digs_and_falls_in(new_godot_project, start_server):
    server, project = start_server(), new_godot_project()
    script, *_ = re.findall(r"```gdscript\n(.*?)```", (ROOT / "docs/clients.md").read_text(), re.DOTALL)
    (project / "player.gd").write_text(script)
    (project / "hand.gd").write_text(HAND)
    (project / "game.tscn").write_text(SCENE.format(url=server.url))
    environment = os.environ | {"TOKEN": bearer(server)["Authorization"].removeprefix("Bearer ")}
    for argument in ("--import", "game.tscn"):
        command = [os.environ["GODOT"], "--headless", "--path", project, argument]
        ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        assert (ended.returncode, ended.stderr) == (0, "")
    assert re.search(r'\{ "\w+": 1.0 \}', ended.stdout)
    assert "fell in" in ended.stdout
