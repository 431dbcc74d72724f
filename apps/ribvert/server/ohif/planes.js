// Between a label map on the server's grid and OHIF's images, each of which is placed by its own position.

const dot = (one, other) => one.reduce((sum, value, axis) => sum + value * other[axis], 0);
const cross = ([a, b, c], [d, e, f]) => [b * f - c * e, c * d - a * f, a * e - b * d];
const planeOf = (id) => cornerstone.metaData.get("imagePlaneModule", cornerstone.cache.getImage(id).referencedImageId);
const through = (blob, stream) => new Response(blob.stream().pipeThrough(stream));

/** As the server writes it: 8 bits, compressed, in LPS. */
export async function readNrrd(file) {
  const [header] = (await file.slice(0, 4096).text()).split("\n\n");
  const numbers = (key) =>
    header
      .match(`\n${key}: (.*)`)[1]
      .match(/[-+.\de]+/g)
      .map(Number);
  const steps = numbers("space directions"),
    axes = [0, 3, 6].map((at) => steps.slice(at, at + 3));
  const voxels = new Uint8Array(
    await through(file.slice(header.length + 2), new DecompressionStream("gzip")).arrayBuffer(),
  );
  return {
    grid: { header, sizes: numbers("sizes"), origin: numbers("space origin"), axes, shared: new Map() },
    voxels,
  };
}

/** Each plane is its nearest image. Where that stands for several, each keeps what was not painted over. */
export async function writeNrrd(imageIds, grid) {
  const planes = nearestImages(imageIds, grid).map(([{ pixels }], plane) => {
    const { own, shown } = grid.shared.get(plane) ?? {};
    return own ? pixels.map((value, at) => (value === shown[at] ? own[at] : value)) : pixels;
  });
  const packed = await through(new Blob(planes), new CompressionStream("gzip")).blob();
  return new File([`${grid.header}\n\n`, packed], "label.nrrd");
}

/** For each plane, the images that lie nearest to it: several, where a series has several echoes. */
function nearestImages(imageIds, { sizes: [columns, rows, planes], origin, axes }) {
  const normal = cross(axes[0], axes[1]);
  const images = imageIds.flatMap((id) => {
    const image = cornerstone.cache.getImage(id),
      { imagePositionPatient, rowCosines, columnCosines } = planeOf(id);
    const isParallel = [rowCosines, columnCosines].every(
      (own, at) => dot(axes[at], own) > 0.999 * Math.hypot(...axes[at]),
    );
    const at = (dot(normal, imagePositionPatient) - dot(normal, origin)) / dot(normal, axes[2]);
    return isParallel && image.columns === columns && image.rows === rows ? [{ pixels: image.getPixelData(), at }] : [];
  });
  if (!images.length) throw new Error("The series has several stacks of slices, and the result is for another one.");
  return Array.from({ length: planes }, (_, plane) => {
    const least = Math.min(...images.map(({ at }) => Math.abs(at - plane)));
    const nearest = images.find(({ at }) => Math.abs(at - plane) === least);
    return images.filter(({ at }) => Math.abs(at - nearest.at) < 0.01);
  });
}

/**
 * Returns a place in each segment, to which a click on it jumps. Planes that were interpolated for missing slices
 * have no image, and are left out unless `everyPlane` is to show.
 */
export function fill(imageIds, grid, voxels, everyPlane) {
  const area = grid.sizes[0] * grid.sizes[1],
    found = new Map(),
    nearest = nearestImages(imageIds, grid);
  nearest.forEach((images, plane) => {
    if (!everyPlane && Math.round(images[0].at) !== plane) return;
    for (let at = 0, start = plane * area; at < area; at++) {
      const value = voxels[start + at];
      if (!value) continue;
      for (const { pixels } of images) pixels[at] = value;
      if (!found.has(value)) found.set(value, []);
      found.get(value).push(start + at);
    }
  });
  nearest.forEach(([image], plane) => {
    if (nearest[plane - 1]?.[0] === image || nearest[plane + 1]?.[0] === image)
      grid.shared.set(plane, { own: voxels.slice(plane * area, (plane + 1) * area), shown: image.pixels.slice() });
  });
  return new Map([...found].map(([value, own]) => [value, placeIn(own, grid, voxels)]));
}

/** A block's middle lies between its first and last voxels. A rib's would lie in the lung. */
function placeIn(own, { sizes: [columns, rows], origin, axes }, voxels) {
  const index = (at) => [at % columns, Math.floor(at / columns) % rows, Math.floor(at / columns / rows)];
  const [first, middle, last] = [0, own.length >> 1, own.length - 1].map((at) => index(own[at]));
  const between = first.map((value, axis) => Math.round((value + last[axis]) / 2));
  const image = voxels[dot(between, [1, columns, columns * rows])] === voxels[own[0]] ? between : middle;
  return {
    image,
    world: origin.map(
      (value, axis) =>
        value +
        dot(
          image,
          axes.map((one) => one[axis]),
        ),
    ),
  };
}

/** OHIF's SEG writer takes the images to run against their normal, and mirrors any series that is numbered along it. */
export function sortForExport({ imageIds, referencedImageIds }) {
  const { rowCosines, columnCosines } = planeOf(imageIds[0]),
    height = (id) => dot(cross(rowCosines, columnCosines), planeOf(id).imagePositionPatient);
  const sorted = imageIds.toSorted((one, other) => height(other) - height(one));
  const sources = sorted.map((id) => cornerstone.cache.getImage(id).referencedImageId);
  return { imageIds: sorted, referencedImageIds: referencedImageIds && sources };
}
