"""Create the tables of studies, trials and winners."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "studies",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("workload_digest", sa.Text, nullable=False),
        sa.Column("target_digest", sa.Text, nullable=False),
        sa.Column("backend", sa.Text, nullable=False),
        sa.Column("timing", sa.Text, nullable=False),
        sa.Column("compiler_version", sa.Text, nullable=False),
        sa.Column("model_version", sa.Text, nullable=False),
        sa.Column("family_digest", sa.Text, nullable=False),
        sa.Column("place", sa.LargeBinary, nullable=False),
        sa.Column("seeds", sa.JSON, nullable=False),
        sa.Column("searches", sa.JSON),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("op", sa.Text, nullable=False),
        sa.Column("target", sa.Text, nullable=False),
        sa.Column("workload", sa.JSON, nullable=False),
        sa.Column("counts", sa.JSON, nullable=False),
        sa.UniqueConstraint(
            "workload_digest",
            "target_digest",
            "backend",
            "timing",
            "compiler_version",
            "model_version",
            name="one_study_per_key",
        ),
    )
    op.create_table(
        "trials",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("study_id", sa.Integer, sa.ForeignKey("studies.id"), nullable=False),
        sa.Column("dims", sa.Text, nullable=False),
        sa.Column("time_us", sa.Double),
        sa.Column("rejection", sa.Text),
        sa.Column("verified", sa.Text, nullable=False),
        sa.UniqueConstraint("study_id", "dims", name="one_trial_per_dims"),
    )
    op.create_table(
        "winners",
        sa.Column("study_id", sa.Integer, sa.ForeignKey("studies.id"), primary_key=True),
        sa.Column("trial_id", sa.Integer, sa.ForeignKey("trials.id"), nullable=False),
        sa.Column("time_us", sa.Double, nullable=False),
        sa.Column("baseline_time_us", sa.Double),
        sa.Column("family_digest", sa.Text, nullable=False),
        sa.Column("place", sa.LargeBinary, nullable=False),
    )
    op.create_index("winners_by_place", "winners", ["family_digest", "place"])
