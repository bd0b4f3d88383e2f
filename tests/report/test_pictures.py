import base64
import io
import re

import pytest
from diagnostics.cubes import make_cube

import sirenscale as ss
from sirenscale.report.pictures import Picture


def outlines(svg):
    """The coordinates of all that an SVG file draws."""
    paths = " ".join(re.findall(r' d="([^"]*)"', svg.decode()))
    return [float(number) for number in re.findall(r"-?[\d.]+", paths)]


@pytest.mark.parametrize("plot", [ss.plot_pp, ss.plot_verdicts])
def test_a_picture_is_the_vector_file_that_the_figure_saves(plot):
    cube = make_cube(threshold=(500.0, 1550.0), n_gw=(100, 500), posteriors=False)
    plot(cube).savefig(saved := io.BytesIO(), format="svg")
    embedded = outlines(base64.b64decode(Picture.of("", plot(cube)).data))
    assert len(embedded) > 1000
    assert embedded == pytest.approx(outlines(saved.getvalue()), abs=0.5)
