"""A paper's table has the right figures, and users' names stay text in it."""

import csv
import json
import shutil
import subprocess

import pytest
from support import SAMPLES, save

import detmap
from detmap import InputError

HOSTILE = ["[a]_b & 50% #1", r"*\input{x} $y^2$ ~<|>", "=1+1 \"q\" 'r' !`--", "α Ünï ą 模型 🙂\nend"]


def truth(n_objects):
    """One image with a row of large objects."""
    boxes = [{"id": n + 1, "image_id": 1, "category_id": 1, "bbox": [200 * n, 0, 100, 100]} for n in range(n_objects)]
    images = [{"id": 1, "width": 1000, "height": 100}]
    return {"images": images, "categories": [{"id": 1, "name": "thing"}], "annotations": boxes}


def model(height, n_found=2):
    """Detections whose IoU is their height in percent. A height of 72 passes 5 of COCO's 10 thresholds, and 92 9."""
    return [{"image_id": 1, "category_id": 1, "bbox": [200 * n, 0, 100, height], "score": 0.9} for n in range(n_found)]


def compare(models, n_objects=2, **options):
    return detmap.compare(truth(n_objects), models, resamples=0, quiet=True, **options)


def test_percentages_with_the_best_in_bold(tmp_path):
    comparison = compare({"base": model(72), "ours": model(92)}, latex=tmp_path / "table.tex")
    lines = (tmp_path / "table.tex").read_text().splitlines()
    assert r"ours & \textbf{90.0} & \textbf{100.0} & \textbf{100.0} & -- & -- & \textbf{90.0} \\" in lines
    assert r"base & 50.0 & \textbf{100.0} & 0.0 & -- & -- & 50.0 \\" in lines
    assert "| base | 50.0 | **100.0** | 0.0 | - | - | 50.0 |" in comparison.to_markdown()
    assert "<b>90.0</b>" in comparison.table()._repr_html_()
    comparison.table().save_csv(tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text().splitlines() == [
        "model,AP,AP50,AP75,AP_small,AP_medium,AP_large",
        "ours,90.0,100.0,100.0,,,90.0",
        "base,50.0,100.0,0.0,,,50.0",
    ]


def test_one_result_has_the_columns_of_its_protocol_and_spares_its_inputs(tmp_path):
    path = save(tmp_path / "tiny.json", model(72))
    result = detmap.evaluate(truth(2), path, protocol="voc12", quiet=True)
    assert result.table().to_dict() == {"tiny": {"AP": 100.0}}
    assert "textbf" not in result.table().to_latex()
    with pytest.raises(InputError, match="overwrite"):
        result.save_latex(path)


def test_no_table_without_scores(tmp_path):
    with pytest.raises(InputError, match="scores"):
        detmap.evaluate(truth(2), model(72), no_scores=True, json=tmp_path / "a.json", latex=tmp_path / "a.tex")
    assert list(tmp_path.iterdir()) == []


def test_deviation_follows_the_mean(tmp_path):
    # Runs of 50 and 90 have a mean of 70, and a deviation of the root of 800.
    runs = [save(tmp_path / f"{height}.json", model(height)) for height in (72, 92)]
    comparison = compare({"base": model(52), "ours": runs}, json=tmp_path / "result.json")
    loaded = detmap.load(tmp_path / "result.json")
    assert str(loaded) == str(comparison)
    table = loaded.table()
    assert r"ours & \textbf{70.0 $\pm$ 28.3} &" in table.to_latex()
    assert "| ours | **70.0 ± 28.3** |" in table.to_markdown()
    assert [row["AP deviation"] for row in table.to_dict().values()] == [pytest.approx(800**0.5), None]


def test_names_stay_text(tmp_path):
    table = compare({name: model(72) for name in HOSTILE}).table()
    assert r"{[}a{]}\_b \& 50\% \#1 &" in table.to_latex()
    assert r"{*}\textbackslash{}input\{x\} \$y\textasciicircum{}2\$" in table.to_latex()
    assert r"| \*\\input{x} \$y^2\$ \~&lt;\|> |" in table.to_markdown()
    table.save_csv(tmp_path / "table.csv")
    with open(tmp_path / "table.csv", newline="", encoding="utf-8") as file:
        assert f"'{HOSTILE[2]}" in [row[0] for row in csv.reader(file)]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(tmp_path):
    comparison = compare({name: model(72) for name in HOSTILE})
    detmap.table({"a_b & c": comparison, "[50%]": comparison}).save_latex(tmp_path / "table.tex")
    save(tmp_path / "a.tex", r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}")
    run = subprocess.run(["pdflatex", "-interaction=nonstopmode", "a.tex"], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stdout.decode(errors="replace")


def evaluate(detections, n_objects=2, **options):
    return detmap.evaluate(truth(n_objects), detections, quiet=True, **options)


def test_mean_over_data_sets(tmp_path):
    first = compare({"base": model(72), "ours": model(92)})
    evaluate(model(72, 3), 3, json=tmp_path / "ours.json")
    table = detmap.table({"a": first, "b": {"base": evaluate(model(52, 3), 3), "ours": tmp_path / "ours.json"}})
    figures = {name: [row["a AP"], row["b AP"], row["mean AP"]] for name, row in table.to_dict().items()}
    assert figures == {"ours": [90, 50, 70], "base": [50, 10, 30]}
    assert table.to_dict()["ours"]["mean AP_small"] is None
    with pytest.raises(InputError, match="overwrite"):
        table.save_csv(tmp_path / "ours.json")


def test_plain_results_are_models_or_data_sets_by_their_ground_truth():
    assert list(detmap.table({"a": evaluate(model(72)), "b": evaluate(model(92))}).to_dict()) == ["a", "b"]
    table = detmap.table({"a": evaluate(model(72)), "b": evaluate(model(92, 3), 3)})
    assert table.to_dict()["model"]["mean AP"] == 70
    for text in (table.to_markdown(), table.to_latex()):
        assert "Each row is one model, and the mean is over its data sets: a, b." in text


def test_two_models_on_two_exports_of_the_same_labels_are_not_averaged():
    on_coco = detmap.evaluate(SAMPLES / "truth.json", SAMPLES / "model_a.json")
    on_voc = detmap.evaluate(SAMPLES / "voc", SAMPLES / "model_b.json", names=SAMPLES / "names.txt")
    with pytest.raises(InputError, match="both scored on 48 images with 252 objects, but their ground truths differ"):
        detmap.table({"a": on_coco, "b": on_voc})
    assert list(detmap.table({"a": {"ours": on_coco}, "b": {"ours": on_voc}}).to_dict()) == ["ours"]


def test_each_model_has_its_own_signature_if_they_differ():
    plain = evaluate(model(72))
    mapped = evaluate([row | {"category_id": 7} for row in model(92)], detections_class_map={7: 1})
    lines = str(detmap.table({"plain": plain, "mapped": mapped})).splitlines()
    assert lines[-2:] == [f"plain: {plain.signature}", f"mapped: {mapped.signature}"]


def test_a_model_that_alone_was_cut_at_a_score_is_named():
    rows = json.loads((SAMPLES / "model_a.json").read_text())
    whole = detmap.evaluate(SAMPLES / "truth.json", rows)
    cut = detmap.evaluate(SAMPLES / "truth.json", [row for row in rows if row["score"] >= 0.4], quiet=True)
    with pytest.warns(detmap.DetmapWarning, match="cut seems to be filtered by confidence"):
        table = detmap.table({"whole": whole, "cut": cut})
    assert "% cut seems to be filtered" in table.to_latex()
    assert "filtered" not in str(detmap.table({"a": cut, "b": cut}))


def test_runs_are_sent_to_compare():
    with pytest.raises(InputError, match="several runs, give them to compare"):
        detmap.table({"ours": [evaluate(model(72)), evaluate(model(92))]})


def test_nothing_is_averaged_or_ranked_in_silence():
    both = compare({"base": model(72), "ours": model(92)})
    ours = evaluate(model(92))
    with pytest.raises(InputError, match=r"data set .b. has no result for .base."):
        detmap.table({"a": both, "b": {"ours": ours}})
    with pytest.raises(InputError, match="other ground truth"):
        detmap.table({"a": {"ours": ours, "base": evaluate(model(72), 3)}})
    with pytest.raises(InputError, match="other settings"):
        detmap.table({"ours": ours, "base": evaluate(model(72), protocol="voc12")})
    with pytest.warns(detmap.DetmapWarning, match="different kinds of AP"):
        detmap.table({"a": both, "b": compare({"base": model(72), "ours": model(92)}, protocol="voc12")})


def test_a_value_in_memory_has_no_path_to_name_its_model_after():
    result = evaluate(model(72))
    assert list(result.table().to_dict()) == ["model"]
    assert [side["path"] for side in result.to_dict()["inputs"].values()] == [None, None]
