// What `description.py`, `voxels.py` and the server's routes send. Points are LPS millimetres, or pixels.

type Point = number[];
type Task = "ribs" | "fractures" | "vertebrae";
type Side = "left" | "right";
type Edit = { op: string; [key: string]: unknown };
type Choice = { kind: "mark" | "body" | "rib"; index: number };
/** Left, top, right and bottom. */
type Box = number[];

interface Rib {
  title: string;
  side: Side;
  number: number | null;
  extra: boolean;
}

interface Mark {
  rib: number | null;
  sector: string | null;
  center: Point;
  size: Point;
  score: number | null;
  modelType: string | null;
  statedType: string | null;
  verdict: "candidate" | "accepted" | "rejected";
}

interface VertebralBody {
  title: string;
  level: string | null;
  landmarks: Point[];
  heights: number[];
  grade: number | null;
  borderline: boolean;
  deformity: string;
}

interface Label {
  version: number;
  state: string;
  by: string;
  at: string;
  problems?: string[];
  review: { by: string; comment: string; to: string } | null;
}

interface Reading {
  headlines: Partial<Record<Task, string>>;
  ribs: Rib[];
  marks: Mark[];
  markOrder: number[];
  bodies: VertebralBody[];
  lordosis: string[];
  chestWall: string[];
  notes: string[];
  report: string;
  labels: Partial<Record<Task, Label>>;
  changed: Task[];
}

interface Provenance {
  disclaimer: string;
  validation: { task: Task; headline: string; limits: string[]; weights: string }[];
}

interface CourseData {
  step: number;
  past: number;
  missing: number;
  tilts: number[];
  centres: Point[];
  outward: Point[];
  up: Point[];
}

interface Opened extends Provenance {
  name: string;
  key?: string;
  title?: string | null;
  reading: Reading;
  units: "mm" | "px";
  courses: CourseData[];
  types: string[];
  levels: string[];
}

interface Placed {
  shape: number[];
  toLps: number[][];
  toIndex: number[][];
}

interface PackedVoxels extends Placed {
  values: number[];
  windows: Record<string, number[]>;
  isCt: boolean;
  isReduced: boolean;
  qualities: number[];
  thickness: number;
  slabs: { isNear: string; near: string; far: string }[];
  skeleton: (Placed & { step: number; boneHu: number; noiseHu: number; picture: string }) | null;
}

/** A part of a picture, and the place in the patient that each of its points shows. */
interface Patch {
  box: Box;
  at(u: number, v: number): Point;
}

interface TaskState {
  state: string;
  found?: string;
  doubt?: number;
  reason?: string;
  label?: Label;
}

interface ListedScan {
  name: string;
  series: { title: string; study: string } | null;
  tasks: Record<Task, TaskState>;
}

interface WeightsHistory {
  serving: string;
  history: {
    at: string;
    serve?: number;
    by?: string;
    name?: string;
    promoted?: boolean;
    reason?: string;
    training?: unknown[];
  }[];
}

interface Job {
  status: string;
  request: { model: Task };
  details: string[];
}
