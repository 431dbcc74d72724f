"""DICOM: finding the scans among a heap of files, and reading one as a volume or a picture."""
