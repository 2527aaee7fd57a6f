"""The commands for using askance on photos."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, NoReturn

from typer import Argument, Exit, Option

from askance.cli import options as o
from askance.cli.printing import print_result, printable
from askance.errors import AskanceError, needs_extra
from askance.inputs.progress import say

if TYPE_CHECKING:
    from askance.cli.jobs import JobSettings


class BulkOptions(NamedTuple):
    source: Path | None
    photos: Path | None
    output: Path | None
    ray: str | None


def _run_bulk(settings: JobSettings, source: Path, bulk: BulkOptions) -> NoReturn:
    from askance.cli.bulk import BulkRun

    if bulk.output is None:
        raise AskanceError("--input needs --output.")
    verdicts = BulkRun(settings, source, bulk.photos, bulk.output, bulk.ray).run()
    counts = ", ".join(f"{count:,} {verdict.replace('_', ' ')}" for verdict, count in verdicts.most_common())
    say(printable(f"Wrote {verdicts.total():,} rows to {bulk.output}{': ' if counts else ''}{counts}."))
    raise Exit(1 if verdicts["error"] else 0)


def _run(
    settings: JobSettings,
    photo: str | None,
    questions: list[str] | None,
    as_json: bool,
    bulk: BulkOptions,
    answer: str | None = None,
) -> Any:
    """Prints the results and gives them. A bulk run, or any error, exits instead."""
    from askance.cli.jobs import Job
    from askance.inputs.photos import Photo
    from askance.inputs.tables import to_json

    if bulk.source and (photo or answer):
        raise AskanceError("Give a photo and questions, or --input, but not both.")
    if bulk.source:
        _run_bulk(settings, bulk.source, bulk)
    if not photo or not questions:
        raise AskanceError("Give a photo and at least one question, or --input and --output.")
    if any(bulk):
        raise AskanceError("--photos, --output and --ray go with --input. To save these results, use --json.")
    loaded = Photo(photo)
    results = Job(settings).run([(loaded, question, answer) for question in questions])
    if not as_json and all(result.error for result in results):
        raise AskanceError(results[0].message)
    for question, result in zip(questions, results, strict=True):
        if as_json:
            print(to_json({"image": photo, "question": question} | result.to_dict()))
        else:
            print_result(result)
    if any(result.error for result in results):
        raise Exit(1)
    return results


def check(
    photo: o.PhotoPath = None,
    questions: o.Questions = None,
    guard: o.GuardPath = None,
    budget: o.Budget = None,
    light: o.Light = False,
    careful: o.Careful = False,
    model: o.Model = None,
    as_json: o.Json = False,
    source: o.Input = None,
    photos: o.Photos = None,
    output: o.Output = None,
    ray: o.Ray = None,
    device: o.Device = None,
) -> None:
    """Say whether questions apply to a photo, and name any false premise."""
    from askance.cli.jobs import JobSettings

    if model and not careful:
        raise AskanceError("`check` uses --model only with --careful.")
    settings = JobSettings(
        "check", guard=guard, budget=budget, light=light, careful=careful, model=model, device=device
    )
    _run(settings, photo, questions, as_json, BulkOptions(source, photos, output, ray))


def ask(
    photo: o.PhotoPath = None,
    questions: o.Questions = None,
    model: o.Model = None,
    no_guard: Annotated[bool, Option("--no-guard", help="Check no premise.")] = False,
    guard: o.GuardPath = None,
    light: o.Light = False,
    careful: o.Careful = False,
    budget: o.Budget = None,
    as_json: o.Json = False,
    source: o.Input = None,
    output: o.Output = None,
    photos: o.Photos = None,
    ray: o.Ray = None,
    device: o.Device = None,
) -> None:
    """Answer the questions that apply to a photo."""
    from askance.cli.jobs import JobSettings

    settings = JobSettings(
        "ask",
        guard=guard,
        budget=budget,
        light=light,
        careful=careful,
        guarded=not no_guard,
        model=model,
        device=device,
    )
    _run(settings, photo, questions, as_json, BulkOptions(source, photos, output, ray))


def explain(
    library: o.LibraryPath,
    photo: o.PhotoPath = None,
    question: Annotated[str | None, Argument(metavar="QUESTION", show_default=False)] = None,
    answer: Annotated[str | None, Option(help="The answer to explain.  [default: the model's]")] = None,
    top: Annotated[int, Option(help="How many counterexamples to show.")] = 3,
    scorer: Annotated[str, Option(help="askance, distance, random, hard-negative, embedding or a path.")] = "askance",
    model: o.Model = None,
    guard: o.GuardPath = None,
    light: o.Light = False,
    as_json: o.Json = False,
    source: o.Input = None,
    photos: o.Photos = None,
    output: Annotated[Path | None, Option(help="A sheet (.html or .png), or in bulk the table to write.")] = None,
    ray: o.Ray = None,
    device: o.Device = None,
) -> None:
    """Show look-alike photos from a library where the answer changes."""
    from askance.cli.jobs import JobSettings
    from askance.inputs.photos import Photo
    from askance.library.store import Store
    from askance.reports.sheet import check_sheet, write_sheet

    settings = JobSettings(
        "explain", guard=guard, light=light, model=model, library=library, top=top, scorer=scorer, device=device
    )
    sheet = None if source else output
    if sheet:
        check_sheet(sheet, [photo, *settings.files()], Store(library))
    bulk = BulkOptions(source, photos, None if sheet else output, ray)
    results = _run(settings, photo, None if question is None else [question], as_json, bulk, answer)
    if sheet and photo and question:
        write_sheet(sheet, Photo(photo), question, results[0])


def index(
    folders: Annotated[list[Path], Argument(metavar="FOLDER...", show_default=False)],
    library: o.LibraryPath,
    prune: Annotated[bool, Option("--prune", help="Also drop photos whose drive or folder is gone.")] = False,
    ray: o.Ray = None,
    device: o.Device = None,
) -> None:
    """Add folders of photos to a library, or bring it up to date."""
    from askance.library.indexing import index_folders
    from askance.library.store import Store

    store = Store(library)
    report = index_folders(store, folders, prune, device, ray)
    for problem in report.unreadable:
        say(f"Skipped: {printable(problem)}")
    print(
        f"{report.encoded:,} encoded, {report.reused:,} renamed or copied, {report.unchanged:,} unchanged, "
        f"{report.removed:,} removed, {len(report.unreadable):,} skipped. "
        f"The library holds {store.table().count_rows():,} photos."
    )
    if report.offline:
        print(f"Kept {report.offline:,} missing photos, as their drive may be unplugged. --prune drops them.")


def calibrate(
    source: Annotated[Path, Option("--input", help="Your own questions: image, question and, if some are not, fair.")],
    output: Annotated[Path, Option(help="The file to write, for --guard.")],
    photos: o.Photos = None,
    budget: o.Budget = None,
    light: o.Light = False,
    device: o.Device = None,
) -> None:
    """Fit the guard's false-alarm budget to your own fair questions."""
    from askance.guard.calibrating import calibrate_on_table
    from askance.guard.calibration_file import save_calibration
    from askance.guard.guard import Guard
    from askance.inputs.outputs import check_output

    check_output(output, [source])
    guard = Guard(light=light, device=device)
    fitted = calibrate_on_table(guard, source, photos or Path(), budget)
    save_calibration(output, fitted.calibration, guard.version, guard.calibration)
    print(*fitted.summary(), sep="\n")
    print(printable(f"Use it with --guard {output}{' --light' if light else ''}"))


