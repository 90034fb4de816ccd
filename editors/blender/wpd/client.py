"""Runs the wpd program. Nothing here touches Blender, so it may run on any thread."""

import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

COULD_NOT_RUN = 2


class WpdError(Exception):
    pass


@dataclass
class Report:
    status: dict[str, Any] = field(default_factory=dict)
    hlods: list[dict[str, Any]] = field(default_factory=list)
    error: str = ""


def run(program: str, world: Path, *arguments: str) -> Any:
    command = [program, "-C", str(world), *arguments, "--json"]
    no_window = getattr(subprocess, "CREATE_NO_WINDOW", 0)
    try:
        done = subprocess.run(
            command, capture_output=True, stdin=subprocess.DEVNULL, creationflags=no_window, check=False
        )
    except OSError as error:
        raise WpdError(f"Cannot run {program}: {error.strerror}") from error
    if done.returncode == COULD_NOT_RUN or not done.stdout:
        raise WpdError(done.stderr.decode(errors="replace").strip() or "wpd gave no answer")
    return json.loads(done.stdout)


def report(program: str, world: Path, start_daemon: bool, with_hlods: bool) -> Report:
    try:
        if start_daemon:
            run(program, world, "daemon", "start")
        status = run(program, world, "status")
        for problem in status["problems"]:
            problem["subject"] = problem["label"] or problem["path"]
        return Report(status, run(program, world, "list")["hlods"] if with_hlods else [])
    except WpdError as error:
        return Report(error=str(error))
