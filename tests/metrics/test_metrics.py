import numpy as np
from reference import assert_close, golden

from scanseg.formats.predictions import Predictions
from scanseg.metrics.average_precision import AP25, AP50, MAP, THRESHOLDS, average_precision
from scanseg.metrics.boxes import BoxMatches, box_average_precision
from scanseg.metrics.overlaps import Overlaps
from scanseg.metrics.precision_recall import class_mean_precision_recall, pooled_precision_recall
from scanseg.objects import Labels


def golden_scans(scores):
    case = golden("evaluator")
    for scan in range(5):
        ids, classes = case[f"gt_{scan}"], case[f"labels_{scan}"] - 1
        labels = Labels.from_points(ids, np.where(ids // 1000 <= 18, ids // 1000 - 1, -1))
        classes = np.where((classes >= 0) & (classes < 18), classes, -1)
        yield classes, case[f"{scores}_{scan}"], case[f"masks_{scan}"], np.arange(len(ids)), labels


def test_the_ap_table_is_the_official_scripts():
    case = golden("evaluator")
    ap, recall = average_precision([Overlaps.of(*scan) for scan in golden_scans("scores")], 18)
    assert_close(THRESHOLDS, case["thresholds"], 0)
    assert_close(ap, case["ap"])
    assert_close(recall, case["recall"])
    assert_close([np.nanmean(ap[:, columns]) for columns in (MAP, AP50, AP25)], case["summary"])


def test_box_ap_is_softgroups():
    case = golden("evaluator")
    scans = [BoxMatches.of(*scan, case[f"xyz_{index}"]) for index, scan in enumerate(golden_scans("box_scores"))]
    assert_close(box_average_precision(scans, 18), case["box_ap"])


def blocks(classes, *members):
    """Predictions over six blocks of 100 points: two chairs, a table, and three of wall."""
    block = np.arange(600) // 100
    labels = Labels.from_points(block, np.array([0, 0, 1, -1, -1, -1])[block])
    masks = np.array([np.isin(np.arange(6), mine) for mine in members])
    return Overlaps.of(np.array(classes), np.linspace(1, 0.5, len(classes)), masks, block, labels)


def test_an_object_made_of_wall_costs_precision_but_not_ap():
    scan = blocks([0, 0, 0, 1], [3], [0], [1], [2])
    assert_close(pooled_precision_recall([scan]), [3 / 4, 1, 6 / 7])
    assert_close(average_precision([scan], 2)[0], 1)


def test_f1_needs_the_right_class_and_more_than_half_but_s3dis_takes_half():
    scan = blocks([0, 0], [0, 3], [2])
    assert pooled_precision_recall([scan]) == (0, 0, 0)
    assert class_mean_precision_recall([scan], 3) == (0.25, 0.25)


def test_painting_gives_shared_points_to_the_better_prediction():
    masks = np.array([[1, 1, 0], [0, 1, 1], [1, 1, 1]], bool)
    painted = Predictions(["a", "b", "c"], np.array([0.5, 0.9, 0.1]), masks, np.arange(3)).painted(0.3)
    assert (painted.labels, painted.masks.tolist()) == (["b", "a"], [[0, 1, 1], [1, 0, 0]])


def test_more_than_999_objects_in_a_scan():
    block = np.arange(120_000) // 100
    labels = Labels.from_points(block * 7919, block % 2)
    scan = Overlaps.of(np.arange(1200) % 2, np.ones(1200), np.eye(1200, dtype=bool), block, labels)
    assert pooled_precision_recall([scan]) == (1, 1, 1)
    assert_close(average_precision([scan], 2)[0], 1)
