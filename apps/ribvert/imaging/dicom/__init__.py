"""DICOM: finding the series among a heap of files, and stacking one into a volume."""
