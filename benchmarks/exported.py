"""The size of exported source for two large models, and the CPU time to write and compile it."""

import os
import subprocess

import jax
import numpy as np
import sympy as sp

import symgeom as sg


def softplus_model(directions, offsets, weights):
    x = sp.symbols(f"x:{len(directions[0])}", real=True)
    arguments = np.array(directions) @ np.array(x) + offsets
    terms = (c * sp.log(1 + sp.exp(t)) for c, t in zip(weights, arguments, strict=True))
    params = [c for c in weights if c.is_Symbol]
    return sg.GradientModel(sp.Add(*(v**2 / 2 for v in x), *terms), x, params)


def timed(label, function, *args):
    started = sum(os.times()[:4])
    result = jax.block_until_ready(function(*args))
    print(f"  {label}: {sum(os.times()[:4]) - started:.1f} s")
    return result


def compile_c(source):
    command = ["cc", "-std=c99", "-O2", "-c", "-o", os.devnull, "-x", "c", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def report(title, model):
    print(title)
    source = timed("export", sg.export, model, "c")
    print(f"  C file: {len(source) / 1000:.0f} kB")
    timed("cc -O2", compile_c, source)
    module = {}
    exec(sg.export(model, "jax"), module)
    logpdf, args = (
        module["logpdf"],
        (np.ones((10, len(model.variables))), np.ones(len(model.params))),
    )
    timed("jax.jit of logpdf", jax.jit(logpdf), *args)
    timed("of its gradient", jax.jit(jax.grad(lambda *a: logpdf(*a).sum(), (0, 1))), *args)


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    knots = [sp.Rational(-k, 1000) for k in range(3500)]
    report("1 variable, 3,500 terms", softplus_model([[1]] * 3500, knots, [sp.S(1) / 3500] * 3500))
    table, c = np.random.default_rng(0).normal(size=(50, 11)), sp.symbols("c:50", nonnegative=True)
    report("10 variables, 50 terms", softplus_model(table[:, 1:], table[:, 0], c))
