"""Reads the FITS sky maps of LIGO, Virgo and KAGRA.

A map is flat, with one row for each pixel of one size, or multi-order, with a column UNIQ that
gives each row's size and place. Both become a `SkyMap`.
"""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import IO, Any, NamedTuple

import healpy
import numpy as np
from astropy.io import fits
from astropy.utils.data import get_readable_fileobj
from numpy.typing import NDArray

from sirenscale.errors import InputError
from sirenscale.numerics.arrays import Ints
from sirenscale.physics.sky_map import Distances, SkyMap

Columns = Mapping[str, NDArray[Any]]

#: A flat map of nside 2048 has this many pixels, and takes 1.6 GB while it is read.
MAX_PIXELS = 12 * 2048**2
_DISTANCES = ("DISTMU", "DISTSIGMA", "DISTNORM")
# The least probable pixels, which hold this much together, are left out. They are often most of the
# sky, and so hold most of a catalogue's galaxies.
_LEFT_OUT = 1e-8
_FITS_BLOCK = 2880  # bytes


class MapHeader(NamedTuple):
    """What a map's header says of its event and of its table."""

    #: The event's name, and its time as a modified Julian date. Either may be missing.
    event: str | None
    mjd: float | None
    is_ring: bool
    #: The bytes of the unpacked file that hold the table, with its header.
    start: int
    size: int


