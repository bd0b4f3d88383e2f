import base64
import io

import numpy as np
import pytest
from diagnostics.cubes import make_cube
from PIL import Image

import sirenscale as ss
from sirenscale.report.pictures import Picture


def pixels_of(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), dtype=int)


@pytest.mark.parametrize("plot", [ss.plot_pp, ss.plot_verdicts])
def test_a_picture_looks_like_the_saved_figure_on_a_white_ground(plot):
    cube = make_cube(threshold=(500.0, 1550.0), n_gw=(100, 500), posteriors=False)
    plot(cube).savefig(saved := io.BytesIO(), dpi=140)
    embedded = pixels_of(base64.b64decode(Picture.of("", plot(cube)).data))
    assert abs(embedded - pixels_of(saved.getvalue())).max() < 64
    assert embedded[0, 0].tolist() == [255, 255, 255]
