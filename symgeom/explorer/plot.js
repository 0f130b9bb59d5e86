// Axes, curves, images and contours on a canvas. Nothing here knows the model.

const INK = "#1d2733", SOFT = "#5b6776", BLUE = "#1f5c99", RED = "#b3362b";
const MARGIN = { left: 56, right: 54, top: 8, bottom: 40 };

const find = (selector, parent = document) => parent.querySelector(selector);
const findAll = (selector, parent = document) => [...parent.querySelectorAll(selector)];
const times = (n, make) => Array.from({ length: n }, (_, i) => make(i));
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const between = ([low, high], fraction) => low + (high - low) * fraction;
const centres = (range, n) => times(n, (i) => between(range, (i + 0.5) / n));
const rounded = (value, digits = 3) => Number(value.toPrecision(digits));

function format(value, digits = 3) {
  const short = rounded(value, digits), size = Math.abs(short);
  const isPlain = size === 0 || (size >= 1e-3 && size < 1e6);
  return (isPlain ? String(short) : short.toExponential()).replaceAll("-", "−");
}

/** A function that gives the quantiles of the finite values. */
function quantilesOf(values) {
  const sorted = Float64Array.from(values.filter(Number.isFinite)).sort();
  return (p) => sorted[Math.round(p * (sorted.length - 1))];
}

/** The round spacing that cuts a range into at most so many parts. */
function spacing([low, high], parts) {
  const power = 10 ** Math.floor(Math.log10((high - low) / parts));
  return power * [1, 2, 5, 10].find((k) => k * power * parts >= high - low);
}

function ticks(range, parts) {
  const step = spacing(range, parts), first = Math.ceil(range[0] / step);
  return times(Math.floor(range[1] / step) - first + 1, (i) => rounded((first + i) * step, 12));
}

/** 256 opaque pixels that run through some colours. */
function palette(...colours) {
  const bytes = times(256, (i) => {
    const place = (i / 256) * (colours.length - 1), k = Math.floor(place);
    return [...colours[k].map((c, j) => between([c, colours[k + 1][j]], place - k)), 255];
  });
  return new Uint32Array(Uint8ClampedArray.from(bytes.flat()).buffer);
}

/** The values of f over two entries of a point, on a square grid, by rows from the bottom. */
function tabulate(f, point, [a, b], ranges, size) {
  const values = new Float64Array(size * size), x = Float64Array.from(point);
  const [across, up] = ranges.map((range) => centres(range, size));
  for (let j = 0; j < size; j++) {
    x[b] = up[j];
    for (let i = 0; i < size; i++) {
      x[a] = across[i];
      values[j * size + i] = f(x);
    }
  }
  return values;
}

class Plot {
  constructor(id) {
    this.figure = find(`#${id}`);
    this.figure.prepend(find("#plot").content.cloneNode(true));
    this.canvas = find("canvas", this.figure);
    this.pen = this.canvas.getContext("2d");
  }

  /** Set the words. A note takes the place of the picture. */
  describe(title, caption, note = "") {
    find("h3", this.figure).textContent = title;
    find("figcaption", this.figure).textContent = caption;
    find(".empty", this.figure).textContent = note;
    this.canvas.ariaLabel = title;
  }

  /** Draw axes with these ranges and labels, and call `paint` for what lies inside them. */
  draw(ranges, labels, paint) {
    const { canvas, pen } = this, { clientWidth, clientHeight } = canvas;
    canvas.width = clientWidth * devicePixelRatio;
    canvas.height = clientHeight * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    this.ranges = ranges;
    this.width = clientWidth - MARGIN.left - MARGIN.right;
    this.height = clientHeight - MARGIN.top - MARGIN.bottom;
    pen.translate(MARGIN.left, MARGIN.top);
    pen.save();
    pen.rect(0, 0, this.width, this.height);
    pen.clip();
    paint();
    pen.restore();
    this.drawAxes();
    findAll(".frame span", this.figure).forEach((span, k) => {
      span.replaceChildren(labels[k]);
      span.classList.toggle("long", span.textContent.length > 2);
    });
  }

  drawAxes() {
    const { pen, width, height, ranges } = this;
    Object.assign(pen, { font: "11px system-ui, sans-serif", fillStyle: SOFT });
    Object.assign(pen, { strokeStyle: "#aab4bf", textAlign: "center", textBaseline: "middle" });
    pen.strokeRect(0, 0, width, height);
    for (const value of ticks(ranges[0], Math.max(width / 45, 5))) {
      const [x] = this.pixel([value, 0]);
      pen.fillRect(x - 0.5, height, 1, 4);
      pen.fillText(format(value, 8), x, height + 13);
    }
    pen.textAlign = "right";
    for (const value of ticks(ranges[1], 7)) {
      const [, y] = this.pixel([0, value]);
      pen.fillRect(-4, y - 0.5, 4, 1);
      pen.fillText(format(value, 8), -7, y, MARGIN.left - 22);
    }
  }

