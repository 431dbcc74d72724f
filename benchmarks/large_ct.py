"""Resamples a CT to 512 x 512 x 300 over the same extent: `python benchmarks/large_ct.py SOURCE TARGET`."""

import sys

import numpy as np
import SimpleITK as sitk

from input_files import to_itk
from ribvert.imaging.reader import read_scan

SHAPE = (512, 512, 300)

if __name__ == "__main__":
    scan = read_scan(sys.argv[1])
    image = to_itk(scan.voxels, scan.grid)
    steps = np.divide(scan.grid.shape, SHAPE)
    large = sitk.Resample(
        image,
        SHAPE,
        outputOrigin=scan.grid.to_mm((steps - 1) / 2).tolist(),
        outputSpacing=(scan.grid.spacing_mm * steps).tolist(),
        outputDirection=image.GetDirection(),
        outputPixelType=sitk.sitkInt16,
    )
    sitk.WriteImage(large, sys.argv[2])
