"""Runs in slicer-core's own environment: `python slicer_rois.py MARKUPS`. Prints the ROIs as Slicer has them."""

import json
import sys

import slicer

scene = slicer.vtkMRMLScene()
application, logic = slicer.vtkMRMLApplicationLogic(), slicer.vtkSlicerMarkupsLogic()
application.SetMRMLScene(scene)
logic.SetMRMLApplicationLogic(application)
logic.SetMRMLScene(scene)
assert logic.LoadMarkups(sys.argv[1])

rois = []
for node in scene.GetNodesByClass("vtkMRMLMarkupsROINode"):
    bounds = [0.0] * 6
    node.GetRASBounds(bounds)
    rois.append(
        {
            "label": node.GetNthControlPointLabel(0),
            "centre_ras": list(node.GetCenterWorld()),
            "extent": [high - low for low, high in zip(bounds[::2], bounds[1::2], strict=True)],
            "visible": bool(node.GetDisplayNode().GetVisibility()),
            "label_shown": bool(node.GetDisplayNode().GetPointLabelsVisibility()),
        }
    )
print(json.dumps(rois))
