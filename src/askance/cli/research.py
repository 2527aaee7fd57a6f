"""The commands for building data sets, training, measuring and auditing."""

import os
from collections import Counter
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option, Typer

from askance.cli import options as o
from askance.cli.printing import print_table, printable
from askance.errors import AskanceError, needs_extra

mine = Typer(help="Build a data set.", no_args_is_help=True, rich_markup_mode=None)

Source = Annotated[Path, Option("--data", "--library", help="The public data sets, a folder of photos or a library.")]
Table = Annotated[Path, Option(help="The .jsonl, .csv or .parquet table to write.")]
Labeller = Annotated[str | None, Option("--model", help="The answerer that labels unlabelled photos.")]
PhotoLimit = Annotated[int | None, Option(min=2, help="Label at most this many unlabelled photos.")]
SizesChoice = Annotated[Literal["auto", "published", "small"], Option(help="auto is published on the full data.")]
Epochs = Annotated[int | None, Option(min=1, help="Train for at most this many epochs.")]
Glove = Annotated[Path | None, Option(exists=True, dir_okay=False, help="A GloVe text file.")]
Captions = Annotated[Path | None, Option(exists=True, dir_okay=False, help="A JSON map of file name to caption.")]
GeneratedQuestions = Annotated[Path | None, Option(exists=True, dir_okay=False, help="The same, of questions.")]
Captioner = Annotated[str | None, Option(help="The answerer that describes photos.  [default: SmolVLM-256M]")]


def _require_research() -> None:
    """A missing extra should show before hours of work, not after."""
    with needs_extra("research", "This command"):
        for module in ("matplotlib", "numba", "scipy", "sklearn", "torch"):
            import_module(module)


def _use_device(device: str | None) -> None:
    if device:
        os.environ["ASKANCE_DEVICE"] = device


# For commands whose models are made in many places, the choice travels in the environment.
Device = Annotated[str | None, Option(callback=_use_device, help="auto, cpu, cuda or mps.  [default: auto]")]


def _folder_and_corpus(data: Path, outputs: list[Path], model: str | None, limit: int | None) -> tuple[Any, Any]:
    """The first of `outputs` is the table."""
    with needs_extra("research", "Mining"):
        import sklearn  # noqa: F401  (a missing extra should show before the labelling, not after)
    from askance.cli.measuring import report_skipped
    from askance.inputs.folder import DataFolder
    from askance.inputs.outputs import check_output
    from askance.inputs.tables import table_format
    from askance.models.answerers import DEFAULT_MODEL
    from askance.relevance.labelling import load_corpus

    table_format(outputs[0])
    folder = DataFolder(data)
    for output in outputs:
        check_output(output, [*folder.public_files(), *o.model_files(model)])
    corpus = load_corpus(folder, model or DEFAULT_MODEL, limit)
    report_skipped(folder)
    return folder, corpus


@mine.command()
def premises(
    data: Source,
    output: Table,
    method: Annotated[Literal["extended", "qrpe", "doc2vec", "keywords"], Option()] = "extended",
    published: Annotated[
        bool, Option("--published", help="The published recipe: no balance for each question.")
    ] = False,
    order: Annotated[list[int] | None, Option(min=1, max=3, help="Only premises of this order; may repeat.")] = None,
    encoder: o.Encoder = None,
    model: Labeller = None,
    limit: PhotoLimit = None,
    device: Device = None,
) -> None:
    """Pair questions with look-alike photos in which one premise is false."""
    if method in ("doc2vec", "keywords"):
        _require_research()
    samples = output.with_suffix(".html")
    _, corpus = _folder_and_corpus(data, [output, samples], model, limit)
    from askance.models.encoders import DEFAULT_ENCODER
    from askance.relevance.mined_table import write_premises
    from askance.relevance.mining import Recipe, mine_premises
    from askance.reports.page import write_page

    encoder = encoder or DEFAULT_ENCODER
    recipe = Recipe(method, balanced=not published, orders=tuple(order or (1, 2, 3)))
    counts, shortcuts, sheet = write_premises(output, corpus, mine_premises(corpus, encoder, recipe), encoder)
    write_page(samples, sheet)
    print_table(["split", "order", "relevant", "irrelevant"], counts)
    for name, figure in shortcuts.items():
        print(f"{name}, balanced accuracy on test photos: {figure or 'too few rows'}")
    print(printable(f"Wrote {output} ({corpus.labelled_by}) and samples in {samples}."))


