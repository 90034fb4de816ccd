"""The add-on, built and installed as an extension in real Blender, against the wpd that WPD names."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

# Before Blender starts, so that it leaves the user's own settings alone.
HOME = tempfile.TemporaryDirectory()
os.environ["BLENDER_USER_RESOURCES"] = HOME.name

import bpy  # noqa: I001
import addon_utils

WPD = str(Path(os.environ.get("WPD", Path(__file__).parents[3] / "target/debug/wpd")).resolve())
MODULE = "bl_ext.user_default.wpd"
CHAIN = ["Near/MainGrid_L0_X0_Y0", "Mid/HLOD_0_L0_X0_Y0", "Far/HLOD_1_L0_X0_Y0"]


@pytest.fixture(scope="session")
def addon():
    tool = next(Path(bpy.utils.system_resource("SCRIPTS")).rglob("blender_ext.py"))
    package, repository = Path(HOME.name) / "wpd.zip", Path(HOME.name) / "extensions/user_default"
    repository.mkdir(parents=True, exist_ok=True)
    build = ["build", "--source-dir", Path(__file__).parents[1] / "wpd", "--output-filepath", package]
    install = ["install-files", package, "--local-dir", repository, "--blender-version", bpy.app.version_string]
    for arguments in (build, install):
        subprocess.run([sys.executable, tool, *arguments], check=True)
    return addon_utils.enable(MODULE, default_set=True, persistent=True, handle_error=pytest.fail)


class Studio:
    def __init__(self, addon, folder):
        self.addon, self.state, self.world, self.file = addon, addon.session.state, folder / "World", folder / "a.blend"

    def save(self):
        bpy.ops.wm.save_as_mainfile(filepath=str(self.file))
        assert self.state.error == ""
        return self.state.touched

    def wpd(self, *arguments):
        return self.addon.client.run(WPD, self.world, *arguments)

    def actors(self):
        return {actor["label"]: actor for actor in self.wpd("actors")["actors"]}

    def baked_by_saving(self):
        """The files that a save touches, and the HLODs that the daemon then bakes."""
        self.wpd("rebuild")
        seen = len(self.wpd("daemon", "logs", "-n", "9999")["lines"])
        touched = self.save()
        self.wpd("rebuild")
        lines = self.wpd("daemon", "logs", "-n", "9999")["lines"][seen:]
        return touched, [line.split()[2] for line in lines if line.split()[1] == "baked"]

    def tick_until(self, is_done):
        deadline = time.monotonic() + 120
        while not is_done():
            assert time.monotonic() < deadline and not self.state.report.error
            time.sleep(self.addon.session.tick())

    def panel_text(self):
        texts = []
        layout = SimpleNamespace(prop=getattr, label=lambda text, icon="": texts.append(text), operator=texts.append)
        layout.box = layout.column = lambda **_: layout
        for panel in self.addon.panels.CLASSES[1:]:
            panel.draw(SimpleNamespace(layout=layout), bpy.context)
        return " ".join(texts)


@pytest.fixture
def studio(addon, tmp_path):
    """A textured hut at (10, -10), a second of the same mesh far away, and a ball."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.preferences.addons[MODULE].preferences.program = WPD
    bpy.context.scene.wpd.enabled = True
    bpy.ops.mesh.primitive_uv_sphere_add(location=(80, -10, 0))
    bpy.context.object.name = "Ball"
    bpy.ops.mesh.primitive_cube_add(size=4, location=(10, -10, 2))
    hut = bpy.context.object
    hut.name = "Hut"
    material, image = bpy.data.materials.new("Walls"), bpy.data.images.new("Bricks", 16, 16)
    image.generated_type = "COLOR_GRID"
    texture = material.node_tree.nodes.new("ShaderNodeTexImage")
    texture.image = image
    material.node_tree.links.new(texture.outputs[0], material.node_tree.nodes["Principled BSDF"].inputs["Base Color"])
    hut.data.materials.append(material)
    duplicate(hut, "Far hut").location = (600, -600, 2)
    studio = Studio(addon, tmp_path)
    studio.save()
    yield studio
    studio.wpd("daemon", "stop")


def duplicate(obj, name):
    copy = obj.copy()
    copy.name = name
    bpy.context.scene.collection.objects.link(copy)
    return copy


def test_the_first_save_makes_a_world_with_shared_meshes_and_starts_the_daemon(studio):
    assert studio.actors()["Hut"]["bounds"] == {"min": [8, 0, 8], "max": [12, 4, 12]}
    assert [len(list(studio.world.glob(f"Meshes/**/*.{kind}"))) for kind in ("gltf", "png")] == [2, 1]
    assert studio.wpd("status")["daemon"] and studio.wpd("rebuild")["problems"] == []
    assert sorted(obj.name for obj in bpy.data.objects) == ["Ball", "Far hut", "Hut"] and len(bpy.data.meshes) == 2


