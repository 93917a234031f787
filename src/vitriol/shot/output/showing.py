"""Saving the take that a run has staged, and showing a take at the top level of its folder."""

import contextlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from vitriol.shot.files import copy_file, file_statuses, json_text, read_json, write_json
from vitriol.shot.output.adopting import adopt
from vitriol.shot.output.folder import OutputFolder
from vitriol.shot.output.journal import Journal, Record
from vitriol.shot.output.names import (
    BULK,
    CURRENT,
    DELIVERED,
    DELIVERED_FILES,
    PICTURES,
    PLAN,
    REPORT,
    SCULPTED,
    TAKE,
    TAKES,
    moved_name,
)
from vitriol.shot.output.staging import Staging
from vitriol.shot.output.switching import switch
from vitriol.shot.output.takes import ATTACHED, SavedTake, write_facts

_MOST_SHARED = 4  # Takes besides the current one, whose journals each run must read.


def write_report(folder: OutputFolder, report: Mapping[str, Any]) -> None:
    """Replace the top level's report. The take that is there keeps its own."""
    with folder.changing():
        adopt(folder)
        folder.publish(REPORT, _writer_of(report))


def begin_take(folder: OutputFolder, staging: Staging, plan: str) -> None:
    """Get ready to stage a take, which can share the files of the current one, of finals and of any with its plan."""
    if (folder.path / TAKES).is_file():
        folder.check_free([TAKES])
    staging.begin(earlier_journals(folder, plan))


def earlier_journals(folder: OutputFolder, plan: str) -> list[Journal]:
    """Return the journals of the takes whose files a new one can share."""
    others = [take for take in folder.takes.superseded() if take.is_kept or take.plan.get("id") == plan]
    others.sort(key=lambda take: (take.plan.get("id") != plan, -take.number))
    return [take.journal for take in (folder.takes.current(), *others[:_MOST_SHARED]) if take]


def show_first_look(folder: OutputFolder, staging: Staging, name: str) -> Path:
    """Return the file of an early picture, which is in its place unless that would put it in another take."""
    with folder.changing():
        if folder.takes.current():
            return staging.file(name)
        folder.publish(name, lambda file: copy_file(staging.file(name), file))
    return folder.path / name


def finish_take(folder: OutputFolder, staging: Staging, report: dict[str, Any]) -> None:
    """Save the staged take, switch the top level to it, and trim the drafts that it supersedes."""
    with folder.changing():
        folder.check_free(name for name in staging.files if not name.startswith(SCULPTED))
        shown = adopt(folder)
        take = _save(folder, staging, report)
        files = {name: record for name, record in take.journal.intact_files().items() if name != REPORT}
        leaving = folder.journal.intact_files()
        if shown == take:  # Its renders and exports stay as the user has them.
            files, leaving = ({n: r for n, r in each.items() if r["stamp"] != ATTACHED} for each in (files, leaving))
        coming = prepare_to_show(folder, take, files)
        coming |= {CURRENT: take.path / TAKE, DELIVERED: take.path / DELIVERED}
        # A draft's bulk is stored once. Saved in place at the top level, a link would change a take that is kept.
        cached = {status.st_ino for status in file_statuses(folder.cache / DELIVERED_FILES)}
        bulk = {name: (take.path / name).stat() for name in files if name.startswith(BULK)}
        linked = {name for name, status in bulk.items() if status.st_nlink == 1 + (status.st_ino in cached)}
        if take.is_kept:
            break_links(folder, take)
        with folder.publishing(REPORT, _writer_of(report)):
            switch(folder.path, coming, leaving.keys() - files.keys() - {REPORT}, () if take.is_kept else linked)
        with contextlib.suppress(OSError):  # The run has succeeded, and the next one tries again.
            for each in folder.takes.superseded():
                if not (each.is_kept or each.is_being_read):
                    each.trim()


def break_links(folder: OutputFolder, take: SavedTake) -> None:
    """Give the top level copies of the files that are hard links to a take's."""
    pairs = {name: (folder.path / name, take.path / name) for name in take.own_names if name.startswith(BULK)}
    shared = {name: own for name, (top, own) in pairs.items() if top.exists() and own.exists() and top.samefile(own)}
    switch(folder.path, shared, ())


def prepare_to_show(folder: OutputFolder, take: SavedTake, files: Mapping[str, Record]) -> dict[str, Path]:
    """Enter those of a take's files that the top level lacks in its journal, and return what a switch must bring."""
    coming = {}
    files = {moved_name(name): record | {"name": moved_name(name)} for name, record in files.items()}
    for name, record in files.items():
        if own := folder.journal.intact(name):
            if all(own[field] == record[field] for field in ("stamp", "size", "crc")):
                continue
        elif (folder.path / name).exists():
            if name.startswith(SCULPTED):
                continue
            coming[folder.name_for_edited(name)] = folder.path / name
        coming[name] = take.path / moved_name(name)
    folder.journal.add(files[name] for name in coming if name in files)
    return coming


def _save(folder: OutputFolder, staging: Staging, report: dict[str, Any]) -> SavedTake:
    """Return the staged take as a saved one, which is an earlier one if they differ only in the files that it lacks."""
    plan = read_json(folder.path / PLAN)
    same = next((take for take in reversed(folder.takes.saved()) if _is_same(take, plan, staging)), None)
    number = report["delivery"]["take"] = same.number if same else folder.takes.next_number()
    if same:
        same.reopen()
        staging.merge_into(same.path)
        return SavedTake(same.path)
    staging.publish(REPORT, _writer_of(report))
    staging.collect_files()
    write_json(staging.path / DELIVERED, plan | {"report": {"delivery": report["delivery"]}})
    write_facts(staging.path / TAKE, number, report)
    return folder.takes.add(staging.path, number)


def _is_same(take: SavedTake, plan: Mapping[str, Any], staging: Staging) -> bool:
    def made_from(record: Record) -> tuple[Any, Any]:
        return record["stamp"], record["facts"].get("files")

    if take.plan.get("id") != plan["id"]:
        return False
    staged, saved = staging.files, take.own_names - {REPORT}
    return all(name.startswith(PICTURES) for name in saved ^ staged.keys()) and all(
        made_from(take.journal.records[name][-1]) == made_from(staged[name][1]) for name in saved & staged.keys()
    )


def _writer_of(report: Mapping[str, Any]) -> Callable[[Path], Any]:
    return lambda file: file.write_text(json_text(report, 1))
