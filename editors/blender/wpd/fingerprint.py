"""Hashes all that decides how a mesh is exported, far faster than exporting it."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
import numpy as np

# For each type of attribute: its field, the numbers in each element, and their type.
ATTRIBUTES: dict[str, tuple[str, int, Any]] = {
    "FLOAT": ("value", 1, np.float32),
    "INT": ("value", 1, np.int32),
    "FLOAT2": ("vector", 2, np.float32),
    "FLOAT_VECTOR": ("vector", 3, np.float32),
    "FLOAT_COLOR": ("color", 4, np.float32),
    "BYTE_COLOR": ("color", 4, np.float32),
}
NODE_LOOKS = {prop.identifier for prop in bpy.types.Node.bl_rna.properties} - {"mute"}
MATERIAL_FIELDS = ("name", "use_backface_culling", "surface_render_method", "metallic", "roughness", "diffuse_color")


class Fingerprints:
    """Good for one save: it hashes each material once."""

    def __init__(self) -> None:
        self._materials: dict[int, str] = {}

    def of(self, mesh: bpy.types.Mesh, materials: list[bpy.types.Material | None]) -> str:
        digest = hashlib.blake2b(digest_size=16)
        arrays = [
            (mesh.loops, "vertex_index", 1, np.int32),
            (mesh.polygons, "loop_start", 1, np.int32),
            (mesh.corner_normals, "vector", 3, np.float32),
        ]
        # Names that start with a dot are Blender's own, such as the selection.
        attributes = [it for it in mesh.attributes if it.data_type in ATTRIBUTES and not it.name.startswith(".")]
        attributes.sort(key=lambda attribute: attribute.name)
        for items, field, width, kind in arrays + [(it.data, *ATTRIBUTES[it.data_type]) for it in attributes]:
            values = np.empty(len(items) * width, kind)
            items.foreach_get(field, values)
            digest.update(values.tobytes())
        in_use = (
            [layer.name for layer in mesh.uv_layers if layer.active_render],
            mesh.color_attributes.render_color_index,
        )
        digest.update(repr(([it.name for it in attributes], in_use, [self._material(it) for it in materials])).encode())
        return digest.hexdigest()

    def _material(self, material: bpy.types.Material | None) -> str:
        if material is None:
            return ""
        if material.session_uid not in self._materials:
            fields = [_plain(getattr(material, name)) for name in MATERIAL_FIELDS]
            self._materials[material.session_uid] = repr((fields, list(_tree(material.node_tree))))
        return self._materials[material.session_uid]


def _tree(tree: bpy.types.NodeTree | None) -> Iterator[Any]:
    for node in sorted(tree.nodes, key=lambda node: node.name) if tree else ():
        own = [prop.identifier for prop in node.bl_rna.properties if prop.identifier not in NODE_LOOKS]
        sockets = [_plain(getattr(socket, "default_value", None)) for socket in (*node.inputs, *node.outputs)]
        links = [(link.from_node.name, link.from_socket.identifier, link.to_socket.identifier, link.is_muted)
                 for socket in node.inputs for link in socket.links]  # fmt: skip
        yield node.bl_idname, [_plain(getattr(node, name)) for name in own], sockets, links


def _plain(value: Any) -> Any:
    if isinstance(value, bpy.types.Image):
        return _image(value)
    if isinstance(value, bpy.types.NodeTree):
        return list(_tree(value))
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, bpy.types.bpy_struct | bpy.types.bpy_prop_collection | set):
        return None
    return tuple(value)


def _image(image: bpy.types.Image) -> Any:
    path = Path(bpy.path.abspath(image.filepath, library=image.library))
    if image.is_dirty or image.source == "GENERATED":
        pixels = np.empty(len(image.pixels), np.float32)
        image.pixels.foreach_get(pixels)
        content: Any = hashlib.blake2b(pixels.tobytes()).hexdigest()
    elif image.packed_file:
        content = hashlib.blake2b(image.packed_file.data).hexdigest()
    else:
        content = (path.name, path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None
    return content, image.colorspace_settings.name, image.alpha_mode
