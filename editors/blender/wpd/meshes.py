"""Exports one mesh with Blender's own glTF exporter."""

import hashlib
import json
import tempfile
from pathlib import Path
from urllib.parse import unquote

import bpy


def export(mesh: bpy.types.Mesh, name: str) -> dict[str, bytes]:
    """Its files by relative path, the .gltf last. The others are named by content, so meshes share their textures."""
    collection, obj = bpy.data.collections.new("wpd export"), bpy.data.objects.new("wpd export", mesh)
    try:
        collection.objects.link(obj)
        bpy.context.scene.collection.children.link(collection)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "mesh.gltf"
            bpy.ops.export_scene.gltf(
                filepath=str(path),
                export_format="GLTF_SEPARATE",
                collection=collection.name,
                export_animations=False,
                export_skins=False,
                export_morph=False,
                will_save_settings=False,
            )
            return _gather(path, name)
    finally:
        bpy.data.batch_remove([obj, collection])


def _gather(path: Path, name: str) -> dict[str, bytes]:
    document, files = json.loads(path.read_bytes()), {}
    for folder, parts in (("Buffers", document.get("buffers", [])), ("Textures", document.get("images", []))):
        for part in parts:
            source = path.parent / unquote(part["uri"])
            content = source.read_bytes()
            part["uri"] = f"{folder}/{hashlib.sha256(content).hexdigest()[:16]}{source.suffix}"
            files[part["uri"]] = content
    return files | {f"{name}.gltf": json.dumps(document, indent=1).encode()}
