"""What `reproduce` does with its options."""

from askance.cli.measuring_research import choose_published_sizes
from askance.cli.training import TrainingOptions
from askance.counterexamples.reproduction import CounterexampleReproduction
from askance.counterexamples.study import Study
from askance.inputs.folder import DataFolder
from askance.inputs.outputs import check_output
from askance.learning.metrics import Figure
from askance.models.answerers import DEFAULT_MODEL
from askance.models.encoders import DEFAULT_ENCODER
from askance.relevance.corpus import public_corpus
from askance.relevance.evaluation import Measure
from askance.relevance.reproduction import RelevanceReproduction
from askance.relevance.study import RelevanceStudy
from askance.reports.page import write_page


def _relevance(data: DataFolder, options: TrainingOptions, limit: int | None) -> list[Measure]:
    corpus = public_corpus(data)
    settings = options.classifier_settings(choose_published_sizes(data, options.sizes))
    study = RelevanceStudy(data, corpus, settings, options.texts(), limit)
    rows, report = RelevanceReproduction(study, options.output).run()
    write_page(options.output / "report.html", report)
    measures = []
    for row in rows:
        low, high = row["balanced_accuracy_interval"]
        figure = Figure(row["balanced_accuracy"], low, high, row["rows"])
        measures.append(Measure(row["dataset"], f"{row['model']}, balanced", figure))
    return measures


def _counterexamples(data: DataFolder, options: TrainingOptions, limit: int | None) -> list[Measure]:
    corpus = public_corpus(data)
    published = choose_published_sizes(data, options.sizes)
    study = Study(data, corpus, options.encoder or DEFAULT_ENCODER, published, options.epochs, limit)
    results, report = CounterexampleReproduction(study, options.output, options.vqa or DEFAULT_MODEL).run()
    write_page(options.output / "report.html", report)
    return [
        Measure(dataset, ", ".join(filter(None, (*key, "recall@5"))), measured[dataset]["figures"]["recall@5"])
        for dataset in study.tests
        for key, measured in results.table.items()
    ]


def reproduce(options: TrainingOptions, limit: int | None) -> list[Measure]:
    """`options.model` names the line of research."""
    for name in ("results.json", "details.json", "report.html"):
        check_output(options.output / name, options.input_files())
    research = _relevance if options.model == "relevance" else _counterexamples
    return research(DataFolder(options.data), options, limit)
