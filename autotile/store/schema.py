"""The tables as the newest migration leaves them."""

import sqlalchemy as sa

REVISIONS = ("0001",)
"""Every migration, oldest first. Knowing them lets a current database open without Alembic."""

VERSION_TABLE = "autotile_version"

metadata = sa.MetaData()

KEY_COLUMNS = (
    "workload_digest",
    "target_digest",
    "backend",
    "timing",
    "compiler_version",
    "model_version",
)

studies = sa.Table(
    "studies",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    *(sa.Column(name, sa.Text, nullable=False) for name in KEY_COLUMNS),
    # To find the nearest shape: the key less its sizes, and the sizes as in `places`.
    sa.Column("family_digest", sa.Text, nullable=False),
    sa.Column("place", sa.LargeBinary, nullable=False),
    # Dims to try early. They never change, so that a run can be resumed.
    sa.Column("seeds", sa.JSON, nullable=False),
    # What each finished search concluded, under a digest of its space and settings.
    sa.Column("searches", sa.JSON),
    # For exports and reports.
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("op", sa.Text, nullable=False),
    sa.Column("target", sa.Text, nullable=False),
    sa.Column("workload", sa.JSON, nullable=False),
    # By name, since one run may hold the same workload under several.
    sa.Column("counts", sa.JSON, nullable=False),
    sa.UniqueConstraint(*KEY_COLUMNS, name="one_study_per_key"),
)

trials = sa.Table(
    "trials",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("study_id", sa.Integer, sa.ForeignKey("studies.id"), nullable=False),
    sa.Column("dims", sa.Text, nullable=False),  # JSON with sorted keys, so that it compares
    sa.Column("time_us", sa.Double),
    sa.Column("rejection", sa.Text),
    sa.Column("verified", sa.Text, nullable=False),
    sa.UniqueConstraint("study_id", "dims", name="one_trial_per_dims"),
)

winners = sa.Table(
    "winners",
    metadata,
    sa.Column("study_id", sa.Integer, sa.ForeignKey("studies.id"), primary_key=True),
    sa.Column("trial_id", sa.Integer, sa.ForeignKey("trials.id"), nullable=False),
    # The trial's time again, so that one statement can replace a winner only by a faster one.
    sa.Column("time_us", sa.Double, nullable=False),
    sa.Column("baseline_time_us", sa.Double),
    # The study's again, so that a look-up reads one stretch of one index.
    sa.Column("family_digest", sa.Text, nullable=False),
    sa.Column("place", sa.LargeBinary, nullable=False),
    sa.Index("winners_by_place", "family_digest", "place"),
)
