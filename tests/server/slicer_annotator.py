"""Runs in slicer-core's own environment: `python slicer_annotator.py JOBS.json`.

Each job loads a scan and some replies as the plugin does, makes its edits, and writes to `out` what Submit would send.
It prints each job's segment names, and the RAS centre and extent of each segment or ROI.
"""

import json
import sys
from pathlib import Path

import slicer
import vtk


def storage(scene, path):
    node = scene.AddNewNodeByClass("vtkMRMLVolumeArchetypeStorageNode")
    node.SetFileName(path)
    return node


def load(scene, kind, path):
    node = scene.AddNewNodeByClass(kind)
    assert storage(scene, path).ReadData(node)
    node.CreateDefaultDisplayNodes()
    return node


def listed(names):
    ids = vtk.vtkStringArray()
    for name in names:
        ids.InsertNextValue(name)
    return ids


def segments(scene, job):
    logic = slicer.vtkSlicerSegmentationsModuleLogic()
    logic.SetMRMLScene(scene)
    volume = load(scene, "vtkMRMLScalarVolumeNode", job["scan"])
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    own = node.GetSegmentation()
    for name in job["names"]:
        own.AddEmptySegment(name, name)
    for reply in job["replies"]:
        label_map = load(scene, "vtkMRMLLabelMapVolumeNode", reply)
        assert logic.ImportLabelmapToSegmentationNode(label_map, node, listed(job["names"]))
    for name in job.get("delete", ()):
        own.RemoveSegment(name)
    ids = [own.GetNthSegmentID(at) for at in range(own.GetNumberOfSegments())][:: -1 if job.get("reverse") else 1]
    if job["out"].endswith(".seg.nrrd"):
        own.CollapseBinaryLabelmaps()
        save(node, job["out"])
    else:
        submitted = scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
        assert logic.ExportSegmentsToLabelmapNode(node, listed(ids), submitted, volume)
        assert storage(scene, job["out"]).WriteData(submitted)
    return [{"name": name, "centre": job.get("measure") and node.GetSegmentCenterRAS(name)} for name in ids]


def save(node, path):
    writer = node.CreateDefaultStorageNode()
    node.GetScene().AddNode(writer)
    writer.SetFileName(path)
    assert writer.WriteData(node)


def nodes(scene):
    return list(scene.GetNodesByClass("vtkMRMLMarkupsROINode"))


def label(node):
    return node.GetNthControlPointLabel(0) if node.GetNumberOfControlPoints() else ""


def apply(scene, edit):
    if "label" in edit:
        node = next(node for node in nodes(scene) if label(node) == edit["label"])
    else:
        node = scene.AddNewNodeByClass("vtkMRMLMarkupsROINode", "R")
        node.SetCenter(edit["centre"])
    if "move" in edit:
        node.SetNthControlPointPosition(0, [a + b for a, b in zip(node.GetCenter(), edit["move"], strict=True)])
    if "size" in edit:
        node.SetSize(edit["size"])
    if "turn" in edit:
        turned = vtk.vtkTransform()
        turned.SetMatrix(node.GetObjectToNodeMatrix())
        turned.RotateWXYZ(*edit["turn"])
        node.SetAndObserveObjectToNodeMatrix(turned.GetMatrix())


def rois(scene, job):
    application, logic = slicer.vtkMRMLApplicationLogic(), slicer.vtkSlicerMarkupsLogic()
    application.SetMRMLScene(scene)
    logic.SetMRMLApplicationLogic(application)
    logic.SetMRMLScene(scene)
    scene.AddNewNodeByClass("vtkMRMLMarkupsROINode", "SAM2 ROI")  # the plugin's own, which nobody places
    for reply in job["replies"]:
        assert logic.LoadMarkups(reply)

    for start in job.get("delete", ()):
        for node in nodes(scene):
            if label(node).startswith(start):
                scene.RemoveNode(node)
    for edit in job.get("edits", ()):
        apply(scene, edit)

    markups, seen = [], []
    for node in nodes(scene):
        save(node, job["out"])
        markups.append(json.loads(Path(job["out"]).read_text())["markups"][0])
        node.GetRASBounds(bounds := [0.0] * 6)
        display = node.GetDisplayNode()
        seen += [
            {
                "name": label(node),
                "centre": list(node.GetCenterWorld()),
                "extent": [high - low for low, high in zip(bounds[::2], bounds[1::2], strict=True)],
                "visible": bool(display and display.GetVisibility()),
                "label_shown": bool(display and display.GetPointLabelsVisibility()),
            }
        ] * bool(label(node))
    Path(job["out"]).write_text(json.dumps({"markups": markups}))
    return seen


scenes = [(slicer.vtkMRMLScene(), job) for job in json.loads(Path(sys.argv[1]).read_text())]
print(json.dumps([(rois if job["out"].endswith(".json") else segments)(scene, job) for scene, job in scenes]))
