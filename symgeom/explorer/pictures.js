// The density, the place where convexity fails, the sample and the transport.

const GRID = m <= 12 ? 200 : 60, CURVE = 400;
const BLUES = palette([255, 255, 255], [198, 219, 239], [107, 166, 210], [22, 78, 140]);
const FAILURE = palette([240, 196, 191], [246, 248, 250]);
const NO_DENSITY = "There is no density at these values.";

const plots = Object.fromEntries(findAll("figure").map(({ id }) => [id, new Plot(id)]));

const pairWindows = () => state.pair.map((i) => state.windows[i]);
const pairLabels = () => state.pair.map((i) => symbolOf(inputControls[i]));
const projected = (x) => state.pair.map((i) => x[i]);
const curveOf = (f, point, range) => centres(range, CURVE).map((x) => [x, f(point.with(0, x))]);
const densityAt = (x) => Math.exp(model.logpdf(x, state.values));

/** A title with the entries that a picture holds fixed. */
function titled(title, point = state.point, keep = (i) => !state.pair.includes(i)) {
  const fixed = listed(point, keep, 3);
  return fixed ? `${title} at ${fixed}` : title;
}

/** The top of a scale for some values, which a pole does not take over. */
function ceiling(values, share) {
  const at = quantilesOf(values);
  return Math.min(at(1), 2 * at(share) || Infinity) || 1;
}

function drawDensity(plot) {
  const title = titled(state.verdict === "Admissible" ? "Density" : "Uncertified density");
  if (m === 1) {
    const curve = curveOf(densityAt, state.point, state.windows[0]);
    const top = 1.1 * ceiling(curve.map(([, p]) => p), 0.98);
    plot.describe(title, "");
    plot.draw([state.windows[0], [0, top]], [...pairLabels(), "density"], () => {
      plot.line([[curve[0][0], -top], ...curve, [curve.at(-1)[0], -top]], "transparent");
      Object.assign(plot.pen, { fillStyle: "#e3eef8" }).fill();
      plot.line(curve, BLUE, 2);
    });
    return;
  }
  const grid = tabulate(densityAt, state.point, state.pair, pairWindows(), GRID);
  const top = ceiling(times(Math.floor(grid.length / 7), (k) => grid[7 * k]), 0.998);
  plot.describe(title, m > 2 ? "A slice of the joint density, and not a marginal." : "");
  plot.draw(pairWindows(), pairLabels(), () => {
    plot.image(grid, (p) => shaded(BLUES, p / top));
    plot.contours(grid, ticks([0, top], 14), "#12365c80");
  });
  plot.colourBar(BLUES, ticks([0, top], 7), (p) => p / top);
}

/** Show the user's slice if convexity fails in it, and otherwise the slice through the witness. */
function drawFailure(plot) {
  const { witness } = state, at = (x) => convexity(x, state.values);
  const ranges = state.pair.map((i) => {
    const [low, high] = state.windows[i], x = witness[i], room = Math.max(high - low, x - low, high - x) / 4;
    const ends = [Math.min(low, x - room), Math.max(high, x + room)];
    return ends.map((end) => clamp(end, data.low[i], data.high[i]));
  });
  if (m === 1) {
    const curve = curveOf(at, witness, ranges[0]), gap = curve[1][0] - curve[0][0];
    const quantile = quantilesOf(curve.map(([, G]) => G));
    const ends = [Math.min(quantile(0.03), 0), Math.max(quantile(0.95), 0)];
    const range = [-0.15, 1.15].map((t) => between(ends, t));
    plot.describe(titled("Where convexity fails", witness), "The Hessian is negative in the red.");
    plot.draw([ranges[0], range], [...pairLabels(), "G"], () => {
      for (const [x] of curve.filter(([, G]) => G < 0)) {
        plot.box([x - gap, range[0]], [x + gap, range[1]], "#f0c4bf");
      }
      plot.line(ranges[0].map((x) => [x, 0]), SOFT, 1);
      plot.line(curve, RED, 2);
    });
    return;
  }
  const fails = (value) => value < -TOLERANCE;
  const isInSlice = tabulate(at, state.point, state.pair, ranges, 40).some(fails);
  const point = isInSlice ? state.point : witness;
  const grid = tabulate(at, point, state.pair, ranges, GRID);
  const caption = "In the red, the Hessian has a negative eigenvalue.";
  plot.describe(titled("Where convexity fails", point), caption);
  plot.draw(ranges, pairLabels(), () => {
    plot.image(grid, (value) => shaded(FAILURE, fails(value) ? 0 : 1));
    plot.contours(grid, [-TOLERANCE], RED, 1.25);
    if (m === 2 || point === witness) plot.cross(projected(witness));
  });
}

