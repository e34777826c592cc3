// The zoomable slide and all that is drawn over it. Places are level-0 pixels, except that a region's are
// counted from the corner of the scanned area, as QuPath counts them.
import { $ } from "./common.js";

const NO_TISSUE = 255;
const bytes = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

export class Stage {
  constructor(ramp) {
    Object.assign(this, { ramp, canvas: $("overlay"), evidence: [], rings: [], current: -1 });
    this.viewer = OpenSeadragon({
      element: $("slide"),
      drawer: "canvas",
      showNavigationControl: false,
      showNavigator: true,
      navigatorSizeRatio: 0.17,
      navigatorAutoFade: false,
      navigatorBackground: "#fff",
      maxZoomPixelRatio: 4,
      animationTime: 0.6,
      imageLoaderLimit: 5,
      timeout: 120000,
      gestureSettingsMouse: { clickToZoom: false, dblClickToZoom: true },
    });
    this.viewer.addHandler("update-viewport", () => this.draw());
    // The evidence strip takes room when it appears. A slide that was in full view stays so.
    this.viewer.addHandler("resize", () => {
      const viewport = this.viewer.viewport;
      if (this.fitted === viewport.getZoom()) requestAnimationFrame(() => viewport.goHome());
    });
    this.viewer.addHandler("home", () => requestAnimationFrame(() => (this.fitted = this.viewer.viewport.getZoom())));
    // Overlays cannot follow a flip or a turn, so those keys are off.
    this.viewer.addHandler("canvas-key", (event) => (event.preventDefaultAction = /^[fr]$/i.test(event.originalEvent.key)));
    $("stage").addEventListener("pointermove", (event) => this.nameTissue(event));
  }

  open(number, slide) {
    const [, , width, height] = slide.bounds;
    Object.assign(this, { slide, evidence: [], rings: [] });
    this.setMap(null);
    const getTileUrl = (level, x, y) => `/api/slides/${number}/tiles/${level}/${x}_${y}.jpg`;
    this.viewer.open({ width, height, tileSize: slide.tile, minLevel: Math.min(7, Math.floor(Math.log2(width))), getTileUrl });
  }

  close() {
    this.viewer.close();
    this.slide = null;
    this.setMap(null);
    $("scale").hidden = true;
  }

  setMap(map) {
    this.map = map && { ...map, groups: bytes(map.groups), relevance: map.relevance && bytes(map.relevance) };
    this.paint("none");
  }

  /** Colours one pixel for each patch. `only` shows a single class. */
  paint(layer, only = null) {
    this.raster = null;
    if (this.map?.[layer]) {
      const { columns, groups, relevance, classes } = this.map;
      const image = new ImageData(columns, groups.length / columns);
      groups.forEach((group, cell) => {
        if (group === NO_TISSUE || (only !== null && group !== only)) return;
        image.data.set([...(layer === "groups" ? classes[group].colour : this.ramp[relevance[cell]]), 170], 4 * cell);
      });
      this.raster = new OffscreenCanvas(image.width, image.height);
      this.raster.getContext("2d").putImageData(image, 0, 0);
    }
    this.draw();
  }

  /** Where the scanned area's corner is on screen, and screen pixels per slide pixel. */
  view() {
    const viewport = this.viewer.viewport;
    const corner = viewport.pixelFromPoint(new OpenSeadragon.Point(0, 0), true);
    return { x: corner.x, y: corner.y, zoom: (viewport.getZoom(true) * viewport.getContainerSize().x) / this.slide.bounds[2] };
  }

  pointAt(event) {
    const { x, y, zoom } = this.view();
    const frame = this.canvas.getBoundingClientRect();
    return [(event.clientX - frame.left - x) / zoom, (event.clientY - frame.top - y) / zoom];
  }

  draw() {
    const context = this.canvas.getContext("2d");
    this.canvas.width = this.canvas.clientWidth * devicePixelRatio;
    this.canvas.height = this.canvas.clientHeight * devicePixelRatio;
    if (!this.slide || !this.viewer.world.getItemCount()) return;
    const { x, y, zoom } = this.view();
    const [left, top] = this.slide.bounds;
    const onScreen = (px, py) => [x + (px - left) * zoom, y + (py - top) * zoom];
    context.scale(devicePixelRatio, devicePixelRatio);
    context.imageSmoothingEnabled = false;
    if (this.raster) {
      const side = this.map.size * zoom;
      context.drawImage(this.raster, ...onScreen(...this.map.origin), this.raster.width * side, this.raster.height * side);
    }
    const outline = (path, colour, width) => {
      for (const [style, extra] of [["#000a", 2], [colour, 0]]) {
        Object.assign(context, { strokeStyle: style, lineWidth: width + extra }).stroke(path);
      }
    };
    const [boxes, current, region] = [new Path2D(), new Path2D(), new Path2D()];
    this.evidence.forEach((patch, rank) => {
      (rank === this.current ? current : boxes).rect(...onScreen(patch.x, patch.y), patch.size * zoom, patch.size * zoom);
    });
    if ($("boxes").checked) outline(boxes, "#00e676", 1.5);
    outline(current, "#ffea00", 3);
    for (const ring of this.rings) {
      ring.forEach(([px, py], i) => region[i ? "lineTo" : "moveTo"](x + px * zoom, y + py * zoom));
      region.closePath();
    }
    outline(region, "#40c4ff", 2.5);
    this.drawScale(zoom);
  }

  drawScale(zoom) {
    $("scale").hidden = !this.slide.mpp;
    const most = (140 * this.slide.mpp) / zoom;
    const power = 10 ** Math.floor(Math.log10(most));
    const microns = power * [5, 2, 1].find((step) => step * power <= most);
    $("scale").firstChild.textContent = microns >= 1000 ? `${microns / 1000} mm` : `${microns} µm`;
    $("scale").lastChild.style.width = `${(microns / this.slide.mpp) * zoom}px`;
  }

  nameTissue(event) {
    let tissue;
    if (this.map) {
      const { origin, size, columns, groups, classes } = this.map;
      const [column, row] = this.pointAt(event).map((at, axis) => Math.floor((at + this.slide.bounds[axis] - origin[axis]) / size));
      if (column >= 0 && column < columns) tissue = classes[groups[row * columns + column]];
    }
    $("under").hidden = !tissue;
    $("under").textContent = tissue?.name ?? "";
  }

  /** Flies to a piece of evidence, with its neighbours in view. A rank of -1 shows the whole slide. */
  flyTo(rank) {
    this.current = rank;
    const patch = this.evidence[rank];
    if (patch) {
      const [left, top] = this.slide.bounds;
      const around = [patch.x - left - 2 * patch.size, patch.y - top - 2 * patch.size, 5 * patch.size, 5 * patch.size];
      this.viewer.viewport.fitBounds(this.viewer.viewport.imageToViewportRectangle(...around));
    } else {
      this.viewer.viewport.goHome();
    }
    this.draw();
  }

  /** Lets the user drag one outline, and hands it to `finished`. Null switches drawing off. */
  lasso(finished) {
    this.canvas.classList.toggle("drawing", Boolean(finished));
    this.canvas.onpointerdown = (down) => {
      const ring = [this.pointAt(down)];
      this.rings = [ring];
      this.canvas.setPointerCapture(down.pointerId);
      this.canvas.onpointermove = (move) => {
        ring.push(this.pointAt(move));
        this.draw();
      };
      this.canvas.onpointerup = () => {
        this.canvas.onpointermove = this.canvas.onpointerup = null;
        finished(ring);
      };
    };
  }
}
