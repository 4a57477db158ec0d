"""The columns that are kept of masks, or of their scores."""

from torchfair._data.batch import CASE, SPACING
from torchfair._data.roles import Role, Roles
from torchfair._tasks.segmentation.columns import OVERLAP, RANGES, VOXELS
from torchfair._tasks.segmentation.given_scores import GIVEN
from torchfair._tasks.segmentation.measures.whole_masks import LESIONS, MEASURED

ROLES = Roles(
    {"volume_ids": Role.FACT}
    | dict.fromkeys([OVERLAP, VOXELS, *GIVEN, *(f"{measure}:" for measure in GIVEN)], Role.OUTPUT)
    | dict.fromkeys([MEASURED, LESIONS, RANGES, SPACING, CASE], Role.DETAIL)
)
