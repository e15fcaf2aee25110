"""Where skills are kept, and how far up a project's own files are looked for."""

import os
from pathlib import Path

from chimera_lsp._system.folders import PROJECT_FOLDER, config_folder, is_relocated

_SHARED = (".claude", ".agents")


def from_repository_root(folder: Path) -> list[Path]:
    """The folders from the root of its git repository down to this one."""
    home = Path(os.path.realpath(os.path.expanduser("~")))
    way = [folder, *folder.parents]
    for depth, above in enumerate(way):
        # A home that is kept in git is no part of the projects in it.
        if home.is_relative_to(above):
            break
        if os.path.exists(above / ".git"):
            return way[depth::-1]
    return [folder]


def of_user() -> list[Path]:
    home = Path(os.path.expanduser("~"))
    shared = () if is_relocated() else _SHARED
    return [*(home / name / "skills" for name in shared), config_folder() / "skills"]


def of_project(workdir: Path) -> list[Path]:
    names = (*_SHARED, PROJECT_FOLDER)
    return [above / name / "skills" for above in from_repository_root(workdir) for name in names]


def skill_files(folders: list[Path]) -> list[Path]:
    return [
        folder / skill / name
        for folder in folders
        for skill in _names_in(folder)
        for name in _names_in(folder / skill)
        if name.lower() == "skill.md"
    ]


def is_part_of_a_skill(path: Path, workdir: Path) -> bool:
    """`path` is real. The user's links to skills are followed, and a project's are not."""
    own = (Path(os.path.realpath(file.parent)) for file in skill_files(of_user()))
    return any(map(path.is_relative_to, (*of_project(workdir), *own)))


def _names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []
