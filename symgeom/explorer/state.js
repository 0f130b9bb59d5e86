// What the user has chosen, and what follows from it: the verdict, the sample and the window.
// `model` and `algebra` are generated, and `data` holds the values that Python chose.

const m = data.variables, d = data.values.length;
const forward = model.to_normal ?? model.to_reference;
const inverse = model.from_normal ?? model.from_reference;
const TOLERANCE = 1e-9; // a pivot must be this far below 0, so that rounding refutes nothing

const state = {
  values: [...data.values],
  point: [...data.point], // the variables of the slice, and then the covariates
  pair: [0, 1].slice(0, m),
  paramPair: [0, 1].slice(0, d),
  windows: data.point.map((x, i) => [Math.max(x - 3, data.low[i]), Math.min(x + 3, data.high[i])]),
  sample: [],
};

const holds = (values) => algebra.holds?.(values) ?? [];
const isCertified = (values) => data.suffices && holds(values).every(Boolean);
const isRefused = (values) => holds(values).some((part, k) => !part && data.isNecessary[k]);

const hessian = new Float64Array(m * m), pivots = times(m, () => 0);

/** A number that is negative where G is indefinite. */
function convexity(x, values) {
  if (!model.hessian) return Number.isNaN(model.logpdf(x, values)) ? -1 : 1;
  return Math.min(...algebra.pivots(model.hessian(x, values, hessian), [], pivots));
}

/** A point at which convexity fails, by compass search from the worst point of the last sample. */
function findWitness(values) {
  const isInside = (x) => x.every((entry, i) => data.low[i] < entry && entry < data.high[i]);
  const least = (points) => points.filter(isInside).reduce((best, x) => {
    const value = convexity(x, values);
    return value < best.value ? { x, value } : best;
  }, { value: Infinity });
  let best = least([state.point, ...state.sample]), step = 0.25;
  for (let round = 0; round < 100 && best.x && best.value >= -TOLERANCE && step > 1e-5; round++) {
    const moves = state.windows.flatMap(([low, high], i) =>
      [-step, step].map((move) => best.x.with(i, best.x[i] + move * (high - low))));
    const next = least(moves);
    if (next.value < best.value) best = next;
    else step /= 2;
  }
  return best.value < -TOLERANCE ? best.x : null;
}

/** The verdict on some values, with its reason and the point that refutes them, if one does. */
function judge(values) {
  const isOpening = values.every((value, a) => value === data.values[a]);
  if (isCertified(values) || (isOpening && data.isProved)) {
    return { verdict: "Admissible", why: "These values are proved to give a density." };
  }
  const witness = findWitness(values);
  if (witness) {
    const why = `The Hessian has a negative eigenvalue at ${listed(witness)}.`;
    return { verdict: "Not convex", why, witness };
  }
  if (isRefused(values)) {
    const why = "These values break a necessary condition, or meet it only within rounding.";
    return { verdict: "Not admissible", why };
  }
  const why = "These values are neither proved nor refuted, so this may not be a density.";
  return { verdict: "Not certified", why };
}

const hasDensity = () => ["Admissible", "Not certified"].includes(state.verdict);

/** The points that g maps to some draws of the reference, each followed by its covariates. */
function pullBack(draws, values) {
  return draws.flatMap((y) => {
    try {
      return [[...inverse(y, values), ...y.slice(m)]];
    } catch (error) {
      if (error instanceof RangeError) return []; // the caption of the sample counts these
      throw error;
    }
  });
}

/** The range in which to show a variable. It stays as it is for as long as it suits the sample. */
function windowFor(i, isFirst) {
  const at = quantilesOf(state.sample.map((x) => x[i])), reach = 2.5 * (at(0.75) - at(0.25));
  const low = Math.max(at(0.003), at(0.25) - reach), high = Math.min(at(0.997), at(0.75) + reach);
  const [left, right] = state.windows[i], width = high - low;
  const suits = !isFirst && left <= low && high <= right && width > 0.35 * (right - left);
  if (suits || !(width > 0)) return [left, right];
  return [Math.max(low - width / 6, data.low[i]), Math.min(high + width / 6, data.high[i])];
}

/** Bring the state up to date with the values and the covariates. */
function evaluate() {
  Object.assign(state, { witness: null }, judge(state.values));
  if (!hasDensity()) return;
  const given = state.point.slice(m), isFirst = !state.sample.length;
  state.sample = pullBack(data.draws.map((y) => [...y.slice(0, m), ...given]), state.values);
  for (let i = 0; i < m && state.sample.length; i++) {
    state.windows[i] = windowFor(i, isFirst);
    // The first slice is at the upper quartile, as one through a centre of symmetry hides much.
    const step = spacing(state.windows[i], 30);
    const slice = step * Math.round(quantilesOf(state.sample.map((x) => x[i]))(0.75) / step);
    if (isFirst && data.low[i] < slice && slice < data.high[i]) state.point[i] = slice;
  }
}

const inputControls = findAll(".control.input");
const paramControls = findAll(".control.param");
const symbolOf = (control) => find("math", control).cloneNode(true);

/** Some entries of a point by name, as in "x = 1, y = 2". */
function listed(point, keep = () => true, most = 8) {
  const entries = inputControls.map(({ dataset }, i) => `${dataset.name} = ${format(point[i])}`);
  const kept = entries.filter((_, i) => keep(i));
  return (kept.length > most ? [...kept.slice(0, most - 1), "…"] : kept).join(", ");
}