@mine.command()
def counterexamples(
    data: Source,
    output: Table,
    encoder: o.Encoder = None,
    model: Labeller = None,
    limit: PhotoLimit = None,
    device: Device = None,
) -> None:
    """Build VQA-CX from people's pairs, and mine more examples from other labels."""
    _require_research()
    folder, corpus = _folder_and_corpus(data, [output], model, limit)
    from askance.counterexamples.mined_table import write_examples
    from askance.counterexamples.study import Study
    from askance.inputs.folder import SPLITS
    from askance.models.encoders import DEFAULT_ENCODER

    study = Study(folder, corpus, encoder or DEFAULT_ENCODER, published=True)
    human, filters = study.human if corpus.row_of else ([], {})
    write_examples(output, corpus, study.neighbours[0], human + study.mined)
    for kind in ("same-question", "existence"):
        filters[f"mined: {kind}"] = Counter(example.split for example in study.mined if example.kind == kind)
    print_table(["examples", *SPLITS], ([step, *(counts[s] for s in SPLITS)] for step, counts in filters.items()))
    print(printable(f"Wrote {output} ({corpus.labelled_by}). Neighbours: {study.neighbours[1]}."))


def train(
    model: Annotated[str, Argument(help="mutan, neuralcx, two-headed, or a relevance model such as relnet4.")],
    data: Annotated[Path, Option(help="The public data sets, a folder of photos, or a table of mined premises.")],
    output: Annotated[Path, Option(help="The .safetensors checkpoint to write.")],
    dataset: Annotated[str, Option(help="Relevance: first-order, second-order, qrpe or vtfq.")] = "first-order",
    validate: Annotated[list[str] | None, Option(help="Relevance: another data set or table; may repeat.")] = None,
    fine_tune: Annotated[bool, Option("--fine-tune", help="Relevance: train the photo encoder too.")] = False,
    vqa: Annotated[str | None, Option(help="NeuralCX, entropy: a MUTAN checkpoint or any answerer.")] = None,
    condition: Annotated[Literal["untrained", "pretrained", "trainable", "scratch"], Option()] = "pretrained",
    ablate: Annotated[list[str] | None, Option(help="NeuralCX: V, V_M, V_D, Rank, Q, Z or A; may repeat.")] = None,
    layers: Annotated[int, Option(min=1, max=8, help="NeuralCX's depth.")] = 2,
    hidden: Annotated[int | None, Option(min=1, max=8192, help="NeuralCX's width.")] = None,
    photos: Annotated[Path | None, Option(help="The folder that a table's image paths start from.")] = None,
    encoder: o.Encoder = None,
    sizes: SizesChoice = "auto",
    epochs: Epochs = None,
    glove: Glove = None,
    captions: Captions = None,
    generated_questions: GeneratedQuestions = None,
    captioner: Captioner = None,
    seed: Annotated[int, Option(min=0)] = 0,
    device: Device = None,
) -> None:
    """Train one model. A run that was stopped resumes from its last epoch."""
    chosen = {name: value for name, value in locals().items() if name != "device"}
    _require_research()
    from askance.cli import measuring, training

    measuring.print_figures(training.train(training.TrainingOptions(**chosen)))
    print(printable(f"Wrote {output}."))


def evaluate(
    subject: Annotated[
        str, Argument(help="guard, vqa, visual, a scorer's name, or the path of a checkpoint.")
    ] = "guard",
    data: Annotated[Path | None, Option(help="The folder with the data sets.")] = None,
    source: Annotated[
        Path | None, Option("--input", help="Guard: a table of image, question, fair and, if you like, kind.")
    ] = None,
    photos: Annotated[Path | None, Option(help="The folder that the table's image paths start from.")] = None,
    dataset: Annotated[list[str] | None, Option(help="Only this data set; may repeat.")] = None,
    split: Annotated[Literal["val", "test"], Option(help="Guard: whose photos to use.")] = "test",
    guard: o.GuardPath = None,
    budget: o.Budget = None,
    light: o.Light = False,
    careful: o.Careful = False,
    model: o.Model = None,
    results: Annotated[Path | None, Option(help="vqa: score this official results file instead of a model.")] = None,
    output: Annotated[Path | None, Option(help="vqa: write the model's official results file here.")] = None,
    mode: Annotated[Literal["official", "always-normalise"], Option(help="vqa: how answers match.")] = "official",
    encoder: o.Encoder = None,
    limit: Annotated[int | None, Option(min=1, help="Use at most this many photos or examples.")] = None,
    as_json: o.Json = False,
    device: Device = None,
) -> None:
    """Measure the guard, an answerer, a scorer or a trained model, with 95% intervals."""
    from askance.cli import measuring
    from askance.guard.guard import Guard
    from askance.inputs.folder import DataFolder

    chosen = partial(Guard, guard, budget=budget, light=light, careful=careful and (model or True))
    if source and not data and not dataset and subject == "guard":
        measuring.print_figures(measuring.guard_on_table(chosen(), source, photos or Path(), limit), as_json)
        return
    if source or photos or not data:
        raise AskanceError("Give --data, or else measure the guard on a table with --input and --photos.")
    folder = DataFolder(data)
    if subject == "guard":
        figures = measuring.guard_on_data(chosen(), folder, dataset or [], split, limit)
    elif subject == "vqa" and results:
        figures = measuring.results_file(folder, results, mode)
    elif subject == "vqa":
        figures = measuring.answerer(folder, model, output, mode, limit)
    else:
        _require_research()
        from askance.cli import measuring_research

        figures = measuring_research.evaluate(folder, subject, dataset or [], model, encoder, limit)
    measuring.print_figures(figures, as_json)
    measuring.report_skipped(folder)