def read_header(path: Path) -> MapHeader:
    """Refuses a file that is no map with distances, without unpacking its pixels."""
    with _opened(path) as stream:
        if stream.read(9) != b"SIMPLE  =":
            raise InputError("it is no sky map, as it is not a FITS file.")
        stream.seek(0)
        # `fits.open` would unpack a whole compressed file just to find where its table ends.
        first = fits.Header.fromfile(stream)
        if axes := [first[f"NAXIS{axis + 1}"] for axis in range(first["NAXIS"])]:
            blocks = -(-prod(axes) * abs(first["BITPIX"]) // (8 * _FITS_BLOCK))
            stream.seek(blocks * _FITS_BLOCK, 1)
        start = stream.tell()
        try:
            header = fits.Header.fromfile(stream)
        except EOFError:
            raise InputError("it is no sky map, as it holds no table.") from None
        _check(header)
        event, mjd = header.get("OBJECT"), header.get("MJD-OBS")
        return MapHeader(
            event=str(event) if event else None,
            mjd=mjd if isinstance(mjd, float) else None,
            is_ring=_ordering(header) == "RING",
            start=start,
            size=header["NAXIS1"] * header["NAXIS2"] + stream.tell() - start,
        )


def read_map(path: Path, header: MapHeader | None = None) -> SkyMap:
    """Parsing a header is slow, so give the `header` if it has been read already."""
    header = header or read_header(path)
    with _opened(path) as stream:
        stream.seek(header.start)
        if len(data := stream.read(header.size)) < header.size:
            raise InputError("it ends before its last pixel. Download it again.")
        table = fits.BinTableHDU.fromstring(data, uint=True).data
        columns = {name.upper(): table[name].reshape(-1) for name in table.names}
        is_density = "PROBDENSITY" in columns
        used = {name: columns[name] for name in _DISTANCES}
        used["PROB"] = columns["PROBDENSITY" if is_density else "PROB"]
        if "UNIQ" in columns:
            order, pixel, rows = _multi_order(columns["UNIQ"].astype(np.intp))
            row_order = order
        else:
            order, pixel, rows = _merged(used, is_ring=header.is_ring)
            row_order = np.array(healpy.npix2order(len(used["PROB"])))
        values = {name: column[rows].astype(float) for name, column in used.items()}
        if not is_density:
            values["PROB"] /= np.pi / 3 * 0.25**row_order
        return _sky_map(order, pixel, values)


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    """The file, unpacked as it is read. Any error inside the block is made to name it."""
    try:
        with (
            warnings.catch_warnings(action="ignore"),  # Astropy warns of many harmless faults.
            path.open("rb") as file,
            get_readable_fileobj(file, encoding="binary") as stream,
        ):
            yield stream
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except MemoryError:
        raise
    except Exception as error:  # On a damaged file, the libraries raise errors of every kind.
        cause = " ".join(str(error).split())[:150] or type(error).__name__
        raise InputError(
            f"{path}: it cannot be read ({cause}). If it is damaged, download it again."
        ) from error


def _ordering(header: fits.Header) -> str:
    return str(header.get("ORDERING", "")).strip().upper()


def _check(header: fits.Header) -> None:
    places = range(1, header.get("TFIELDS", 0) + 1)
    numbers = {str(header.get(f"TTYPE{number}")).upper(): number for number in places}
    if header.get("XTENSION") != "BINTABLE" or not numbers.keys() & {"PROB", "PROBDENSITY"}:
        raise InputError("it is no sky map, as it has neither the column PROB nor PROBDENSITY.")
    if missing := [name for name in _DISTANCES if name not in numbers]:
        raise InputError(
            f"this map has no distances, as it lacks {', '.join(missing)}. H0 needs the event's "
            "three-dimensional map."
        )
    for name in ("DISTMU", "DISTSIGMA"):
        if (unit := str(header.get(f"TUNIT{numbers[name]}") or "Mpc")).lower() != "mpc":
            raise InputError(f"its {name} is in {unit}, but a sky map's distances are in Mpc.")
    if (frame := str(header.get("COORDSYS", "C")).upper()) not in ("C", "Q", "ICRS", "EQUATORIAL"):
        raise InputError(f"its COORDSYS is {frame!r}, but a sky map must be equatorial, 'C'.")
    if "UNIQ" not in numbers:
        if "PIXEL" in numbers:
            raise InputError("it lists only some pixels. Use the flat or the multi-order map.")
        if _ordering(header) not in ("RING", "NESTED", "NEST"):
            raise InputError("its header does not say whether its ORDERING is RING or NESTED.")
    per_row = int(str(header[f"TFORM{numbers['DISTMU']}"]).strip()[:-1] or 1)
    if (count := header["NAXIS2"] * per_row) > MAX_PIXELS:
        raise InputError(
            f"it has {count:,} pixels; the limit is {MAX_PIXELS:,}. Use its multi-order map."
        )
    if "UNIQ" not in numbers and not healpy.isnsideok(np.sqrt(count / 12), nest=True):
        raise InputError(f"it has {count:,} pixels, but a flat map has 12 times a power of 4.")


def _multi_order(uniq: Ints) -> tuple[Ints, Ints, Ints]:
    """The order, the pixel and the row of each UNIQ = pixel + 4^(order + 1)."""
    order = (4 ** np.arange(1, 32)).searchsorted(uniq, "right") - 1
    pixel, shift = uniq - (4 << 2 * order.clip(0)), 2 * (order.max(initial=0) - order)
    rows = np.argsort(pixel << shift)
    if (order < 0).any() or ((pixel + 1 << shift)[rows[:-1]] > (pixel << shift)[rows[1:]]).any():
        raise InputError("its column UNIQ holds pixels that overlap or do not exist.")
    return order, pixel, np.arange(len(uniq))


def _merged(columns: Columns, *, is_ring: bool) -> tuple[Ints, Ints, Ints]:
    """Joins equal neighbours of a flat map into larger pixels, and gives their orders and rows.

    A published flat map is a multi-order one whose pixels were split. Joining them again leaves
    about a thousandth as many, and changes no value.
    """
    count = len(columns["PROB"])
    finest = healpy.npix2order(count)
    rows = healpy.nest2ring(2**finest, np.arange(count)) if is_ring else slice(None)
    differs = np.zeros(count - 1, bool)
    for column in columns.values():
        # Unlike numbers, the bits of NaN are equal.
        bits = column.view(f"u{column.itemsize}")[rows]
        differs |= bits[1:] != bits[:-1]
    start = np.append(0, np.flatnonzero(differs) + 1)
    stop, orders, starts = np.append(start[1:], count), [], []
    while len(start):
        # Each run of equal values gives up the largest pixel that begins at its start.
        aligned = (start | 4**finest) & -(start | 4**finest)
        merges = np.log2(np.minimum(aligned, stop - start)).astype(np.intp) // 2
        orders.append(finest - merges)
        starts.append(start)
        start = start + 4**merges
        start, stop = start[start < stop], stop[start < stop]
    order, start = np.concatenate(orders), np.concatenate(starts)
    return order, start >> 2 * (finest - order), start if isinstance(rows, slice) else rows[start]


def _sky_map(order: Ints, pixel: Ints, values: Columns) -> SkyMap:
    """`values` has the probability per steradian under PROB."""
    density, (mu, sigma, norm) = values["PROB"], (values[name] for name in _DISTANCES)
    probability = np.where(density > 0, density, 0) * (np.pi / 3 * 0.25**order)
    if not 0.9 < (total := probability.sum()) < 1.1:
        raise InputError(f"its probabilities add up to {total:.3g}, and not to 1.")
    # An infinite DISTMU marks a pixel with too little probability to have a distance.
    usable = np.isfinite(mu + sigma + norm) & (sigma > 0) & (norm > 0) & (probability > 0)
    if (share := probability[usable].sum() / total) < 0.9:
        raise InputError(f"this map has no distances for {1 - share:.0%} of its probability.")
    rows = np.flatnonzero(usable)
    rows = rows[np.argsort(-density[rows])]
    rows = rows[probability[rows[::-1]].cumsum()[::-1] > _LEFT_OUT]
    mu, sigma = mu[rows], sigma[rows]
    log_height = np.log(density[rows]) + np.log(norm[rows]) - np.log(sigma)
    log_height -= np.max(log_height - 0.5 * (mu.clip(max=0) / sigma) ** 2)
    probability = probability[rows] / probability[rows].sum()
    return SkyMap(order[rows], pixel[rows], probability, Distances(mu, sigma, log_height))