def test_moving_one_object_writes_one_file_and_rebakes_only_its_chain(studio):
    bpy.data.objects["Hut"].location.x += 3
    assert studio.baked_by_saving() == ([studio.actors()["Hut"]["path"]], CHAIN)
    assert studio.baked_by_saving() == ([], [])
    bpy.ops.wm.open_mainfile(filepath=str(studio.file))
    assert studio.baked_by_saving() == ([], [])


@pytest.mark.parametrize("part", ["vertex", "material", "image"])
def test_an_edited_mesh_is_written_without_its_actors(studio, part):
    if part == "vertex":
        bpy.data.objects["Hut"].data.vertices[0].co.z -= 1
    elif part == "material":
        bpy.data.materials["Walls"].node_tree.nodes["Principled BSDF"].inputs["Roughness"].default_value = 0.9
    else:
        bpy.data.images["Bricks"].pixels = [1, 0, 0, 1] * 256
    touched, baked = studio.baked_by_saving()
    assert all(path.startswith("Meshes/") for path in touched) and len([p for p in touched if ".gltf" in p]) == 1
    assert len(baked) == 6 and "Near/MainGrid_L0_X1_Y0" not in baked


def test_a_rename_keeps_the_guid_and_a_duplicate_gets_its_own_even_with_the_old_name(studio):
    guid, hut = studio.actors()["Hut"]["guid"], bpy.data.objects["Hut"]
    hut.name = "Zebra house"
    assert studio.baked_by_saving()[1] == [] and studio.actors()["Zebra house"]["guid"] == guid
    bpy.ops.wm.open_mainfile(filepath=str(studio.file))
    bpy.data.objects["Zebra house"].name = "Renamed again"
    duplicate(bpy.data.objects["Renamed again"], "Zebra house")
    studio.save()
    actors = studio.actors()
    assert actors["Renamed again"]["guid"] == guid and len({actor["guid"] for actor in actors.values()}) == 4


def test_a_deleted_object_takes_its_files_and_no_others(studio):
    mine = studio.world / "__ExternalActors__/a/mine.json"
    mine.write_text(json.dumps({"guid": "1" * 32, "components": []}))
    bpy.data.objects.remove(bpy.data.objects["Ball"])
    studio.save()
    assert sorted(studio.actors()) == ["Far hut", "Hut", "mine"] and len(list(studio.world.rglob("*.gltf"))) == 1


def test_modifiers_text_and_collection_instances_are_written_as_they_are_seen(studio):
    bpy.data.objects["Hut"].modifiers.new("Row", "ARRAY").count = 3
    bpy.ops.object.text_add(location=(20, -20, 0))
    grove, tree = bpy.data.collections.new("Grove"), bpy.data.objects["Ball"]
    for x in (0, 5):
        grove.objects.link(copy := tree.copy())
        copy.location = (x, 0, 0)
    bpy.ops.object.collection_instance_add(collection="Grove", location=(30, -30, 0))
    studio.save()
    actors = studio.actors()
    assert [round(actors[name]["bounds"]["max"][0]) for name in ("Hut", "Far hut", "Grove")] == [20, 602, 36]
    assert actors["Text"]["bounds"] is not None and studio.wpd("rebuild")["problems"] == []


def test_the_panel_shows_the_state_and_names_a_problems_object(studio):
    own = bpy.data.objects["Hut"].wpd
    own.hlod_layer, own.movable = "Naer", True
    studio.save()
    assert studio.actors()["Hut"]["reason"] == "movable"
    assert "3 actors; the daemon is running" in studio.panel_text()
    assert "Hut: the unknown HLOD layer `Naer`" in studio.panel_text()
    bpy.context.preferences.addons[MODULE].preferences.program = "/no/such/program"
    bpy.ops.wm.save_mainfile()
    assert "Cannot find the wpd program" in studio.panel_text()


def test_hlods_are_shown_and_reloaded_but_never_saved_or_written(studio):
    def shown():
        return {obj["wpd_artifact"] for obj in bpy.data.objects if obj.type == "MESH" and "wpd_artifact" in obj}

    def current():
        studio.wpd("rebuild")
        return {hlod["hash"] for hlod in studio.wpd("list")["hlods"] if hlod["level"] == 0}

    bpy.context.scene.wpd.show, before = True, current()
    studio.tick_until(lambda: shown() == before)
    bpy.data.objects["Hut"].location.x += 3
    assert len(studio.save()) == 1 and len(current() - before) == 1
    studio.tick_until(lambda: shown() == current())
    assert len(bpy.data.meshes) == 2 + 3 and bpy.context.view_layer.objects.active.name == "Hut"
    bpy.context.scene.wpd.show = False
    assert (len(bpy.data.objects), len(bpy.data.images)) == (3, 1)
    copy = studio.file.with_name("copy.blend")
    copy.write_bytes(studio.file.read_bytes())
    with bpy.data.libraries.load(str(copy)) as (saved, _):
        assert (len(saved.objects), len(saved.meshes), len(saved.images)) == (3, 2, 1)


