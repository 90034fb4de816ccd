"""Writes the objects and meshes that changed."""

import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import bpy
from mathutils import Matrix

from . import identity, ledger, meshes, settings, survey
from .ledger import Folder, Ledger

Y_UP = Matrix(((1, 0, 0, 0), (0, 0, 1, 0), (0, -1, 0, 0), (0, 0, 0, 1)))


class FolderTakenError(ValueError):
    pass


def file_name(name: str) -> str:
    """Safe on every system, and another for each name even where case is ignored."""
    return re.sub(r"[^\w-]", "_", name.lower())[:40] + "_" + hashlib.sha256(name.encode()).hexdigest()[:6]


def sync(scene: bpy.types.Scene, world: Path, take_over: bool) -> list[str]:
    """Returns the paths that it wrote or removed."""
    folder = Folder(world, scene.wpd.source)
    old, new = folder.read(), Ledger(_blend_from(world))
    if not take_over and (world / old.blend).is_file() and _unnumbered(old.blend) != _unnumbered(new.blend):
        raise FolderTakenError(
            f"the folder {folder.name} holds {Path(old.blend).name}. Choose another to add this file to the world, or"
            " take it over to replace that one"
        )
    files: dict[str, bytes] = {}
    intact = {mark: sizes for mark, sizes in old.meshes.items() if folder.has(sizes)}
    with survey.of(scene, set(intact)) as found:
        new.meshes = {mark: sizes for mark, sizes in intact.items() if mark in found.names}
        gltf_of = {mark: path for mark, sizes in new.meshes.items() for path in sizes if path.endswith(".gltf")}
        taken = set(gltf_of.values())
        for mark, mesh in found.new_meshes.items():
            # An edited mesh takes its old file, so that its actors' files stay as they are.
            name = file_name(found.names[mark])
            name += f"_{mark[:8]}" if f"{folder.meshes}/{name}.gltf" in taken else ""
            own = {f"{folder.meshes}/{path}": content for path, content in meshes.export(mesh, name).items()}
            files |= own
            new.meshes[mark] = {path: len(content) for path, content in own.items()}
            gltf_of[mark] = f"{folder.meshes}/{name}.gltf"
            taken.add(gltf_of[mark])

    to_world = Matrix.Scale(scene.unit_settings.scale_length, 4) @ Y_UP
    for obj, placements in found.placements.items():
        guid = identity.guid_of(obj, folder.name)
        actor = _actor(obj, guid, {gltf_of[mark]: at for mark, at in placements.items()}, to_world)
        new.actors.append(f"{folder.actors}/{guid}.json")
        files[new.actors[-1]] = (json.dumps(actor, indent=1, ensure_ascii=False) + "\n").encode()
    new.actors.sort()
    return folder.replace(old, new, files) + _empty_abandoned_folders(world, new.blend)


def _blend_from(world: Path) -> str:
    path = Path(bpy.data.filepath).resolve()
    return Path(os.path.relpath(path, world) if path.anchor == world.anchor else path).as_posix()


def _unnumbered(blend: str) -> str:
    """town.blend, town1.blend and town_v02.blend are versions of one file."""
    return re.sub(r"([ ._-]v?)?\d*\.blend$", "", blend)


def _empty_abandoned_folders(world: Path, blend: str) -> list[str]:
    """Those that this file wrote, and that none of its scenes names any more."""
    named, touched = {Folder(world, scene.wpd.source).name for scene in bpy.data.scenes}, []
    for name in {path.parent.name for path in world.glob(f"Meshes/*/{ledger.NAME}")} - named:
        with suppress(ValueError):
            folder = Folder(world, name)
            old = folder.read()
            touched += folder.replace(old, Ledger(), {}) if old.blend == blend else []
    return touched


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
