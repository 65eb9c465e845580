"""scanseg evaluate"""

import json
import shutil
from pathlib import Path
from typing import Annotated, Any

import typer

from scanseg.cli import terminal
from scanseg.errors import ScanError


def evaluate(
    data: Annotated[Path, typer.Argument(help="A labelled folder or a prepared set.")],
    model: terminal.Model = None,
    split: Annotated[str | None, typer.Option(help="Of a prepared set.", show_default="val")] = None,
    rotations: Annotated[int, typer.Option(min=0, help="Average over this many headings off the axes.")] = 0,
    bare: Annotated[bool, typer.Option("--bare", help="Ignore faces, normals and given superpoints.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    by_layer: Annotated[bool, typer.Option("--by-layer", help="Add the recall after each decoder layer.")] = False,
    query_plot: Annotated[Path | None, typer.Option(help="Draw where each query finds its objects, as a PNG.")] = None,
    save_predictions: Annotated[Path | None, typer.Option(help="Keep the candidates in this folder.")] = None,
    predictions: Annotated[
        Path | None, typer.Option(help="Score the candidates in this folder instead of a model.")
    ] = None,
    submission: Annotated[Path | None, typer.Option(help="Write a ScanNet benchmark zip.")] = None,
    device: terminal.Device = "auto",
    precision: terminal.Precision = "auto",
) -> None:
    """Score a model: ScanNet's AP, and the precision, recall and F1 of what `segment` delivers."""
    import numpy as np
    from torch import distributed

    from scanseg import evaluation
    from scanseg.datasets.opening import open_dataset
    from scanseg.files import atomic
    from scanseg.viewer.query_plot import draw_queries

    if predictions and (model or rotations or bare or by_layer or query_plot or save_predictions or submission):
        raise ScanError("--predictions scores saved candidates, so options that need a model do not go with it")
    for path, suffix in (submission, ".zip"), (query_plot, ".png"):
        if path and path.suffix.lower() != suffix:
            raise ScanError(f"{path}: the name must end in {suffix}")
    rank, count = terminal.rank_and_count()
    if count > 1:
        distributed.init_process_group("gloo")

    def progress(names: Any) -> Any:
        return terminal.track(names, "Scans", len(names))

    with terminal.announcing_compilation():
        dataset = open_dataset(data, split)
        class_ids = evaluation.benchmark_ids(dataset) or {}
        if predictions:
            scored = evaluation.score_saved(predictions, dataset, progress)
        else:
            segmenter = terminal.load_model(model, device, precision)
            if submission and not set(segmenter.classes) <= set(class_ids):
                raise ScanError("a submission needs both data and a model with the classes of ScanNet or of ScanNet200")
            folder = save_predictions or (submission and submission.with_name(f".{submission.name}.parts"))
            scored = evaluation.score_model(
                segmenter, dataset, evaluation.Options(rotations, bare, True, by_layer, folder), progress
            )
    if count > 1:
        distributed.destroy_process_group()
    if rank:
        return
    if submission and folder:
        evaluation.write_submission(submission, folder, dataset, class_ids)
        if not save_predictions:
            shutil.rmtree(folder)
        terminal.note(f"Wrote {submission}")
    report = evaluation.summarise(scored, dataset.classes) if scored else {"scans": len(dataset), "labelled": False}
    if query_plot and scored:
        hits = np.concatenate([scan.query_places for scan in scored])
        with atomic(query_plot) as draft:
            draw_queries(hits[:, 0].astype(int), hits[:, 1:]).save(draft)
    if as_json:
        print(json.dumps(report))
    elif scored:
        _show(report)


def _show(report: dict[str, Any]) -> None:
    def percent(scores: dict[str, Any], *names: str) -> list[str]:
        return [
            "-" if scores[name] is None else f"{100 * scores[name]:.1f}" for name in names or ("map", "ap50", "ap25")
        ]

    rows = [
        (name, scores["objects"], *percent(scores)) for name, scores in report["classes"].items() if scores["objects"]
    ]
    means = [(name, "", *percent(scores)) for name, scores in (report.get("groups", {}) | {"mean": report}).items()]
    terminal.show_table(["class", "objects", "mAP", "AP50", "AP25"], rows + means)
    if "f1" in report:
        terminal.say(
            "Delivered objects: precision {}, recall {}, F1 {}".format(*percent(report, "precision", "recall", "f1"))
        )
    terminal.say(
        "mPrec {}, mRec {}; box AP50 {}, AP25 {}".format(*percent(report, "mprec", "mrec", "box_ap50", "box_ap25"))
    )
    if "recall_by_layer" in report:
        terminal.say("Recall by layer: " + ", ".join(f"{100 * recall:.1f}" for recall in report["recall_by_layer"]))
    if report["classes_without_truth"]:
        terminal.say("Left out, having no true object: " + ", ".join(report["classes_without_truth"]))
