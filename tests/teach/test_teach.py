import numpy as np

from station.core.images import write_image
from tests.kit import json_lines, plate, station


def test_masks_in_and_a_model_that_has_learned_out(tmp_path):
    data, rows = tmp_path / "plates", ["file,part,label"]
    data.mkdir()
    for n in range(16):
        image = plate(200, 200, *[(20 + 9 * n, 160 - 8 * n, 20, 14, 10)] * (n % 2), seed=n)
        write_image(data / f"{n}.bmp", image)
        write_image(data / f"{n}.png", (image == 10).astype(np.uint8) * 255)
        rows.append(f"{n}.bmp,part{n},{'pit' if n % 2 else 'good'}")
    (data / "parts.csv").write_text("\n".join(rows))
    teach = ("teach", data, "--out", tmp_path, "--steps", 60, "--check-folds", 1, "--no-pretrained", "--json")
    refused = station("teach", data, "--out", data / "parts.csv", "--no-pretrained", timeout=60)
    assert refused.returncode == 2 and "choose another --out" in refused.stderr

    (report,) = json_lines(station(*teach))

    assert (report["held_out"]["auroc"], report["held_out"]["escapes"]) == (1, 0)
    assert "| Fold 1 | 1.000 | 0 of 2" in (tmp_path / "models/plates/card.md").read_text()
    write_image(tmp_path / "new_bad.png", plate(301, 157, (250, 40, 20, 14, 10), seed=99))
    write_image(tmp_path / "new_good.png", plate(301, 157, seed=99))
    bad, good = json_lines(station("inspect", "--recipe", "plates", "new_*.png", "--json", cwd=tmp_path))
    assert bad["score"] > good["score"]
    again = station(*teach)
    assert again.returncode == 2 and "exists already" in again.stderr