function drawSample(plot) {
  const { sample, windows, point } = state, lost = data.draws.length - sample.length;
  const title = titled("Sample", point, (i) => i >= m);
  const caption = `${sample.length} exact draws.${lost ? ` For ${lost}, no x was found.` : ""}`;
  if (m === 1) {
    const [low, high] = windows[0], width = (high - low) / 36, heights = times(36, () => 0);
    for (const [x] of sample.filter(([x]) => low <= x && x < high)) {
      heights[Math.floor((x - low) / width)] += 1 / (sample.length * width);
    }
    plot.describe(title, `${caption} The line is the density.`);
    const range = [0, 1.1 * Math.max(...heights) || 1];
    plot.draw([windows[0], range], [...pairLabels(), "density"], () => {
      heights.forEach((p, k) =>
        plot.box([low + (k + 0.06) * width, 0], [low + (k + 0.94) * width, p], "#b5d0e8"));
      plot.line(curveOf(densityAt, point, windows[0]), BLUE);
    });
    return;
  }
  const distances = sample.map((x) => Math.hypot(...windows.map(([low, high], i) =>
    state.pair.includes(i) ? 0 : (x[i] - point[i]) / (high - low))));
  const near = quantilesOf(distances)(0.2);
  plot.describe(title, caption + (m > 2 ? " The 20% nearest to the slice are blue." : ""));
  plot.draw(pairWindows(), pairLabels(), () => {
    plot.dots(sample.filter((_, k) => distances[k] > near).map(projected), "#8b97a555", 1.5);
    plot.dots(sample.filter((_, k) => distances[k] <= near).map(projected), `${BLUE}90`, 1.7);
  });
}

/** Draw the places that g maps to the quantiles of the reference. */
function drawTransport(plot) {
  const g = new Float64Array(m), levels = "the reference's deciles, and its 1% and 99% points.";
  const component = (i) => (x) => forward(x, state.values, g)[i];
  if (m === 1) {
    const [quantiles] = data.quantiles, ends = [quantiles[0], quantiles.at(-1)];
    const range = [-0.2, 1.2].map((t) => between(ends, t)), [left] = state.windows[0];
    plot.describe(titled("Transport"), `The gradient g, and where it reaches ${levels}`);
    plot.draw([state.windows[0], range], [...pairLabels(), "g"], () => {
      for (const y of hasDensity() ? quantiles : []) {
        for (const [x] of pullBack([state.point.with(0, y)], state.values)) {
          plot.line([[left, y], [x, y], [x, range[0]]], "#aab4bf", 1);
        }
      }
      plot.line(curveOf(component(0), state.point, state.windows[0]), BLUE, 2);
    });
    return;
  }
  const ranges = pairWindows();
  plot.describe(titled("Transport"), `The gradient g maps these curves to a grid: ${levels}`);
  plot.draw(ranges, pairLabels(), () => state.pair.forEach((i, k) => {
    const grid = tabulate(component(i), state.point, state.pair, ranges, GRID / 2);
    plot.contours(grid, data.quantiles[i], [BLUE, "#c47a1d"][k]);
  }));
}

function drawPictures() {
  if (hasDensity()) drawDensity(plots.density);
  else if (state.witness) drawFailure(plots.density);
  else {
    const note = "The search found no negative eigenvalue. The values may lie on the boundary, " +
      "break a declared sign, or keep g from covering the reference's support.";
    plots.density.describe("No density", "", note);
  }
  if (hasDensity()) drawSample(plots.sample);
  else plots.sample.describe("Sample", "", NO_DENSITY);
  drawTransport(plots.transport);
}
