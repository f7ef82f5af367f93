"""Loads a model, and turns whatever is wrong with it into a message that points at its line."""

import inspect
import linecache
import sys
import traceback
import types
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from abel.base.errors import AbelError
from abel.commuter.model import Model
from abel.commuter.symbolic.solver import UndecidedError
from abel.commuter.symbolic.values import Struct, fields_of, maker_of

_PACKAGE = Path(__file__).parent


class ModelError(AbelError):
    def __init__(self, file: str, line: int, reason: str) -> None:
        super().__init__(f"{file}:{line}: {reason}\n    {linecache.getline(file, line).strip()}")


def _is_models_own(file: str) -> bool:
    path = Path(file)
    is_ours = path.is_relative_to(_PACKAGE.parent) and path.parent != _PACKAGE / "models"
    is_library = path.is_relative_to(sys.base_prefix + "/lib") or path.is_relative_to(sys.prefix)
    return path.is_file() and not is_ours and not is_library


def definition_of(culprit: Any, field: str | None = None) -> tuple[str, int]:
    """Where a function or a class is defined, or one field of the class."""
    lines, first = inspect.getsourcelines(culprit)
    starts = (f"{field}:",) if field else ("def ", "class ")
    offset = next((n for n, line in enumerate(lines) if line.lstrip().startswith(starts)), 0)
    return inspect.getfile(culprit), first + offset


@contextmanager
def blaming(culprit: Any, field: str | None = None) -> Iterator[None]:
    """Blames the innermost line of the model that was running, or else the culprit's definition."""
    try:
        yield
    except (ModelError, UndecidedError):
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [(at.filename, at.lineno or 0) for at in frames if _is_models_own(at.filename)]
        raise ModelError(*own[-1] if own else definition_of(culprit, field), _say(error)) from error


def _say(error: Exception) -> str:
    return f"{type(error).__name__}: {error.args[0] if len(error.args) == 1 else error}"


def load(file: Path, name: str | None = None) -> type[Model]:
    """The model called `name` in a Python file, or else the last one that it defines."""
    module = sys.modules["user_model"] = types.ModuleType("user_model")
    module.__file__ = str(file)
    try:
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
    except SyntaxError as error:
        raise ModelError(str(file), error.lineno or 1, f"SyntaxError: {error.msg}") from error
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        if not (lines := [at.lineno or 0 for at in frames if at.filename == str(file)]):
            raise AbelError(f"cannot read {file}: {getattr(error, 'strerror', error)}") from error
        raise ModelError(str(file), lines[-1], _say(error)) from error
    structs = [
        value
        for value in vars(module).values()
        if isinstance(value, type)
        and issubclass(value, Struct)
        and value.__module__ == "user_model"
    ]
    for struct in structs:
        _check_fields(struct)
    models = [kind for kind in structs if issubclass(kind, Model) and name in (None, kind.__name__)]
    if not models:
        raise AbelError(f"{file} defines no subclass of Model{f' called {name}' if name else ''}")
    if not models[-1].calls():
        raise ModelError(*definition_of(models[-1]), "no method is marked @call")
    return models[-1]


def _check_fields(struct: type[Struct]) -> None:
    with blaming(struct):
        fields = fields_of(struct)
    for name, kind in fields.items():
        with blaming(struct, name):
            maker_of(kind)
