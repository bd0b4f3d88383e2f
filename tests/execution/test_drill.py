import re

import pytest
from test_docs import ROOT, documented, shell


@pytest.mark.parametrize("command", documented("the drill"))
def test_kills_at_random_moments_leave_the_bytes_of_a_clean_run(command):
    short = re.sub(r"--kills \d+", "--kills 8", command).replace("python ", "python -W error ")
    printed = shell(short, ROOT, PYTHONWARNINGS="")  # the runs that it kills have a user's filters
    assert printed.endswith("\n8 kills, and every store ended bit-identical to a clean run.\n")
