"""Reading the catalogue files that a run needs, and comparing them with a store's galaxies."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from sirenscale.physics.galaxies import Galaxies
from sirenscale.store import stored_galaxies
from sirenscale.store.manifest import Holding, Manifest, own_versions
from sirenscale.study import growth, ingest, load, survey_sizes, viability
from sirenscale.study.campaign import Campaign
from sirenscale.study.file_paths import matching_files, require_files
from sirenscale.study.schema import Study
from sirenscale.study.sky import Sample, Sky

if TYPE_CHECKING:
    from sirenscale.study.forecast import Forecast


def require_changed_paths(study: Study, stored: Manifest) -> None:
    """A store can do without the files that it has read. Any other path must name a file."""
    old, written = load.paths(stored.campaign.study), load.written_paths(study)
    for table, path in load.paths(study).items():
        if table not in old or path == old[table] or matching_files(path):
            continue
        if table in stored.paths:
            has_moved_with_the_study = written[table] == stored.paths[table]
        else:  # stores of 0.2.0 know only the whole path
            has_moved_with_the_study = old[table].as_posix().endswith(f"/{written[table]}")
        if not has_moved_with_the_study:
            require_files(path)


def reusable(
    campaign: Campaign, asked: Campaign, stored: Manifest, root: Path
) -> dict[str, Holding]:
    """The lines of sight whose galaxies can be taken from the store, without reading a file."""
    stamps, columns = ingest.stamps(campaign), ingest.needs(campaign).keys()
    read_alike = {
        name
        for name in stored.campaign.entries
        if growth.reads_alike(stored.campaign, campaign, name)
    }
    # Another version may have had a fault in a reader.
    same_readers = stored.versions["sirenscale"].split(", ")[-1] == own_versions()["sirenscale"]
    return {
        # Galaxies that cannot be compared now are compared when their files are next seen.
        los: held if same_readers else replace(held, stamp=None)
        for los, held in stored.holdings.items()
        if (
            los not in asked.lines
            or not stamps[los]
            or (stamps[los] == held.stamp and same_readers)
        )
        and campaign.lines[los].entry in read_alike
        and columns <= held.sha256.keys()
        and all((root / key).exists() for key in stored_galaxies.keys(los, held))
    }


class GalaxyChecks:
    """Looks at the galaxies of each line of sight before a run, one at a time."""

    def __init__(self, campaign: Campaign) -> None:
        self._campaign, self._viability = campaign, viability.Viability()
        #: For each line of sight from files that was looked at, `viability.edge_share`.
        self.edge_shares: dict[str, float] = {}
        #: With a detector, those of the first survey of each [[los]].
        self.forecasts: list[Forecast] = []

    def check_stored(self, stored: Manifest, root: Path, labels: Iterable[str]) -> None:
        sky = stored_galaxies.StoredSky(root, replace(stored, campaign=self._campaign))
        for los in labels:
            self._check_file(sky, los, stored.holdings[los])

    def read_files(
        self, reused: dict[str, Holding], old: dict[str, Holding], spool: Path | None
    ) -> dict[str, Holding]:
        """Reads all lines of sight in files but the `reused`, and returns the holdings of both.

        Their galaxies must be those of the `old` holdings. They are left in the folder `spool`, if
        there is one, until the store can take them.
        """
        campaign, holdings = self._campaign, dict(reused)
        stamps, columns = ingest.stamps(campaign), ingest.needs(campaign).keys()
        latest: dict[str, Galaxies] = {}
        sky = Sky(campaign, latest.pop)
        pieces: dict[str, list[Holding]] = defaultdict(list)

        def set_aside(los: str, galaxies: Galaxies, held: Holding) -> None:
            if spool:
                file = spool / Path(stored_galaxies.key(los, held.sha256)).name
                file.write_bytes(stored_galaxies.pack(Sample.whole(galaxies)))

        def keep(los: str, piece: Galaxies) -> None:
            pieces[los].append(stored_galaxies.holding(piece, None))
            set_aside(los, piece, pieces[los][-1])

        unread = [los for los in stamps if los not in reused]
        for los, galaxies in ingest.read(campaign, unread, keep):
            # Optional columns are stored too, but they change no result, so they are not hashed.
            latest[los] = galaxies.with_only(columns)
            held = holdings[los] = (
                stored_galaxies.holding_of_pieces(los, pieces[los], stamps[los])
                if los in pieces
                else stored_galaxies.holding(latest[los], stamps[los])
            )
            if los in old:
                _require_same_galaxies(los, old[los], held)
            self._check_file(sky, los, held)
            set_aside(los, galaxies, held)
        return {los: holdings[los] for los in stamps}

    def finish(self) -> None:
        """Checks the lines of sight that have no files. Call it after all those that have."""
        sky = Sky(self._campaign, {}.__getitem__)  # type: ignore[arg-type]
        if self._campaign.study.has_detector:
            for name, entry in self._campaign.entries.items():
                if self._campaign.universe(entry):
                    self._check_survey(sky, self._campaign.groups[name][0])
            return
        for los in viability.doubtful(self._campaign):
            self._viability.check(sky, los)
        self._viability.finish()

    def _check_file(self, sky: Sky, los: str, held: Holding) -> None:
        if self._campaign.study.has_detector:
            survey_sizes.check_size(self._campaign, los, {los: held.count})
            self._check_survey(sky, los)
            return
        self._viability.check(sky, los)
        self.edge_shares[los] = round(viability.edge_share(sky, los), 6)

    def _check_survey(self, sky: Sky, los: str) -> None:
        from sirenscale.study.forecast import forecasts
        from sirenscale.study.surveys import Surveys
        from sirenscale.surveys.scratch import InMemory

        surveys, entry = Surveys(sky, InMemory()), self._campaign.entry(los)
        if not self._campaign.universe(entry):
            surveys.check_footprint(los)
        if los == self._campaign.groups[entry.name][0]:
            self.forecasts += forecasts(surveys, los)


def _require_same_galaxies(los: str, old: Holding, new: Holding) -> None:
    for column in sorted(old.sha256.keys() & new.sha256.keys()):
        if old.sha256[column] == new.sha256[column]:
            continue
        change = (
            f"the galaxies of {los!r} have changed: {column} had {old.count:,} values with the "
            f"hash {old.sha256[column][:8]}, and has {new.count:,} with {new.sha256[column][:8]}"
        )
        if old.stamp == new.stamp:
            change += ". The files are the same, but they are now read otherwise"
        raise growth.Conflict(change)
