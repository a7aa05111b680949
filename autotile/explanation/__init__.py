"""Why a kernel takes as long as it does."""
