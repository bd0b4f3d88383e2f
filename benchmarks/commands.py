"""Every command from start to end, on a campaign of Perna's size and on a small study."""

from functools import partial

import inputs
import real_events
import tomli_w
from harness import best, command, fresh_run, heading, python, row, size, sized
from yardsticks import against_direct, bare_read, bare_write, direct_seconds, imports

import sirenscale as ss


def headline(folder):
    study, store = inputs.campaign(folder), folder / "campaign.zarr"
    one = fresh_run(study, store, "-j", 1)
    runs = sorted(fresh_run(study, store, "-j", 2) for _ in range(sized(3, 1)))
    two = runs[len(runs) // 2]
    paths = str(study), str(folder / "python.zarr")
    called = python("-c", f"import sirenscale as ss; ss.run(*{paths!r}, workers=2)")

    total, each = ss.status(store)["total"], direct_seconds()
    heading(f"{total:,} posteriors, with galaxies from {inputs.cone()[1]}")
    against_direct(f"`run -j 2`, median of {len(runs)}", two, total, each, cores=2)
    against_direct("`run -j 1`", one, total, each, cores=1)
    against_direct("`ss.run(workers=2)`", called, total, each, cores=2)
    against_writing("`run -j 2`", two, store)

    heading("Commands on that campaign")
    without_a_store(folder)
    on_a_store(study, store)


def quickstart(folder):
    heading("Commands on `quickstart`")
    study, store = inputs.bundled("quickstart", folder), folder / "quickstart.zarr"
    against_writing("`run`", fresh_run(study, store), store)
    on_a_store(study, store)


def against_writing(case, timing, store):
    written = size(store)
    floor = imports() + bare_write(written, store.parent)
    row(case, timing.seconds, "imports and a bare write", floor, f"{written / 1e9:.2f} GB written")


def without_a_store(folder):
    (folder / "bad.toml").write_text("sede = 1")
    real = real_events.study_of(*real_events.made_up(folder))
    (folder / "real.toml").write_text(tomli_w.dumps(real), "utf-8")
    interpreter = best(partial(python, "-c", "pass"))
    for case, call in {
        "`--help`": partial(command, "--help"),
        "`--version`": partial(command, "--version"),
        "a bad study": partial(command, "run", folder / "bad.toml", status=2),
        "`init`": partial(command, "init"),
        "`schema`": partial(command, "schema"),
        "`measure`": partial(command, "measure", folder / "real.toml", "-o", folder / "real.zarr"),
    }.items():
        row(case, best(call), "starting Python", interpreter)


def on_a_store(study, store):
    for case, arguments in {
        "`plan`": ("plan", study),
        "`status`": ("status", store),
        "`run`, all done": ("run", study, "-o", store),
        "`summary`": ("summary", store),
        "`budget`": ("budget", store),
    }.items():
        row(case, best(partial(command, *arguments)), "imports", imports())
    los = ss.open_results(store)["los"].values[0]
    select = "--select", f"los={los}", "--select", "threshold=1550"
    exported = command("export", store, "-o", store.with_suffix(".mock"), *select)
    row("`export`", exported.seconds, "imports", imports())
    floor = imports() + bare_read(store, "c.*")
    for case, arguments in {
        "`verify`": ("verify", store),
        "`report`": ("report", store, "-o", store.with_suffix(".html")),
    }.items():
        row(case, command(*arguments).seconds, "imports and a bare read", floor)
