// The likelihood of a sample over one or two parameters, and the paths of scoring in them.

const ROWS = 100, NODES = 200, MOST_STEPS = 40, CELLS = m <= 12 ? 60 : 24;
const GREENS = palette([255, 255, 255], [228, 238, 230], [158, 196, 176]);
const HATCH = palette([184, 192, 201], [243, 245, 247]);
const DROPS = [-2, -5, -10, -20, -50, -100, -200, -500, -1000];

const surface = { job: 0, start: null }; // `start` is in fractions of the two ranges

/** The mean of f over some rows. */
function mean(rows, f) {
  const total = rows.map(f).reduce((sum, term) => sum.map((entry, k) => entry + term[k]));
  return total.map((entry) => entry / rows.length);
}

const chosen = (vector) => state.paramPair.map((a) => vector[a]);
const block = (entry) => state.paramPair.flatMap((a) => state.paramPair.map((b) => entry(a, b)));

function squaredScore(x, values) {
  const score = model.score(x, values);
  return block((a, b) => score[a] * score[b]);
}

// Each metric is the mean of an integrand, over the data or over draws of the model itself.
const METHODS = {
  e: {
    colour: "#0072b2",
    integrand: squaredScore,
    over: (values) => pullBack(data.draws.slice(ROWS, ROWS + NODES), values),
  },
  m: { colour: "#d55e00", integrand: squaredScore, over: () => surface.rows },
  g: {
    colour: "#8e3b9c",
    integrand(x, values) {
      const J = model.metric_integrand(x, values);
      return block((a, b) => J[a * d + b]);
    },
    over: () => surface.rows,
  },
};
if (!model.metric_integrand) delete METHODS.g;

function loglik(values) {
  let total = 0;
  for (const x of surface.rows) total += model.logpdf(x, values);
  return total;
}

/** The values, with others in place of the chosen pair. */
function placed(pair) {
  return state.values.map((value, a) => pair[state.paramPair.indexOf(a)] ?? value);
}

/** Like a fit, a path keeps to the certified values, if it can. */
const isAllowed = (values) => (surface.isCertified ? isCertified(values) : !isRefused(values));
const objective = (pair) => (isAllowed(placed(pair)) ? loglik(placed(pair)) : NaN);

/** Take steps of scoring, each halved until the likelihood rises. */
function scoringPath(start, { integrand, over }) {
  const points = [start];
  while (points.length <= MOST_STEPS) {
    const pair = points.at(-1), values = placed(pair), rows = over(values), now = objective(pair);
    if (!rows.length) break;
    const score = mean(surface.rows, (x) => chosen(model.score(x, values)));
    const step = algebra.step([...mean(rows, (x) => integrand(x, values)), ...score]);
    const isSmall = (change, k) => Math.abs(change) < 1e-4 * surface.widths[k];
    if (step.every(isSmall)) return { points, isSettled: true };
    const trials = times(30, (k) => pair.map((value, a) => value + step[a] / 2 ** k));
    const next = trials.find((trial) => objective(trial) > now);
    if (!next) break;
    points.push(next);
  }
  return { points, isSettled: false };
}

/** Tabulate the likelihood a line at a time, and give way to any newer request. */
async function updateLikelihood() {
  const plot = plots.likelihood, job = ++surface.job;
  const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
  surface.grid = null;
  surface.rows = hasDensity() ? pullBack(data.draws.slice(0, ROWS), state.values) : [];
  plot.figure.ariaBusy = surface.rows.length > 0;
  if (!surface.rows.length) return plot.describe("Likelihood", "", NO_DENSITY);
  const ranges = state.paramPair.map((a) => paramRanges[a]), grid = [];
  const [across, up = [0]] = ranges.map((range) => centres(range, d > 1 ? CELLS : CURVE));
  let deadline = 0;
  for (const y of up) {
    if (performance.now() > deadline) {
      await pause(deadline ? 0 : 120);
      if (job !== surface.job) return;
      deadline = performance.now() + 30;
    }
    grid.push(...across.map((x) => loglik(placed([x, y]))));
  }
  const pairs = up.flatMap((y) => across.map((x) => [x, y].slice(0, d)));
  surface.isCertified = isCertified(state.values);
  const allowed = grid.map((value, k) => (isAllowed(placed(pairs[k])) ? value : NaN));
  const top = quantilesOf([loglik(state.values), ...allowed])(1);
  Object.assign(surface, { ranges, pairs, top, widths: ranges.map(([low, high]) => high - low) });
  surface.grid = grid.map((value) => value - top);
  surface.lowest = clamp(quantilesOf(allowed)(0.03) - top || 0, DROPS.at(-1), DROPS[0]);
  surface.suggested = pairs[suggestedStart(allowed.map((value) => value - top))];
  drawLikelihood();
  plot.figure.ariaBusy = false;
}

/** The number of a cell that lies well below the top, and away from the frame. */
function suggestedStart(drops) {
  const { pairs, ranges, lowest } = surface, goal = Math.max(lowest / 2, d > 1 ? -120 : -40);
  const isInner = (value, k) => between(ranges[k], 0.1) < value && value < between(ranges[k], 0.9);
  const misses = drops.map((drop, k) => (pairs[k].every(isInner) ? Math.abs(drop - goal) : NaN));
  return Math.max(misses.indexOf(quantilesOf(misses)(0)), 0);
}

function drawLikelihood() {
  if (!surface.grid) return;
  const plot = plots.likelihood, { grid, ranges, pairs, top, lowest } = surface;
  const start = surface.start?.map((t, k) => between(ranges[k], t)) ?? surface.suggested;
  const canStart = model.score && Number.isFinite(objective(start));
  const methods = canStart ? Object.entries(METHODS) : [];
  const paths = methods.map(([name, how]) => ({ name, ...how, ...scoringPath(start, how) }));
  const place = (pair) => (d > 1 ? pair : [pair[0], loglik(placed(pair)) - top]);
  const shade = (drop) => 1 - Math.log1p(Math.max(-drop, 0)) / Math.log1p(-lowest);
  const levels = DROPS.filter((drop) => drop >= lowest), floor = Math.max(lowest, -100);
  const labels = [...state.paramPair.map((a) => symbolOf(paramControls[a])), "log-likelihood"];
  plot.draw([ranges[0], ranges[1] ?? [1.1 * floor, -0.1 * floor]], labels, () => {
    if (d > 1) {
      plot.image(grid, (drop) => shaded(GREENS, shade(drop)));
      plot.contours(grid, levels, "#3d6b5570");
    } else plot.line(pairs.map(([x], k) => [x, grid[k]]), "#3d6b55");
    const isFree = (pair) => isAllowed(placed(pair));
    const mask = tabulate(isFree, [0, 0], [0, 1], [ranges[0], ranges.at(-1)], 200);
    plot.image(mask, (free, k) => (free ? 0 : shaded(HATCH, (k + Math.floor(k / 200)) % 5)));
    paths.forEach(({ points, colour }, k) => {
      plot.line(points.map(place), colour, 2.4 - 0.6 * k);
      plot.dots(points.map(place), colour, 3.6 - 0.7 * k);
    });
    if (canStart || d > 1) plot.dots([place(start)], INK, 4.5);
    plot.cross(place(chosen(state.values)));
  });
  if (d > 1) plot.colourBar(GREENS, [0, ...levels], shade);
  describeLikelihood(paths, canStart);
}

function describeLikelihood(paths, canStart) {
  const given = data.point.length > m ? ", with covariates drawn too" : "";
  const advice = canStart ? "A click or an arrow key moves the start." :
    model.score ? "Scoring cannot start there. Choose another point." : "This model has no score.";
  plots.likelihood.describe("Likelihood and scoring",
    `Log-likelihood less its maximum, for ${surface.rows.length} draws at the cross${given}. ` +
    `Hatched values are not certified. ${advice}` +
    (canStart && !METHODS.g ? " The page has no g-metric for this model." : ""));
  const legend = document.createElement("p");
  for (const { name, colour, points, isSettled } of paths) {
    const key = legend.appendChild(document.createElement("span")), steps = points.length - 1;
    key.className = "key";
    key.style.setProperty("--colour", colour);
    const count = `${steps} step${steps === 1 ? "" : "s"}`;
    key.textContent = `${name}: ${isSettled ? count : `stopped after ${count}`}`;
    legend.append(" ");
  }
  find("figcaption", plots.likelihood.figure).prepend(legend);
}

function startAt(fractions) {
  surface.start = fractions.slice(0, d).map((t) => clamp(t, 0, 1));
  drawLikelihood();
}

function listenForStarts(plot) {
  const moves = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] };
  plot.canvas.tabIndex = 0;
  plot.canvas.addEventListener("click", (event) => startAt(plot.fractions(event)));
  plot.canvas.addEventListener("keydown", (event) => {
    if (!(event.key in moves && surface.grid)) return;
    event.preventDefault();
    const { start, suggested, ranges, widths } = surface;
    const now = start ?? suggested.map((value, k) => (value - ranges[k][0]) / widths[k]);
    startAt(now.map((t, k) => t + moves[event.key][k] / 40));
  });
}
