"""Writes the objects and meshes that changed. A ledger lists the files that are ours; no other is removed."""

import hashlib
import json
import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import bpy
from mathutils import Matrix

from . import identity, meshes, settings
from .fingerprint import Fingerprints

Y_UP = Matrix(((1, 0, 0, 0), (0, 0, 1, 0), (0, -1, 0, 0), (0, 0, 0, 1)))


@dataclass
class Survey:
    """What a scene draws. Meshes go by their fingerprints."""

    names: dict[str, str] = field(default_factory=dict)
    # Copies of the meshes that are yet to be exported, since Blender's own are gone once it moves on.
    new_meshes: dict[str, bpy.types.Mesh] = field(default_factory=dict)
    placements: dict[bpy.types.Object, dict[str, list[Matrix]]] = field(default_factory=dict)


def file_name(name: str) -> str:
    """Safe on every system, and another for each name even where case is ignored."""
    return re.sub(r"[^\w-]", "_", name.lower())[:40] + "_" + hashlib.sha256(name.encode()).hexdigest()[:6]


def sync(scene: bpy.types.Scene, world: Path) -> list[str]:
    """Returns the paths that it wrote or removed."""
    source = re.sub(r"[^\w-]", "_", scene.wpd.source)
    mesh_folder, actor_folder = f"Meshes/{source}", f"__ExternalActors__/{source}"
    ledger_path = f"{mesh_folder}/blender.json"
    old = json.loads((world / ledger_path).read_bytes()) if (world / ledger_path).exists() else {}
    exported = {
        mark: paths for mark, paths in old.get("meshes", {}).items() if all((world / p).exists() for p in paths)
    }
    survey, files = Survey(), {}
    try:
        _survey(survey, set(exported))
        exported = {mark: paths for mark, paths in exported.items() if mark in survey.names}
        taken = {paths[-1] for paths in exported.values()}
        for mark, mesh in survey.new_meshes.items():
            # An edited mesh takes its old file, so that its actors' files stay as they are.
            name = file_name(survey.names[mark])
            name += f"_{mark[:8]}" if f"{mesh_folder}/{name}.gltf" in taken else ""
            own = {f"{mesh_folder}/{path}": content for path, content in meshes.export(mesh, name).items()}
            files |= own
            exported[mark] = list(own)
            taken.add(exported[mark][-1])
    finally:
        bpy.data.batch_remove(survey.new_meshes.values())

    to_world = Matrix.Scale(scene.unit_settings.scale_length, 4) @ Y_UP
    actors = {}
    for obj, placements in survey.placements.items():
        guid = identity.guid_of(obj, source)
        actor = _actor(obj, guid, {exported[mark][-1]: at for mark, at in placements.items()}, to_world)
        actors[f"{actor_folder}/{guid}.json"] = (json.dumps(actor, indent=1, ensure_ascii=False) + "\n").encode()
    touched = [path for path, content in (files | actors).items() if _write(world / path, content)]

    ledger = {"meshes": exported, "actors": sorted(actors)}
    for path in sorted(_paths(old) - _paths(ledger), reverse=True):
        if any(
            (world / path).resolve().is_relative_to((world / ours).resolve()) for ours in (mesh_folder, actor_folder)
        ):
            (world / path).unlink(missing_ok=True)
            touched.append(path)
    _write(world / ledger_path, json.dumps(ledger, indent=1, sort_keys=True).encode())
    return touched


def _paths(ledger: dict[str, Any]) -> set[str]:
    return {path for paths in (ledger.get("actors", []), *ledger.get("meshes", {}).values()) for path in paths}


def _survey(survey: Survey, known: set[str]) -> None:
    """Instances of collections and of geometry nodes belong to the object that makes them."""
    fingerprints = Fingerprints()
    marks: dict[tuple[int, ...], str] = {}
    for instance in bpy.context.evaluated_depsgraph_get().object_instances:
        drawn, owner = instance.object, (instance.parent or instance.object).original
        is_shown = instance.show_self and not owner.hide_render and not owner.is_runtime_data
        if drawn.type != "MESH" or not is_shown or not drawn.data.polygons:
            continue
        materials = [slot.material and slot.material.original for slot in drawn.material_slots]
        key = (drawn.data.as_pointer(), *(material.session_uid if material else 0 for material in materials))
        if key not in marks:
            mark = marks[key] = fingerprints.of(drawn.data, materials)
            if mark not in known and mark not in survey.names:
                survey.new_meshes[mark] = _copy(drawn, materials)
            is_plain = drawn.original.type == "MESH" and not drawn.original.modifiers
            survey.names.setdefault(mark, drawn.original.data.name if is_plain else drawn.original.name)
        placements = survey.placements.setdefault(owner, defaultdict(list))
        placements[marks[key]].append(instance.matrix_world.copy())


def _copy(drawn: bpy.types.Object, materials: list[bpy.types.Material | None]) -> bpy.types.Mesh:
    mesh = drawn.data.copy()
    for index, material in enumerate(materials[: len(mesh.materials)]):
        mesh.materials[index] = material
    return mesh


def _actor(obj: bpy.types.Object, guid: str, placements: dict[str, list[Matrix]], to_world: Matrix) -> dict[str, Any]:
    def written(matrix: Matrix) -> dict[str, list[float]]:
        return {"matrix": [value + 0.0 for column in (to_world @ matrix @ Y_UP.transposed()).col for value in column]}

    components = [{"type": "static_mesh", "mesh": mesh, **settings.component_fields(obj.wpd)} for mesh in placements]
    actor = {"guid": guid, "label": obj.name, **settings.actor_fields(obj.wpd), "components": components}
    everywhere = [matrix for matrices in placements.values() for matrix in matrices]
    if len(everywhere) == 1:
        return actor | {"transform": written(everywhere[0])}
    for component, matrices in zip(components, placements.values(), strict=True):
        component["instances"] = [written(matrix) for matrix in matrices]
    return actor


def _write(path: Path, content: bytes) -> bool:
    if path.exists() and path.read_bytes() == content:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(path.name + ".tmp")
    temporary.write_bytes(content)
    os.replace(temporary, path)
    return True