def serve(
    port: Annotated[int, Option(min=0, max=65535)] = 8420,
    host: Annotated[str, Option(help="Any address but loopback needs ASKANCE_API_KEY.")] = "127.0.0.1",
    upstream: Annotated[str | None, Option(metavar="URL", help="The chat endpoint to guard, ending in /v1.")] = None,
    mode: Annotated[
        Literal["warn", "hint", "stop", "observe"] | None,
        Option(help="What a false premise leads to.  [default: warn, or stop with no upstream]"),
    ] = None,
    allow_origin: Annotated[
        list[str] | None, Option(metavar="ORIGIN", help="Admit an app or page from this origin; may repeat.")
    ] = None,
    check_timeout: Annotated[
        float, Option(min=0.01, metavar="SECONDS", help="A chat whose check takes longer goes on unchecked.")
    ] = 2.0,
    log: Annotated[Path | None, Option(metavar="FOLDER", help="Keep each question and verdict, for `review`.")] = None,
    log_photos: Annotated[bool, Option("--log-photos", help="Keep the photos in the log too.")] = False,
    library: Annotated[str | None, Option(metavar="LIB", help="A library, for counterexamples.")] = None,
    model: o.Model = None,
    guard: o.GuardPath = None,
    budget: o.Budget = None,
    light: o.Light = False,
    device: o.Device = None,
) -> None:
    """Guard a chat endpoint, and serve an HTTP API and a page."""
    os.environ["ASKANCE_NO_CACHE"] = "1"  # nothing of a client's photos or questions is cached on disk
    with needs_extra("serve", "The server"):
        from askance.server import app
    from askance.guard.guard import Guard

    if log_photos and not log:
        raise AskanceError("--log-photos needs --log.")
    options = app.Options(
        model=model,
        library=library,
        upstream=upstream,
        mode=mode,
        key=os.environ.get("ASKANCE_API_KEY") or None,
        upstream_key=os.environ.get("ASKANCE_UPSTREAM_KEY") or None,
        origins=tuple(allow_origin or ()),
        check_seconds=check_timeout,
        log=log,
        log_photos=log_photos,
    )
    app.serve(lambda: Guard(guard, budget=budget, light=light, device=device), options, host, port)


def demo(folder: Annotated[Path, Argument(help="Where to put the photos.")] = Path("demo-photos")) -> None:
    """Copy a few public-domain photos to a folder, and check three questions about one."""
    from askance.cli.demo import QUESTIONS, copy_photos

    copy_photos(folder)
    photo = str(folder / "coffee.png")
    print("$ askance check", shlex.quote(photo), *(f'"{question}"' for question in QUESTIONS), flush=True)
    check(photo, QUESTIONS)