@pytest.mark.parametrize("mode", ["EDIT", "SCULPT"])
def test_a_save_in_another_mode_writes_the_mesh_and_stays_in_that_mode(studio, mode):
    bpy.data.objects["Hut"].modifiers.new("Smooth", "SUBSURF")
    bpy.ops.object.mode_set(mode=mode)
    studio.save()
    assert bpy.context.object.mode == mode and len(studio.actors()) == 3
    assert len(list(studio.world.rglob("*.gltf"))) == 3


def test_shape_keys_are_applied_and_leave_nothing_behind(studio):
    hut = bpy.data.objects["Hut"]
    hut.shape_key_add()
    tall = hut.shape_key_add()
    tall.data[1].co.z, tall.value = 9, 1
    studio.save()
    studio.save()
    assert studio.actors()["Hut"]["bounds"]["max"][1] == 11 and len(bpy.data.shape_keys) == 1


def test_what_is_hidden_from_view_is_written_and_what_does_not_render_is_not(studio):
    hut, ball, shelf = bpy.data.objects["Hut"], bpy.data.objects["Ball"], bpy.data.collections.new("Shelf")
    bpy.context.scene.collection.children.link(shelf)
    bpy.context.scene.collection.objects.unlink(bpy.data.objects["Far hut"])
    shelf.objects.link(bpy.data.objects["Far hut"])
    hut.hide_set(True)
    ball.hide_viewport = shelf.hide_viewport = True
    ball.location.x += 1
    assert studio.save() == [studio.actors()["Ball"]["path"]] and len(studio.actors()) == 3
    assert hut.hide_get() and ball.hide_viewport and shelf.hide_viewport
    shelf.hide_render = True
    studio.save()
    assert sorted(studio.actors()) == ["Ball", "Hut"]


def test_each_scene_has_its_own_folder_and_a_renamed_folder_leaves_nothing_behind(studio):
    first, second = bpy.context.scene, bpy.data.scenes.new("Second")
    second.wpd.enabled = True
    second.collection.objects.link(bpy.data.objects.new("Shed", bpy.data.objects["Hut"].data))
    studio.save()
    first.wpd.source = "renamed"
    studio.save()
    folders = sorted(actor["path"].split("/")[1] for actor in studio.wpd("actors")["actors"])
    assert folders == ["a_Second"] + ["renamed"] * 3


def test_a_numbered_version_carries_on_but_another_file_must_take_the_folder_over(studio):
    studio.file = studio.file.with_name("a_v02.blend")
    assert studio.save() == []
    bpy.data.objects.remove(bpy.data.objects["Ball"])
    bpy.ops.wm.save_as_mainfile(filepath=str(studio.file.with_name("south.blend")))
    assert "holds a_v02.blend" in studio.state.error and "wpd.take_over" in studio.panel_text()
    assert len(studio.actors()) == 3
    bpy.ops.wpd.take_over()
    assert len(studio.actors()) == 2 and not studio.state.error


def test_an_overridden_library_object_keeps_its_guid_and_a_missing_library_removes_nothing(studio):
    library = studio.file.with_name("library.blend")
    bpy.data.libraries.write(str(library), {bpy.data.objects["Ball"]})
    bpy.data.objects.remove(bpy.data.objects["Ball"])
    with bpy.data.libraries.load(str(library), link=True) as (_, linked):
        linked.objects = ["Ball"]
    bpy.context.scene.collection.objects.link(linked.objects[0].override_create())
    studio.save()
    bpy.ops.wm.open_mainfile(filepath=str(studio.file))
    assert studio.save() == []
    library.unlink()
    bpy.ops.wm.open_mainfile(filepath=str(studio.file))
    bpy.ops.wm.save_mainfile()
    assert "is missing" in studio.state.error and len(studio.actors()) == 3


def test_a_damaged_mesh_is_written_again_and_a_damaged_ledger_is_named(studio):
    mesh = next(studio.world.rglob("*.gltf"))
    mesh.write_text("{")
    assert studio.save() == [mesh.relative_to(studio.world).as_posix()]
    (studio.world / "Meshes/a/blender.json").write_text("[]")
    bpy.ops.wm.save_mainfile()
    assert "blender.json is damaged" in studio.state.error


def test_an_object_added_among_the_hlods_is_saved(studio):
    bpy.context.scene.wpd.show = True
    studio.tick_until(lambda: "wpd HLODs" in bpy.data.collections)
    bpy.data.collections["wpd HLODs"].objects.link(bpy.data.objects.new("Shed", bpy.data.objects["Hut"].data))
    studio.save()
    bpy.ops.wm.open_mainfile(filepath=str(studio.file))
    assert "Shed" in bpy.context.scene.objects and "Shed" in studio.actors()