def reproduce(
    research: Annotated[Literal["counterexamples", "relevance"], Argument()],
    data: o.Data,
    output: Annotated[Path, Option(help="The folder for results.json, report.html and the cached stages.")],
    encoder: o.Encoder = None,
    sizes: SizesChoice = "auto",
    epochs: Epochs = None,
    model: Annotated[str | None, Option(help="Counterexamples: the answerer of the askance row.")] = None,
    glove: Glove = None,
    captions: Captions = None,
    generated_questions: GeneratedQuestions = None,
    captioner: Captioner = None,
    limit: Annotated[int | None, Option(min=1, help="At most this many test examples, or described photos.")] = None,
    device: Device = None,
) -> None:
    """Rebuild the published tables from raw files."""
    _require_research()
    from askance.cli import measuring, reproducing, training

    options = training.TrainingOptions(
        research,
        data,
        output,
        encoder=encoder,
        sizes=sizes,
        epochs=epochs,
        vqa=model,
        glove=glove,
        captions=captions,
        generated_questions=generated_questions,
        captioner=captioner,
    )
    measuring.print_figures(reproducing.reproduce(options, limit))
    print(printable(f"Wrote results.json and report.html in {output}."))


def audit(
    model: Annotated[list[str], Option(help="The answerer to audit; repeat it to compare several.")],
    data: Annotated[Path, Option(help="The public data sets, or a plain folder of photos.")],
    output: Annotated[Path, Option(help="The folder for the tests, the results and the report.")],
    limit: Annotated[int, Option(min=2, help="At most this many tests in each section.")] = 200,
    fail_under: Annotated[list[str] | None, Option(metavar="[NAME=]PERCENT", help="Exit with 1 below this.")] = None,
    labeller: Annotated[str | None, Option(help="The answerer that labels a plain folder.")] = None,
    export: Annotated[bool, Option("--export", help="Also write an image folder and an lmms-eval task.")] = False,
    guard: o.GuardPath = None,
    light: o.Light = False,
    device: Device = None,
) -> None:
    """Does this model look at the photo? Measures look-alikes, false premises and what the guard adds."""
    with needs_extra("audit", "An audit"):
        import matplotlib  # noqa: F401
    from askance.guard.guard import Guard
    from askance.inputs.outputs import check_output
    from askance.models.answerers import DEFAULT_MODEL
    from askance.reports.audit import run

    gates = run.parse_gates(fail_under or [])
    check_output(output / "results.json", o.model_files(guard))
    results = run.audit(model, data, output, limit, labeller or DEFAULT_MODEL, export, Guard(guard, light=light))
    for figures in results["models"].values():
        print(printable(figures["summary"]))
    print(printable(f"The tests are {' and '.join(results['labelled_by'])}. The report is {output / 'report.html'}."))
    if failures := run.failed_gates(results, gates):
        print(*map(printable, failures), sep="\n")
        raise Exit(1)


def download(
    output: Annotated[Path, Option(help="The folder to fill; about 40 GB with the photos unpacked.")],
    names: Annotated[
        list[str] | None, Argument(help="vqa, neighbours, coco, photos, visual-genome, vtfq, qrpe")
    ] = None,
    mirror: Annotated[str | None, Option(metavar="URL", help="Fetch the same file names from here.")] = None,
) -> None:
    """Fetch the full public data sets. Run it again to resume."""
    with needs_extra("research", "Downloading"):
        from askance.inputs.download import download as fetch

    fetch(names or [], output, mirror)
