// The sliders, the choices of pair and the copy buttons, and the order in which things are redrawn.

/** The last certified value of a parameter on the way from a certified one to another. */
function edge(a, inside, outside) {
  for (let k = 0; k < 50; k++) {
    const middle = (inside + outside) / 2;
    if (isCertified(state.values.with(a, middle))) inside = middle;
    else outside = middle;
  }
  return Math.abs(inside) < 1e-12 ? 0 : inside;
}

/** A range around the opening value that shows the nearest ends of the certified range. */
function openingRange(value, a) {
  const scale = value && Math.abs(value) < 0.01 ? Math.abs(value) : Math.max(Math.abs(value), 1);
  const ends = [-1, 1].map((side) => {
    const far = value + 4 * side * scale, isOpen = isCertified(state.values.with(a, far));
    return isOpen || !isCertified(state.values) ? value + 2 * side * scale : edge(a, value, far);
  });
  return ends[0] < ends[1] ? [-0.2, 1.2].map((t) => between(ends, t)) : [value - 1, value + 1];
}

const openingRanges = state.values.map(openingRange), paramRanges = [...openingRanges];

/** Show a value on a slider and in its field, and return the slider's range. */
function show(control, value, [low, high]) {
  const [slider, field] = findAll("input", control);
  const ends = [Math.min(low, value), Math.max(high, value)], step = spacing(ends, 250);
  const min = rounded(step * Math.floor(ends[0] / step + 1e-6), 12);
  const max = rounded(step * Math.ceil(ends[1] / step - 1e-6), 12);
  Object.assign(slider, { min, max, step, value });
  if (field !== document.activeElement) field.value = rounded(value, 6);
  return [min, max];
}

/** Colour a slider by the condition, with the other parameters as they are. */
function markRange(control, a) {
  const trials = times(101, (k) => between(paramRanges[a], k / 100));
  const kinds = trials.map((value) => state.values.with(a, value)).map((values) =>
    isCertified(values) ? "proved" : isRefused(values) ? "refused" : "unproved");
  const stops = kinds.map((kind, k) => `var(--${kind}) ${k - 0.5}% ${k + 0.5}%`);
  control.style.setProperty("--track", `linear-gradient(to right, ${stops})`);
  const first = kinds.indexOf("proved"), last = kinds.lastIndexOf("proved");
  const end = (k, beyond) => format(edge(a, trials[k], trials[beyond]), 4), words = [];
  const [hasLow, hasHigh] = [first > 0, last >= 0 && last < 100];
  if (hasLow) words.push(hasHigh ? "from" : "above", end(first, first - 1));
  if (hasHigh) words.push(hasLow ? "to" : "below", end(last, last + 1));
  if (kinds.slice(first, last).some((kind) => kind !== "proved")) words.push("with a gap");
  const none = data.suffices ? "no value shown is certified" : "";
  find("small", control).textContent =
    first < 0 ? none : `certified ${words.join(" ") || "throughout"}`;
}

function showState() {
  paramControls.forEach((control, a) => {
    paramRanges[a] = show(control, state.values[a], paramRanges[a]);
    markRange(control, a);
  });
  inputControls.forEach((control, i) => {
    show(control, state.point[i], state.windows[i]);
    control.hidden = state.pair.includes(i);
  });
  find("#status").dataset.verdict = state.verdict;
  find("#verdict").textContent = `${state.verdict}.`;
  find("#why").textContent = state.why;
  const parts = holds(state.values);
  findAll(".part").forEach((part, k) => part.classList.toggle("fails", !parts[k]));
}

let pending = null;

/** Redraw at the next frame. Only new values change the likelihood. */
function request({ values = false } = {}) {
  if (!pending) {
    requestAnimationFrame(() => {
      const hasNewValues = pending.values;
      pending = null;
      redraw(hasNewValues);
    });
  }
  pending = { values: values || pending?.values };
  if (values && d) {
    Object.assign(surface, { job: surface.job + 1, grid: null });
    plots.likelihood.figure.ariaBusy = true;
  }
}

function redraw(hasNewValues) {
  evaluate();
  showState();
  drawPictures();
  if (d && hasNewValues) updateLikelihood();
  else drawLikelihood();
}

function setParam(a, value, isTyped) {
  state.values[a] = value;
  const [low, high] = openingRanges[a], room = Math.max(low - value, value - high, 0) / 2;
  if (isTyped) paramRanges[a] = [Math.min(low, value - room), Math.max(high, value + room)];
  request({ values: true });
}

function setInput(i, value) {
  state.point[i] = clamp(value, data.low[i], data.high[i]);
  request();
}

function listen(controls, set) {
  controls.forEach((control, k) => control.addEventListener("input", ({ target }) => {
    const value = target.valueAsNumber;
    if (Number.isFinite(value)) set(k, value, target.type === "number");
  }));
}

/** Offer two different choices. To choose the other's swaps them. */
function offerPair(element, controls, pair, change) {
  const selects = findAll("select", element);
  selects.forEach((select, k) => {
    select.append(...controls.map(({ dataset }) => new Option(dataset.name)));
    select.selectedIndex = pair[k];
    select.addEventListener("change", () => {
      if (pair[1 - k] === select.selectedIndex) selects[1 - k].selectedIndex = pair[k];
      pair.splice(0, 2, ...selects.map(({ selectedIndex }) => selectedIndex));
      request(change);
    });
  });
}

/** `navigator.clipboard` would be refused inside a notebook's frame, and this is not. */
function copy(button) {
  const text = button.dataset.copy || button.nextElementSibling.textContent;
  document.addEventListener("copy", (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  }, { once: true });
  const label = (button.dataset.label ??= button.textContent);
  button.textContent = document.execCommand("copy") ? "Copied" : "Not copied";
  setTimeout(() => (button.textContent = label), 1500);
}

find("aside").hidden = !d && m <= 2 && data.point.length === m;
find("#view").hidden = m <= 2;
find("#param-pair").hidden = d <= 2;
plots.likelihood.figure.hidden = !d;
listen(paramControls, setParam);
listen(inputControls, setInput);
offerPair(find("#variable-pair"), inputControls.slice(0, m), state.pair);
offerPair(find("#param-pair"), paramControls, state.paramPair, { values: true });
listenForStarts(plots.likelihood);
for (const button of findAll("[data-copy]")) button.addEventListener("click", () => copy(button));
redraw(true);
new ResizeObserver(() => request()).observe(plots.density.canvas);
