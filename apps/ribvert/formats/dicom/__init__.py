"""Results as DICOM objects that reference their source images, and the segmentations that viewers send back."""
