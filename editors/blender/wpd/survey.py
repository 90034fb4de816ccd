"""Finds what a scene renders: its meshes, by fingerprint, and where each object places them."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import bpy
from mathutils import Matrix

from .fingerprint import Fingerprints


@dataclass
class Survey:
    names: dict[str, str] = field(default_factory=dict)
    # Copies of the meshes that are yet to be exported, since Blender's own are gone once it moves on.
    new_meshes: dict[str, bpy.types.Mesh] = field(default_factory=dict)
    placements: dict[bpy.types.Object, dict[str, list[Matrix]]] = field(default_factory=dict)


@contextmanager
def object_mode() -> Iterator[None]:
    """In edit mode an evaluated mesh has no polygons, and copying one crashes Blender."""
    active = bpy.context.view_layer.objects.active
    with ExitStack() as undo:
        if active and active.mode != "OBJECT":
            undo.callback(bpy.ops.object.mode_set, mode=active.mode)
            bpy.ops.object.mode_set(mode="OBJECT")
        yield


@contextmanager
def of(scene: bpy.types.Scene, known: set[str]) -> Iterator[Survey]:
    """Meshes whose fingerprints are `known` are not copied."""
    missing = [library.filepath for library in bpy.data.libraries if library.is_missing]
    if missing:
        raise ValueError(f"the library {missing[0]} is missing, and its objects would leave the world")
    view_layer = bpy.context.view_layer if scene == bpy.context.scene else scene.view_layers[0]
    survey = Survey()
    try:
        with ExitStack() as undo, bpy.context.temp_override(scene=scene, view_layer=view_layer):
            _fill(survey, known, _reveal(view_layer.layer_collection, view_layer, undo))
        yield survey
    finally:
        bpy.data.batch_remove(survey.new_meshes.values())


def _reveal(layer: bpy.types.LayerCollection, view_layer: bpy.types.ViewLayer, undo: ExitStack) -> set[int]:
    """Returns the objects that render. Blender evaluates only what is in view, so hidden ones are shown for now."""
    if layer.collection.hide_render:
        return set()
    own = [] if layer.exclude else [it for it in layer.collection.objects if not (it.hide_render or it.is_runtime_data)]
    for item in (layer, layer.collection, *own):
        if item.hide_viewport:
            undo.callback(setattr, item, "hide_viewport", True)
            item.hide_viewport = False
    for obj in own:
        if obj.hide_get(view_layer=view_layer):
            undo.callback(obj.hide_set, True, view_layer=view_layer)
            obj.hide_set(False, view_layer=view_layer)
    return {obj.session_uid for obj in own}.union(*(_reveal(child, view_layer, undo) for child in layer.children))


def _fill(survey: Survey, known: set[str], rendered: set[int]) -> None:
    """Instances of collections and of geometry nodes belong to the object that makes them."""
    fingerprints, depsgraph = Fingerprints(), bpy.context.evaluated_depsgraph_get()
    marks: dict[tuple[int, ...], str] = {}
    for instance in depsgraph.object_instances:
        drawn, owner = instance.object, (instance.parent or instance.object).original
        if drawn.type != "MESH" or not instance.show_self or owner.session_uid not in rendered:
            continue
        if not drawn.data.polygons:
            continue
        materials = [slot.material and slot.material.original for slot in drawn.material_slots]
        key = (drawn.data.as_pointer(), *(material.session_uid if material else 0 for material in materials))
        if key not in marks:
            mark = marks[key] = fingerprints.of(drawn.data, materials)
            if mark not in known and mark not in survey.names:
                survey.new_meshes[mark] = _copy(drawn, materials, depsgraph)
            is_plain = drawn.original.type == "MESH" and not drawn.original.modifiers
            survey.names.setdefault(mark, drawn.original.data.name if is_plain else drawn.original.name)
        placements = survey.placements.setdefault(owner, defaultdict(list))
        placements[marks[key]].append(instance.matrix_world.copy())


def _copy(
    drawn: bpy.types.Object, materials: list[bpy.types.Material | None], depsgraph: bpy.types.Depsgraph
) -> bpy.types.Mesh:
    # A plain copy would leave its shape keys behind in the artist's file.
    has_keys = drawn.data.shape_keys is not None
    mesh = bpy.data.meshes.new_from_object(drawn, depsgraph=depsgraph) if has_keys else drawn.data.copy()
    for index, material in enumerate(materials[: len(mesh.materials)]):
        mesh.materials[index] = material
    return mesh
