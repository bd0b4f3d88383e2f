from execution.drill import drill


def test_kills_at_random_moments_leave_the_bytes_of_a_clean_run(tmp_path):
    assert drill(tmp_path, kills=8, seed=1).total() == 8