  /** Draw a colour bar, where `shade` gives the place of each level in the palette. */
  colourBar(colours, levels, shade) {
    const { pen, width, height } = this;
    pen.drawImage(bitmap(1, 256, (k) => colours[k]), width + 7, 0, 8, height);
    pen.strokeRect(width + 7, 0, 8, height);
    pen.textAlign = "left";
    for (const level of levels) {
      const y = height * (1 - shade(level));
      pen.fillRect(width + 15, y - 0.5, 3, 1);
      pen.fillText(format(level), width + 20, y, MARGIN.right - 20);
    }
  }

  pixel([x, y]) {
    const [[left, right], [bottom, top]] = this.ranges;
    const fractions = [(x - left) / (right - left), (top - y) / (top - bottom)];
    return [this.width * clamp(fractions[0], -99, 99), this.height * clamp(fractions[1], -99, 99)];
  }

  /** The place of a click, as fractions of the two ranges. */
  fractions({ offsetX, offsetY }) {
    return [(offsetX - MARGIN.left) / this.width, 1 - (offsetY - MARGIN.top) / this.height];
  }

  line(points, colour, lineWidth = 1.5) {
    const { pen } = this;
    pen.beginPath();
    for (const point of points) pen.lineTo(...this.pixel(point));
    Object.assign(pen, { strokeStyle: colour, lineWidth, lineJoin: "round" }).stroke();
  }

  box(corner, opposite, colour) {
    const [[x, y], [right, bottom]] = [this.pixel(corner), this.pixel(opposite)];
    this.pen.fillStyle = colour;
    this.pen.fillRect(x, y, right - x, bottom - y);
  }

  dots(points, colour, radius) {
    const { pen } = this;
    pen.fillStyle = colour;
    for (const point of points) {
      pen.beginPath();
      pen.arc(...this.pixel(point), radius, 0, 2 * Math.PI);
      pen.fill();
    }
  }

  cross(point) {
    const [x, y] = this.pixel(point);
    this.pen.fillStyle = INK;
    this.pen.fillRect(x - 6, y - 0.75, 12, 1.5);
    this.pen.fillRect(x - 0.75, y - 6, 1.5, 12);
  }

  /** Fill the axes from a grid, where `pixelOf` takes a value and its place in the grid. */
  image(grid, pixelOf) {
    const size = Math.sqrt(grid.length), picture = bitmap(size, size, (k) => pixelOf(grid[k], k));
    this.pen.drawImage(picture, 0, 0, this.width, this.height);
  }

  /** Draw level curves, by marching squares. */
  contours(grid, levels, colour, lineWidth = 1) {
    const { pen, width, height } = this, size = Math.sqrt(grid.length);
    const corners = [[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]];
    const crossCell = (i, j, level) => {
      let isOpen = false;
      for (let edge = 0; edge < 4; edge++) {
        const [[i0, j0], [i1, j1]] = [corners[edge], corners[edge + 1]];
        const from = grid[(j + j0) * size + i + i0], to = grid[(j + j1) * size + i + i1];
        if (from < level === to < level) continue;
        const t = (level - from) / (to - from);
        const x = (width * (i + 0.5 + i0 + t * (i1 - i0))) / size;
        const y = height - (height * (j + 0.5 + j0 + t * (j1 - j0))) / size;
        pen[(isOpen = !isOpen) ? "moveTo" : "lineTo"](x, y);
      }
    };
    pen.beginPath();
    for (let j = 0; j < size - 1; j++) {
      for (let i = 0, k = j * size; i < size - 1; i++, k++) {
        const low = Math.min(grid[k], grid[k + 1], grid[k + size], grid[k + size + 1]);
        const high = Math.max(grid[k], grid[k + 1], grid[k + size], grid[k + size + 1]);
        if (!Number.isFinite(high - low)) continue;
        for (let l = 0; l < levels.length; l++) {
          if (low < levels[l] && levels[l] <= high) crossCell(i, j, levels[l]);
        }
      }
    }
    Object.assign(pen, { strokeStyle: colour, lineWidth }).stroke();
  }
}

/** A canvas whose pixels are numbered by rows from the bottom. */
function bitmap(width, height, pixelAt) {
  const image = new ImageData(width, height), pixels = new Uint32Array(image.data.buffer);
  for (let j = 0; j < height; j++) {
    for (let i = 0; i < width; i++) pixels[(height - 1 - j) * width + i] = pixelAt(j * width + i);
  }
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

const shaded = (colours, fraction) => colours[clamp(Math.floor(256 * fraction) || 0, 0, 255)];
