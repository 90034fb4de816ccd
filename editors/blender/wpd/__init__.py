"""Writes a Blender scene to a wpd world on each save, and shows what wpd makes of it."""

import bpy

from . import panels, session, settings

CLASSES = (*settings.CLASSES, *panels.CLASSES)


def register() -> None:
    for cls in CLASSES:
        bpy.utils.register_class(cls)
    settings.attach()
    session.start()


def unregister() -> None:
    session.stop()
    settings.detach()
    for cls in reversed(CLASSES):
        bpy.utils.unregister_class(cls)
