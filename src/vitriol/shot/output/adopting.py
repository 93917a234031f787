"""Saving a delivery that has no take: one from before there were takes, or whose folder in takes/ was deleted."""

import contextlib
import shutil
from pathlib import Path

from vitriol.core.errors import VitriolError
from vitriol.formats.alembic.archive import APPLICATION, writer_of
from vitriol.shot.files import copy_file, read_json
from vitriol.shot.output.folder import OutputFolder
from vitriol.shot.output.journal import Journal, Record, record_of
from vitriol.shot.output.names import BOOKKEEPING, CURRENT, DELIVERED, RENDERS, REPORT, STAGE, TAKE, moved_name
from vitriol.shot.output.takes import ATTACHED, SavedTake, render_records, write_facts


def adopt(folder: OutputFolder) -> SavedTake | None:
    """Return the take at the top level, having saved it if need be. The caller is `changing` the folder."""
    top, takes = folder.path, folder.takes
    if (take := takes.current()) or STAGE not in folder.journal.records:
        return take
    folder.journal.add(_renders_and_exports(top))
    plan, report, draft = read_json(top / DELIVERED), read_json(top / REPORT), top / BOOKKEEPING / "adopting"
    names = [name for name in folder.journal.records if (top / name).is_file() and name != REPORT]
    if has_report := bool(plan) and report.get("plan") == plan.get("id") and REPORT in folder.journal.records:
        names.append(REPORT)
    shutil.rmtree(draft, ignore_errors=True)
    (draft / BOOKKEEPING).mkdir(parents=True)
    for name in names + [DELIVERED] * bool(plan):
        copy_file(top / name, draft / moved_name(name))
    records = (folder.journal.intact(name) or folder.journal.records[name][-1] for name in names)
    Journal(draft).rewrite(record | {"name": moved_name(record["name"])} for record in records)

    facts = read_json(top / CURRENT)
    number = facts.get("number")
    if not isinstance(number, int) or takes.path_of(number).exists():
        number = takes.next_number()
    made = folder.journal.records[STAGE][-1]["modified"] / 1e9
    for file in (draft / TAKE, top / CURRENT):
        write_facts(file, number, report if has_report else {"take": plan.get("take", {})} | facts, made)
    return takes.add(draft, number)


def _renders_and_exports(top: Path) -> list[Record]:
    found = []
    with contextlib.suppress(VitriolError):  # Without Alembic's library, no file is known to be an export.
        found += [record_of(file.name, file, ATTACHED) for file in top.glob("*.abc") if writer_of(file) == APPLICATION]
    for books in (top / RENDERS).glob(f"*/{BOOKKEEPING}"):
        if books.resolve().is_relative_to(top.resolve()):
            found += render_records(f"{RENDERS}/{books.parent.name}", books.parent)
            with contextlib.suppress(OSError):  # They would keep the folder from leaving with its files.
                (books / "lock").unlink(missing_ok=True)
                (books / "change.lock").unlink(missing_ok=True)
                (books / "scratch").rmdir()
    return found
