// Plots that the service draws, laid out for the width that they are shown at.

import { blob } from "./api.js";
import { curlLine } from "./curl.js";
import { button, el, fill, save } from "./dom.js";
import { createLoader } from "./loading.js";

const PIXEL_RATIO = 2; // image pixels for each CSS pixel, as in equipoint/plots/layout.py
const RESIZE_TOLERANCE = 0.1; // of the width; a larger change needs a new layout

/** An image that is wider than `width` has no narrower layout, so it scrolls instead of shrinking. */
async function createImage(png, alt, width) {
  const image = el("img.plot", { src: URL.createObjectURL(png), alt });
  await new Promise((resolve) => (image.onload = image.onerror = resolve));
  URL.revokeObjectURL(image.src);
  image.width = image.naturalWidth / PIXEL_RATIO;
  image.classList.toggle("scrolls", image.naturalWidth > PIXEL_RATIO * (width + 1));
  return image;
}

/**
 * `draw(request, description, pageRequest)` replaces the plot. `request` is the API's call, for the curl line.
 * `pageRequest` is the page's own, which also takes a `width`; by default it has the same path under /page.
 */
export function createPlotView() {
  const [frame, tools] = [el("div.frame"), el("div.row")];
  const loader = createLoader(frame);
  const element = el("div.stack", loader.notice, frame, tools);
  let plot, drawnWidth;

  async function fetchPlot(signal) {
    const [{ request, description, pageRequest }, width] = [plot, drawnWidth];
    const png = await blob({ ...pageRequest, query: { ...pageRequest.query, width } }, signal);
    const image = await createImage(png, description, width);
    signal.throwIfAborted();
    fill(frame, image);
    fill(
      tools,
      button("Save the picture", () => save(png, request.saveAs)),
      curlLine("draw it", () => request),
    );
  }

  function redraw() {
    drawnWidth = element.clientWidth; // 0 while it is hidden; the observer then draws it once it is shown
    if (drawnWidth) loader.load(fetchPlot);
  }

  function onResize() {
    const width = element.clientWidth;
    if (plot && width && Math.abs(width - drawnWidth) > RESIZE_TOLERANCE * width) redraw();
  }

  new ResizeObserver(onResize).observe(element);
  element.draw = (request, description, pageRequest = { ...request, path: `/page${request.path}` }) => {
    plot = { request, description, pageRequest };
    redraw();
  };
  return element;
}
