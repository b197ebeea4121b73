"""`doctor`: checks the engines, and sets up or repairs passlens's own."""

from __future__ import annotations

from passlens.commands.common import listening
from passlens.passes.engine import interpreters
from passlens.passes.engine.own_engines import OWN_ENGINES, cache_folder
from passlens.passes.inputs.options import Options
from passlens.passes.trace import BadInput, DialectName
from passlens.passes.workflows.doctor import abilities
from passlens.passes.workflows.runner import Runner


def doctor(options: Options, repair: bool) -> int:
    works = True
    for dialect in (DialectName.RELAX, DialectName.RELAY):
        if interpreters.can_be_had(dialect):
            works &= _check_default(dialect, repair)
        else:
            print(f"{dialect.title():14} {OWN_ENGINES[dialect].refusal}")
    works &= bool(options.python) or any(map(interpreters.can_be_had, DialectName))
    if options.python:
        working = [_check_yours(dialect, options.python) for dialect in DialectName]
        works &= any(working)
    print(f"{'cache':14} {cache_folder()}")
    return int(not works)


def _check_yours(dialect: DialectName, python: str) -> bool:
    """A TVM that starts counts as working. A line for each feature says whether the feature works with that TVM."""
    if not _check(f"yours, {dialect.title()}", dialect, python):
        return False
    with listening() as listener:
        tried = list(abilities(python, dialect, listener))
    for ability, fault in tried:
        print(f"  {'no ' if fault else 'yes'} {ability}" + (f": {' '.join(fault.split())[:300]}" if fault else ""))
    return True


def _check_default(dialect: DialectName, repair: bool) -> bool:
    """If passlens's own engine exists and does not work, it is set up afresh. The user's TVM is never touched."""
    label, engine = dialect.title(), OWN_ENGINES[dialect]
    if interpreters.is_installed_here(dialect) or not engine.is_ready:
        return _check(label, dialect)
    if not repair and _check(label, dialect):
        return True
    with listening() as listener:
        engine.set_up(listener, afresh=True)
    return _check(label, dialect)


def _check(label: str, dialect: DialectName, python: str | None = None) -> bool:
    try:
        with listening() as listener:
            name = Runner(Options(python=python), listener=listener).engine_name(dialect)
            path = interpreters.interpreter(dialect, python, listener)
    except BadInput as error:
        print(f"{label:14} not working: {error}")
        return False
    print(f"{label:14} {name}  ({path})")
    return True
