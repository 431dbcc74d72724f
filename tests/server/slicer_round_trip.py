"""Runs in slicer-core's own environment: `python slicer_round_trip.py SCAN REPLY OUT NAME...`.

Loads a reply into segments as the plugin does, writes what Submit would send, and prints each segment's RAS centre.
"""

import json
import sys

import slicer
import vtk

scan, reply, out, *names = sys.argv[1:]
scene = slicer.vtkMRMLScene()
logic = slicer.vtkSlicerSegmentationsModuleLogic()
logic.SetMRMLScene(scene)


def storage(path):
    node = scene.AddNewNodeByClass("vtkMRMLVolumeArchetypeStorageNode")
    node.SetFileName(path)
    return node


def load(kind, path):
    node = scene.AddNewNodeByClass(kind)
    assert storage(path).ReadData(node)
    node.CreateDefaultDisplayNodes()
    return node


volume = load("vtkMRMLScalarVolumeNode", scan)
segments = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
segments.SetReferenceImageGeometryParameterFromVolumeNode(volume)
ids = vtk.vtkStringArray()
for name in names:
    ids.InsertNextValue(segments.GetSegmentation().AddEmptySegment(name, name))

assert logic.ImportLabelmapToSegmentationNode(load("vtkMRMLLabelMapVolumeNode", reply), segments, ids)
submitted = scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
assert logic.ExportSegmentsToLabelmapNode(segments, ids, submitted, volume)
assert storage(out).WriteData(submitted)
print(json.dumps({name: segments.GetSegmentCenterRAS(name) for name in names}))
