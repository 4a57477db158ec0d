"""The columns that are kept of masks, or of their scores."""

from torchfair._data.batch import CASE, SPACING
from torchfair._data.roles import Role, Roles
from torchfair._tasks.segmentation.given_scores import ORGAN
from torchfair._tasks.segmentation.whole_masks import LESIONS, MEASURED

ROLES = Roles(
    {"volume_ids": Role.FACT}
    | dict.fromkeys(["overlap", "voxels", "dice", ORGAN], Role.OUTPUT)
    | dict.fromkeys([MEASURED, LESIONS, "ranges", "tallies", SPACING, CASE], Role.DETAIL)
)
