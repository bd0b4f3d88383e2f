import pytest

from sirenscale.errors import InputError
from sirenscale.physics.cosmology import Cosmology


@pytest.mark.parametrize(
    "header",
    [
        "z,abs_mag_r,z_err",
        "z_cgal,sdss_r_abs_mag,sdss_r_true",
        "true_redshift_gal,abs_mag_r01,z_gal",
        "ZSPEC,M_r,m_r",
    ],
)
def test_usual_names_are_found(read, header):
    galaxies = read(f"{header}\n0.5,-20,17\n", needs=["abs_mag"])
    assert (galaxies.z[0], galaxies.columns["abs_mag"][0]) == (0.5, -20)


@pytest.mark.parametrize("header", ["z,redshift", "z,z_v", "z_phot,z_spec", "z,Z", "z,z"])
def test_two_possible_redshifts_are_never_guessed_between(read, header):
    with pytest.raises(InputError, match=r"redshift could be .* columns = \{z = "):
        read(f"{header}\n0.5,0.25\n")
    assert read(f"{header}\n0.5,0.25\n", columns={"z": 1}).z[0] == 0.25


def test_two_possible_magnitudes_matter_only_where_one_is_needed(read):
    text = "z,M_B,M_I\n0.5,-20,-21\n"
    assert not read(text).columns
    with pytest.raises(InputError, match=r"'M_B' .* or 'M_I'"):
        read(text, needs=["abs_mag"])


def test_an_exact_name_wins_over_another_letter_case(read):
    galaxies = read("z,m_I,M_I,Mass\n0.5,22,-21,3\n", needs=["M_I", "m_I", "MASS"])
    assert [galaxies.columns[name][0] for name in ("M_I", "m_I", "MASS")] == [-21, 22, 3]


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"needs": ["logm"]}, "'logm', which f_rate 'test' needs. Did you mean 'log_m'"),
        ({"needs": ["abs_mag"]}, "absolute magnitude .*f_rate 'test' needs. Set columns"),
        ({"needs": ["mag"]}, "apparent magnitude .*f_rate 'test' needs. Set columns"),
        ({"columns": {"z": 2}}, "no column 2, which columns.z needs"),
        ({"where": {"Type": 0}}, "no column 'Type', which where needs"),
    ],
)
def test_a_missing_column_is_refused_with_what_needs_it(read, request_, message):
    with pytest.raises(InputError, match=f"galaxies.csv: .*{message}"):
        read("z,log_m\n0.5,11\n", **request_)


@pytest.mark.parametrize(("k_correction", "k"), [((0.0,), 0), ((0.1, 2, 4), 2.1), ("K", 0.3)])
def test_absolute_magnitudes_follow_from_apparent_ones(read, k_correction, k):
    galaxies = read(
        "z,mag_r,k\n0.5,21,0.3\n", needs=["abs_mag"], k_correction=k_correction, Om0=0.3
    )
    assert list(galaxies.columns) == ["mag", "abs_mag"]
    assert galaxies.columns["abs_mag"][0] == pytest.approx(
        21 - Cosmology(0.3).distance_modulus(0.5) - k
    )


def test_a_k_correction_is_required_only_to_compute_absolute_magnitudes(read):
    with pytest.raises(InputError, match=r"'mag_r'.*k_correction"):
        read("z,mag_r\n0.5,21\n", needs=["abs_mag"])
    both = read("z,r,abs_mag\n0.5,21,-20\n", needs=["abs_mag", "mag"], columns={"mag": "r"})
    assert (both.columns["abs_mag"][0], both.columns["mag"][0]) == (-20, 21)
