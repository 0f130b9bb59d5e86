// The functions that JavaScript lacks. A file gets the definitions that it uses, in this order.

/* The remainder with the sign of b. */
function sg_mod(a, b) {
    const r = a % b;
    return r !== 0 && (r < 0) !== (b < 0) ? r + b : r;
}

/* Taylor's series near 0. */
function sg_erf(t) {
    if (!(Math.abs(t) < 0.5)) return Math.sign(t)*(1 - sg_erfc(Math.abs(t)));
    let sum = 0;
    for (let k = 12; k > 0; --k) sum = -t*t/k*(1/(2*k + 1) + sum);
    return 2/Math.sqrt(Math.PI)*t*(1 + sum);
}

const sg_gauss = Float64Array.from({length: 14}, (_, k) => Math.exp(-k*k/4));

/* The trapezoid rule for the integral of exp(-u^2)/(u^2 + t^2), and the residue at its pole. */
function sg_erfc(t) {
    if (t < 0.5) return t > -0.5 ? 1 - sg_erf(t) : 2 - sg_erfc(-t);
    if (t > 28) return 0;
    let sum = 0.5/(t*t);
    for (let k = 13; k > 0; --k) sum += sg_gauss[k]/(k*k/4 + t*t);
    const head = Math.fround(t);  // its square is exact
    const rule = t*sum/Math.PI*Math.exp((head - t)*(head + t))*Math.exp(-head*head);
    return t < 2*Math.PI ? rule - 2/Math.expm1(4*Math.PI*t) : rule;
}

const sg_bernoulli = [1/6, -1/30, 1/42, -1/30, 5/66, -691/2730, 7/6, -3617/510];

/* t to the power -n, several times as fast as Math.pow. */
function sg_inverse_power(t, n) {
    let power = 1;
    for (let k = 0; k < n; ++k) power *= t;
    return 1/power;
}

/* Derivative n + 1 of log gamma: the recurrence up to a large t, then the asymptotic series. */
function sg_polygamma(n, t) {
    if (!(t > -1e6 && n >= 0 && n <= 50 && Number.isInteger(n))) return NaN;
    let sum = 0;
    for (; t < 15 + 2*n; t += 1) sum += sg_inverse_power(t, n + 1);
    const power = sg_inverse_power(t, n);
    sum += (n === 0 ? -Math.log(t) : power/n) + power/t/2;
    let term = (n + 1)/2*power/(t*t);
    for (let k = 1; k <= 8; ++k) {
        sum += sg_bernoulli[k - 1]*term;
        term *= (2*k + n)*(2*k + n + 1)/((2*k + 1)*(2*k + 2)*t*t);
    }
    for (let k = 1; k <= n; ++k) sum *= -k;
    return -sum;
}

const sg_taylor = Float64Array.from({length: 28}, (_, n) => sg_polygamma(n, 2))
    .map((slope, n) => {
        for (let k = 2; k <= n + 1; ++k) slope /= k;
        return slope;
    });

/* log gamma(2 + u) for |u| <= 1/2, by Taylor's series. */
function sg_lgamma_near_two(u) {
    let sum = 0;
    for (let n = 27; u !== 0 && n >= 0; --n) sum = (sum + sg_taylor[n])*u;
    return sum;
}

/* The recurrence, from the nearest argument between 3/2 and 5/2. */
function sg_gamma(t) {
    if (!(Math.abs(t) < 200)) return t > 0 ? Infinity : t % 1 ? 0*Math.sin(Math.PI*t) : NaN;
    const whole = Math.round(t), u = t - whole;
    let value = Math.exp(sg_lgamma_near_two(u));
    for (let k = 2; k < whole; ++k) value *= k + u;
    for (let k = 1; k >= whole; --k) value /= k + u;
    return value;
}

/* log |gamma(t)|, which keeps its digits at the roots 1 and 2. */
function sg_lgamma(t) {
    if (t === Infinity) return t;
    const u = t - Math.round(t);
    if (t < -15) return Math.log(Math.PI/Math.abs(Math.sin(Math.PI*u))) - sg_lgamma(1 - t);
    if (t >= 0.5 && t < 2.5) return sg_lgamma_near_two(u) - (t < 1.5 ? Math.log1p(u) : 0);
    if (t < 15) return Math.log(Math.abs(sg_gamma(t)));
    let sum = 0;
    for (let k = 8; k > 0; --k) sum = sum/(t*t) + sg_bernoulli[k - 1]/(2*k*(2*k - 1));
    return (t - 0.5)*(Math.log(t) - 1) + (Math.log(2*Math.PI) - 1)/2 + sum/t;
}

/* exp(-|t|) I(v, t): the power series, or for a large t the asymptotic one. */
function sg_ive(v, t) {
    if (!(Math.abs(v) <= 1000)) return NaN;
    if (Number.isInteger(v)) v = Math.abs(v);
    if (t < 0) return (-1)**v*sg_ive(v, -t);
    let sum = 1, term = 1;
    if (t > 25 + v*v/2) {
        for (let k = 1; k < 50; ++k) sum += term *= ((2*k - 1)**2 - 4*v*v)/(8*k*t);
        return sum/Math.sqrt(2*Math.PI*t);
    }
    let scale = (v && v*Math.log(t/2)) - sg_lgamma(v + 1) - t;
    for (let k = 1; k < -v || Math.abs(term) > 1e-17*Math.abs(sum); ++k) {
        sum += term *= t*t/(4*k*(k + v));
        if (Math.abs(sum) > 1e100) sum /= 1e100, term /= 1e100, scale += Math.log(1e100);
    }
    return (v < -1 && Math.floor(v) % 2 === 0 ? -sum : sum)*Math.exp(scale);
}

/* exp(t) K(v, t): the trapezoid rule for the integral of exp(t - t cosh u) cosh(v u). */
function sg_kve(v, t) {
    if (t === 0 || t === Infinity) return 1/t;
    if (!(t > 0 && Math.abs(v) <= 1000)) return NaN;
    const step = 0.5/Math.sqrt(9 + t + Math.abs(v));
    let sum = 0.5;
    for (let k = 1, term = 1; term > 1e-18*sum; ++k) {
        const u = k*step, decay = 2*t*Math.sinh(u/2)**2;
        sum += term = (Math.exp(v*u - decay) + Math.exp(-v*u - decay))/2;
    }
    return sum*step;
}

function sg_check(name, values, length) {
    if (values?.length !== length) {
        throw new RangeError(`${name} must be an array of ${length} numbers.`);
    }
}
