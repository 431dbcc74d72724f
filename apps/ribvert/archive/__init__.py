"""A hospital's DICOMweb archive."""
